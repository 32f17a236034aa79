"""Reading a delimited text file as a table of text. pyarrow parses; we find where the table is."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from leaklab.data.column_names import plain_name
from leaklab.data.user.formats.compression import Content
from leaklab.errors import InputError, SettingError

_SEPARATORS = ",;\t|"
_HEAD_CHARACTERS, _HEAD_ROWS = 1 << 22, 50
_BLOCK_BYTES = 1 << 22
_QUOTING = 'Put quotes around a cell that holds the separator, and write a quote in it as "".'


@dataclass(frozen=True)
class Header:
    """
    Where the table starts in a file.

    Attributes:
        line: The number of the header's last line, counted from 1.
        cells: One name per cell of a row. A name may be blank.
        written: How many of them the header's own line holds. Rows may end in more, if empty.
        has_spaced_quotes: Whether a space stands between a separator and an opening quote.
    """

    separator: str
    line: int
    cells: list[str]
    written: int
    has_spaced_quotes: bool = False


def read_head(content: Content) -> str:
    """The start of the file's text."""
    try:
        with io.TextIOWrapper(content.open(), "utf-8-sig", newline="") as file:
            return file.read(_HEAD_CHARACTERS)
    except UnicodeDecodeError:
        raise _not_text(content.path) from None


def rows_of(text: str, separator: str, count: int) -> list[tuple[int, list[str]]]:
    """The first rows that are not empty, each with the number of its last line."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    filled = ((reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))
    with _long_cells_allowed():
        return list(islice(filled, count))


def find_header(head: str, known_column: str, separators: str = _SEPARATORS) -> Header | None:
    """
    The separator and the row under which `known_column` is a cell of its own.

    A title above the header fills far fewer cells than the rows do, so it does no harm.
    """
    best, best_rating = None, (False, False, 0)
    for separator in separators:
        rows = rows_of(head, separator, _HEAD_ROWS)
        usual = _commonest([sum(bool(cell.strip()) for cell in cells) for _, cells in rows])
        for place, (line, cells) in enumerate(rows):
            names = [plain_name(cell) for cell in cells if cell.strip()]
            # pandas heads its index with a blank, so half of two columns may be unnamed.
            is_full = usual > 1 and 2 * (len(names) + (not cells[0].strip())) > usual
            rating = is_full and plain_name(known_column) in names, is_full, usual
            if rating > best_rating:
                width = _commonest([len(later) for _, later in rows[place + 1 :]])
                spaced = re.search(f'{re.escape(separator)} +"[^"{separator}\r\n]', head)
                best = Header(separator, line, _padded(cells, width), len(cells), bool(spaced))
                best_rating = rating
    return best


def read_delimited(content: Content, header: Header) -> pd.DataFrame:
    """
    The rows under the header, indexed by their numbers as a spreadsheet shows them.

    Empty rows, repeats of the header and empty unnamed columns are left out. Other unnamed
    columns are called as pandas calls them.
    """
    table, row_numbers = _parse(content, header)
    is_blank = _rows_equal_to(table, [""] * len(header.cells))
    kept = ~is_blank & ~_rows_equal_to(table, header.cells)
    columns, names = [], []
    for place, name in enumerate(header.cells):
        cells = table.column(place) if kept.all() else table.column(place).filter(kept)
        if name.strip() or pc.any(pc.match_substring_regex(cells, r"\S")).as_py():
            if place >= header.written:
                raise SettingError(
                    f"{content.path} has rows of {place + 1} cells under a header of "
                    f"{header.written}. Give every column a name. {_QUOTING}"
                )
            names.append(name.strip() or f"Unnamed: {place}")
            columns.append(_compact(cells))
    frame = pd.DataFrame(dict(enumerate(columns)), row_numbers[kept], copy=False)
    del table, cells
    pa.default_memory_pool().release_unused()
    return frame.set_axis(names, axis=1)


def _parse(content: Content, header: Header) -> tuple[pa.Table, np.ndarray]:
    skipped: list[int] = []
    uneven: list[Any] = []

    def on_uneven_row(row: Any) -> str:
        if row.text.strip(f'{header.separator} \t\r\n"'):
            uneven.append(row)
            return "error"
        skipped.append(row.number)
        return "skip"

    places = [str(place) for place in range(len(header.cells))]
    try:
        with _source(content, header) as source:
            table = pyarrow.csv.read_csv(
                source,
                pyarrow.csv.ReadOptions(
                    column_names=places,
                    skip_rows=header.line,
                    use_threads=False,
                    block_size=_BLOCK_BYTES,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=header.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_uneven_row,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
            )
    except pa.ArrowInvalid as error:
        if "UTF8" in str(error):
            raise _not_text(content.path) from None
        _check_quotes(content, header)
        if not uneven:
            raise
        raise SettingError(
            f"{content.path}, line {uneven[0].number}, has {uneven[0].actual_columns} cells "
            f"under a header of {len(places)}. Complete or delete that line. {_QUOTING}"
        ) from None
    if any(map(_has_line_break, table.columns)):
        _check_quotes(content, header)
    numbers = header.line + 1 + np.arange(table.num_rows + len(skipped))
    return table, numbers[~np.isin(numbers, skipped)]


def _source(content: Content, header: Header) -> Any:
    """pyarrow would take a quote that follows a space as part of the cell."""
    if not header.has_spaced_quotes:
        return content.open()
    quoted_cell = f'({re.escape(header.separator)}|^) *("[^"]*(?:""[^"]*)*")'.encode()
    with content.open() as file:
        return pa.BufferReader(re.sub(quoted_cell, rb"\1\2", file.read(), flags=re.MULTILINE))


def _check_quotes(content: Content, header: Header) -> None:
    """A stray quote swallows the rows after it into one cell, and pyarrow lets that pass."""
    with io.TextIOWrapper(content.open(), "utf-8-sig", "replace", newline="") as file:
        lines = islice(file, header.line, None)
        reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
        start = header.line + 1
        try:
            with _long_cells_allowed():
                for cells in reader:
                    if _holds_whole_rows(cells, header):
                        raise csv.Error
                    start = header.line + reader.line_num + 1
        except csv.Error:
            raise SettingError(
                f"{content.path}, line {start}, opens a quote that does not close where its cell "
                f"ends. {_QUOTING}"
            ) from None


def _holds_whole_rows(cells: list[str], header: Header) -> bool:
    """Two stray quotes make a valid cell, but one whose lines are shaped like the table's."""
    width = len(header.cells)
    for place, cell in enumerate(cells):
        if "\n" in cell and width > 3:
            first, *middle, last = (line.count(header.separator) for line in cell.split("\n"))
            if (first, last) == (width - 1 - place, place) and set(middle) <= {width - 1}:
                return True
    return False


def _has_line_break(cells: pa.ChunkedArray) -> bool:
    texts = (chunk.buffers()[2] for chunk in cells.chunks)
    return any(b"\n" in text or b"\r" in text for text in map(bytes, filter(None, texts)))


def _rows_equal_to(table: pa.Table, cells: list[str]) -> np.ndarray:
    """Marks the rows that hold these cells, but for spaces at their ends."""
    rows = np.arange(table.num_rows)
    for column, cell in zip(table.columns, cells, strict=True):
        if len(rows):
            left = column if len(rows) == table.num_rows else column.take(rows)
            rows = rows[pc.equal(pc.utf8_trim_whitespace(left), cell.strip()).to_numpy()]
    return np.bincount(rows, minlength=table.num_rows) > 0


def _compact(cells: pa.ChunkedArray) -> Any:
    """A column of few different cells takes a byte or two per row."""
    sample = cells.slice(0, 20_000)
    if len(pc.unique(sample)) > len(sample) / 4:
        return pd.array(cells, "string[pyarrow]")
    encoded = cells.dictionary_encode().combine_chunks()
    categories = pd.Index(pd.array(encoded.dictionary, "string[pyarrow]"))
    return pd.Categorical.from_codes(encoded.indices.to_numpy(), categories, validate=False)


def _padded(names: list[str], width: int) -> list[str]:
    """Rows may end in more or fewer empty cells than the header does."""
    named = max(place + 1 for place, name in enumerate(names) if name.strip())
    return (names + [""] * width)[: max(width, named)]


def _commonest(numbers: list[int]) -> int:
    return Counter(numbers).most_common(1)[0][0] if numbers else 0


@contextmanager
def _long_cells_allowed() -> Iterator[None]:
    limit = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(limit)


def _not_text(path: Path) -> InputError:
    return SettingError(
        f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', or as .xlsx or .parquet."
    )
