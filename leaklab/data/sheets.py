"""The content of a user's file: CSV, Parquet or npz."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from leaklab.data.delimited import plain_name, read_delimited
from leaklab.errors import InputError, suggest
from leaklab.files import require_file

MAX_FILE_BYTES = 2**31


@dataclass
class Sheet:
    """An npz file may hold its inputs as one array beside the columns."""

    path: Path
    table: pd.DataFrame
    array: np.ndarray | None = None
    is_text: bool = False

    def __post_init__(self) -> None:
        if len(self.table) == 0:
            raise InputError(
                f"{self.path} holds no table. It needs a header and one row per record."
            )
        if (repeated := self.table.columns.duplicated()).any():
            name = self.table.columns[repeated][0]
            raise InputError(f"{self.path} has two columns named '{name}'. Rename or delete one.")

    def find(self, name: str) -> str | None:
        if name in self.table:
            return name
        return next((c for c in self.table if plain_name(c) == plain_name(name)), None)

    def column(self, name: str, wanted_by: str) -> pd.Series:
        if (found := self.find(name)) is None:
            raise InputError(
                f"{self.path} has no column '{name}' ({wanted_by}). "
                + suggest(name, self.table.columns)
            )
        return self.table[found]


def read_sheet(path: Path, known_column: str) -> Sheet:
    require_file(path)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of 2 GiB. Audit a random sample of its rows.")
    kind = path.suffix.lower()
    try:
        if kind in (".parquet", ".pq"):
            table = pd.read_parquet(path)
            named_index = any(name is not None for name in table.index.names)
            return Sheet(path, table.reset_index(drop=not named_index).rename(columns=str))
        if kind == ".npz":
            return _read_npz(path)
        return Sheet(path, read_delimited(path, known_column), is_text=True)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot read {path}: {error}. Save it again as CSV, Parquet, or npz without objects."
        ) from error


def _read_npz(path: Path) -> Sheet:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        arrays = {name: archive[name] for name in archive.files}
    columns = {name: a.ravel() for name, a in arrays.items() if a.ndim and a.size == len(a)}
    inputs = [a for name, a in arrays.items() if name not in columns]
    usable = len(inputs) <= 1 and all(2 <= a.ndim <= 4 and a.dtype.kind in "buif" for a in inputs)
    if not usable or len({len(a) for a in arrays.values()}) > 1:
        shapes = ", ".join(f"{name} {a.shape}" for name, a in arrays.items())
        raise InputError(
            f"{path} holds {shapes}. Save arrays of one length: at most one numeric array of "
            "inputs, and one-dimensional arrays for the label, member and id."
        )
    return Sheet(path, pd.DataFrame(columns), inputs[0] if inputs else None)
