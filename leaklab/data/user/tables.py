"""The content of a user's file: CSV, Parquet or npz."""

import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leaklab.data.column_names import find_name, no_such_column, plain_name
from leaklab.data.spellings import Spellings
from leaklab.data.user import capacity
from leaklab.data.user.delimited import find_header, read_delimited, read_head, rows_of
from leaklab.errors import SettingError, data_error
from leaklab.files import require_file
from leaklab.memory import require_memory


@dataclass
class Table:
    """
    One table, as its source gives it.

    Attributes:
        array: The inputs, where they are one dense or sparse array beside the columns.
        separator: Set for a text file. Its cells are all text, and its index numbers its rows.
        row_names: A text file's unnamed first column, if that only names the rows. It is no
            feature, as its order could give membership away.
    """

    path: Path
    table: pd.DataFrame
    array: Any = None
    separator: str | None = None
    row_names: str | None = None

    def __post_init__(self) -> None:
        if len(self.table) == 0:
            raise _no_table(self.path)
        if (repeated := self.table.columns.duplicated()).any():
            raise data_error(
                f"{self.path} has two columns named '{self.table.columns[repeated][0]}'.",
                "Give the table a header, with a name of its own for each column.",
            )

    def find(self, name: str) -> Any:
        """The name of that column, or of that level of the index, or None."""
        return find_name(name, [*self.table.columns, *filter(None, self.table.index.names)])

    def column(self, name: str, wanted_by: str) -> pd.Series:
        """The column of that name. `wanted_by` is the setting that names it, for the message."""
        if (found := self.find(name)) is None:
            complaint = f"{self.path} has no column '{name}' ({wanted_by})."
            raise no_such_column(complaint, name, self.table.columns)
        if found in self.table.columns:
            return self.table[found]
        return self.table.index.get_level_values(found).to_series(self.table.index)


def read_table(path: Path, known_column: str, unencoded: Collection[str] = ()) -> Table:
    """
    Read a file whose header holds `known_column`.

    The columns in `unencoded` do not become features, which matters for the memory it needs.
    """
    require_file(path)
    capacity.check_file_size(path)
    kind = path.suffix.lower()
    try:
        if kind in (".parquet", ".pq"):
            return _read_parquet(path, unencoded)
        if kind == ".npz":
            return _read_npz(path)
        return _read_text(path, known_column, unencoded)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise data_error(
            f"Cannot read {path}: {error}.",
            "Save the file again as CSV, Parquet, or npz without objects.",
        ) from error


def _read_text(path: Path, known_column: str, unencoded: Collection[str]) -> Table:
    head, size = read_head(path), path.stat().st_size
    if (header := find_header(head, known_column)) is None:
        raise _no_table(path)
    if size > capacity.WORTH_CHECKING:
        rows = [cells for _, cells in rows_of(head, header.separator, capacity.SAMPLE_ROWS)]
        sample = pd.DataFrame(
            [cells for cells in rows if len(cells) == len(header.cells)], dtype=object
        )
        bytes_per_row = len(head) / max(head.count("\n"), head.count("\r"), 1)
        named = sample.rename(columns=dict(enumerate(header.cells)))
        capacity.check_room(path, _blanked(named, unencoded), size / bytes_per_row, size)
    table = read_delimited(path, header)
    first = table.columns[0]
    is_unnamed = first not in map(str.strip, header.cells) or first == "Unnamed: 0"
    row_names = first if is_unnamed and _names_the_rows(table.iloc[:, 0]) else None
    return Table(path, table, separator=header.separator, row_names=row_names)


def _names_the_rows(column: pd.Series) -> bool:
    """As an index does: whole numbers, which a few joined tables may repeat, or unique text."""
    spellings = Spellings.of(column)
    if spellings.written.str.fullmatch(r"\d+").all():
        return bool(
            spellings.counts.max(initial=0) <= 5 and len(spellings.counts) > len(column) / 3
        )
    has_fractions = spellings.written.str.fullmatch(r"-?\d*[.,]\d+").any()
    return len(spellings.written) == len(column) and not has_fractions


def _read_parquet(path: Path, unencoded: Collection[str]) -> Table:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        unpacked = sum(group.total_byte_size for group in groups)
        for batch in file.iter_batches(capacity.SAMPLE_ROWS):
            sample = batch.to_pandas().select_dtypes(exclude=["number", "bool"])
            sample = sample.reindex(columns=batch.schema.names).map(str, na_action="ignore")
            capacity.check_room(path, _blanked(sample, unencoded), file.metadata.num_rows, unpacked)
            break
    return Table(path, pd.read_parquet(path))


def _blanked(sample: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    plain = {plain_name(name) for name in names}
    is_kept = [plain_name(name) not in plain for name in sample.columns]
    return sample.where(np.tile(is_kept, (len(sample), 1)))


def _read_npz(path: Path) -> Table:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        assert archive.zip
        unpacked = sum(entry.file_size for entry in archive.zip.infolist())
        require_memory(4 * unpacked, f"Reading {path}", capacity.SMALLER)
        arrays = {name: archive[name] for name in archive.files}
    columns = {name: a.ravel() for name, a in arrays.items() if a.ndim and a.size == len(a)}
    inputs = [a for name, a in arrays.items() if name not in columns]
    usable = len(inputs) <= 1 and all(2 <= a.ndim <= 4 and a.dtype.kind in "buif" for a in inputs)
    if not usable or len({len(a) for a in arrays.values()}) > 1:
        shapes = ", ".join(f"{name} {a.shape}" for name, a in arrays.items())
        raise SettingError(
            f"{path} holds {shapes}. Save arrays of one length: at most one numeric array of "
            "inputs, and one-dimensional arrays for the label, member and id."
        )
    return Table(path, pd.DataFrame(columns), inputs[0] if inputs else None)


def _no_table(path: Path) -> SettingError:
    return SettingError(f"{path} holds no table. It needs a header and one row per record.")
