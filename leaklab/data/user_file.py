"""A user's own records, from CSV, Parquet or npz."""

import zipfile
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from leaklab.data.cells import DateOrder, first_of, tidy, type_columns
from leaklab.data.dataset import Data, Dataset
from leaklab.data.delimited import plain_name, read_delimited
from leaklab.data.encoding import encode
from leaklab.data.images import image_records
from leaklab.data.records import Records
from leaklab.data.roles import read_ids, read_labels, read_members
from leaklab.errors import InputError, suggest
from leaklab.settings import listed

MAX_FILE_BYTES = 2**31
_LARGEST = float(np.finfo(np.float32).max)

Names = Annotated[tuple[str, ...], BeforeValidator(listed)]


@dataclass
class _Sheet:
    """One file's content. An npz file may hold its inputs as one array beside the columns."""

    path: Path
    table: pd.DataFrame
    array: np.ndarray | None = None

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


class UserFile(Dataset):
    """Every column is a feature, except `label`, `member`, `id` and those in `drop`."""

    path: Path
    label: str
    member: str | None = None
    id: str | None = None
    aux_path: Path | None = None
    drop: Names = ()
    categorical: Names = ()
    decimal: Literal["point", "comma"] | None = None
    dates: DateOrder | None = None

    def load(self, data_dir: Path) -> Data:
        if self.aux_path and not self.member:
            raise InputError(
                "dataset.aux_path needs dataset.member. Without a member column, auxiliary rows "
                "are drawn from dataset.path: unset dataset.aux_path."
            )
        main = _read(self.path.expanduser(), self.label)
        features = self._feature_names(main)
        sheets = [main]
        if self.aux_path:
            sheets.append(_read(self.aux_path.expanduser(), self.label))

        def joined(name: str, wanted_by: str) -> pd.Series:
            return pd.concat([sheet.column(name, wanted_by) for sheet in sheets])

        labels, classes = read_labels(joined(self.label, "dataset.label"))
        ids = np.arange(len(labels)).astype(object)
        if self.id:
            ids[: len(main.table)] = read_ids(main.column(self.id, "dataset.id"))
        is_member = None
        if self.member:
            is_member = read_members(main.column(self.member, "dataset.member"))
        if main.array is not None:
            records = _array_records(sheets, features, ids, labels, classes)
            return Data(self.path.name, records, is_member)

        raw = pd.DataFrame({name: joined(name, "a feature").array for name in features})
        raw.index = np.concatenate([sheet.table.index for sheet in sheets])
        typed = self._typed(raw, main)
        encoded = encode(typed)
        records = Records(
            ids, encoded.inputs, labels, classes, typed, encoded.continuous, blocks=encoded.blocks
        )
        return Data(self.path.name, records, is_member, encoded.notes)

    def _feature_names(self, sheet: _Sheet) -> list[str]:
        roles = [("label", self.label), ("member", self.member), ("id", self.id)]
        roles += [("drop", name) for name in self.drop]
        taken: dict[str, str] = {}
        for role, name in roles:
            if name is not None:
                found = sheet.column(name, f"dataset.{role}").name
                if taken.setdefault(found, role) != role:
                    raise InputError(
                        f"dataset.{taken[found]} and dataset.{role} both name '{found}'. "
                        "Give each its own column."
                    )
        features = [name for name in sheet.table if name not in taken]
        if not features and sheet.array is None:
            raise InputError(f"{sheet.path} has no column left to learn from. Add features.")
        return features

    def _typed(self, raw: pd.DataFrame, sheet: _Sheet) -> pd.DataFrame:
        named = {sheet.column(name, "dataset.categorical").name for name in self.categorical}
        forced = [name for name in raw if name in named]
        decimal = self.decimal and ("." if self.decimal == "point" else ",")
        typed = type_columns(raw.drop(columns=forced), decimal, self.dates)
        for name, column in typed.select_dtypes("number").items():
            if (huge := column.abs() > _LARGEST).any():
                raise InputError(f"{first_of(raw[name], huge)}. Correct or empty that cell.")
        for name in forced:
            typed[name] = tidy(raw[name]).str.lower().array
        return typed[list(raw)]


def _read(path: Path, label: str) -> _Sheet:
    if not path.is_file():
        nearby = get_close_matches(path.name, [file.name for file in path.parent.glob("*.*")])
        hint = suggest(path.name, nearby) if nearby else "Check the path."
        raise InputError(f"There is no file {path}. {hint}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of 2 GiB. Audit a random sample of its rows.")
    kind = path.suffix.lower()
    try:
        if kind in (".parquet", ".pq"):
            table = pd.read_parquet(path)
            named_index = any(name is not None for name in table.index.names)
            sheet = _Sheet(path, table.reset_index(drop=not named_index).rename(columns=str))
        elif kind == ".npz":
            sheet = _read_npz(path)
        else:
            sheet = _Sheet(path, read_delimited(path, label))
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot read {path}: {error}. Save it again as CSV, Parquet, or npz without objects."
        ) from error
    if len(sheet.table) == 0:
        raise InputError(f"{path} holds no table. It needs a header and one row per record.")
    if (repeated := sheet.table.columns.duplicated()).any():
        name = sheet.table.columns[repeated][0]
        raise InputError(f"{path} has two columns named '{name}'. Rename or delete one.")
    return sheet


def _read_npz(path: Path) -> _Sheet:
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
    return _Sheet(path, pd.DataFrame(columns), inputs[0] if inputs else None)


def _array_records(
    sheets: list[_Sheet],
    spare_columns: list[str],
    ids: np.ndarray,
    labels: np.ndarray,
    classes: tuple[str, ...],
) -> Records:
    path = sheets[0].path
    if spare_columns:
        raise InputError(
            f"{path} holds '{spare_columns[0]}' beside its array of inputs. Name it as "
            "dataset.member or dataset.id, or list it in dataset.drop."
        )
    arrays = [sheet.array for sheet in sheets if sheet.array is not None]
    if len(arrays) < len(sheets) or len({a.shape[1:] for a in arrays}) > 1:
        raise InputError(f"dataset.aux_path must hold inputs of the same shape as {path}.")
    array = np.concatenate(arrays)
    if (np.abs(array) > _LARGEST).any():
        raise InputError(f"{path} holds infinite inputs. Replace them with numbers or NaN.")
    if array.ndim > 2:
        return image_records(ids, array, labels, classes)
    continuous = np.ones(array.shape[1], bool)
    return Records(ids, array.astype(np.float32), labels, classes, continuous=continuous)
