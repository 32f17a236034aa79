"""Reading a delimited text file into a table of strings."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

from leaklab.errors import InputError

_SEPARATORS = ",;\t|"
_HEAD_ROWS = 50


def plain_name(name: object) -> str:
    """Column names match whatever their letter case and spacing."""
    return re.sub(r"[\s_-]+", " ", str(name)).strip().casefold()


def read_delimited(path: Path, known_column: str) -> pd.DataFrame:
    """
    The rows under the header, indexed by line number, without empty rows and columns.

    The separator and the header are those under which `known_column` is a cell of its own, so
    a title above the header does no harm.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', or as .parquet or .npz."
        ) from error
    try:
        separator, header_line, header = _find_header(text, known_column)
        body = {
            line: cells
            for line, cells in _rows(text, separator)
            if line > header_line and cells != header
        }
    except csv.Error as error:
        raise InputError(f"{path} is not a valid table: {error}. Check its quotes.") from error
    names = [cell.strip() for cell in header]
    width = max((i + 1 for i, name in enumerate(names) if name), default=0)
    for line, cells in body.items():
        if len(cells) != width:
            if len(cells) < width or "".join(cells[width:]).strip():
                raise InputError(
                    f"{path}, line {line}, has {len(cells)} cells under a header of {width}. "
                    "Complete or delete that line, and quote cells that hold the separator."
                )
            del cells[width:]
    table = pd.DataFrame(list(body.values()), index=list(body), columns=names[:width], dtype="str")
    # A column with no name is a margin, or row numbers that could give membership away.
    return table.loc[:, table.columns != ""]


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))


def _find_header(text: str, known_column: str) -> tuple[str, int, list[str]]:
    def rating(cells: list[str], usual_width: int) -> tuple[bool, bool, int]:
        names = [plain_name(cell) for cell in cells if cell.strip()]
        fits = 2 * len(names) > usual_width > 1
        return fits and plain_name(known_column) in names, fits, usual_width

    best: tuple[str, int, list[str]] = (",", 0, [])
    best_rating = (False, False, 0)
    for separator in _SEPARATORS:
        head = list(islice(_rows(text[: 1 << 22], separator), _HEAD_ROWS)) if text else []
        widths = Counter(sum(bool(cell.strip()) for cell in cells) for _, cells in head)
        for line, cells in head:
            if (value := rating(cells, widths.most_common(1)[0][0])) > best_rating:
                best, best_rating = (separator, line, cells), value
    return best
