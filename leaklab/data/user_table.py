"""A user's own records, from a file or from memory."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field
from scipy import sparse

from leaklab.data.cells import DateOrder, first_of, tidy, type_columns
from leaklab.data.dataset import Data, Dataset
from leaklab.data.encoding import encode
from leaklab.data.images import image_records
from leaklab.data.original import Original
from leaklab.data.records import Records
from leaklab.data.roles import read_ids, read_labels, read_members
from leaklab.data.sheets import Sheet, read_sheet
from leaklab.data.text import text_records
from leaklab.errors import InputError
from leaklab.settings import Settings, listed

_LARGEST = float(np.finfo(np.float32).max)

Names = Annotated[tuple[str, ...], BeforeValidator(listed)]


class Layout(Settings):
    """Every column is a feature, except `label`, `member`, `id` and those in `drop`."""

    label: str | None = None
    member: str | None = None
    id: str | None = None
    text: str | None = None
    """A column of free text, which is then the only feature. It needs no label."""
    drop: Names = ()
    categorical: Names = ()
    decimal: Literal["point", "comma"] | None = None
    dates: DateOrder | None = None

    def read(self, sheets: list[Sheet]) -> Data:
        """The first sheet holds the candidates, and a second any auxiliary rows."""
        main, features = sheets[0], self._feature_names(sheets[0])

        def joined(name: str, wanted_by: str) -> pd.Series:
            return pd.concat([sheet.column(name, wanted_by) for sheet in sheets])

        labels, classes = (
            read_labels(joined(self.label, "dataset.label")) if self.label else (None, ())
        )
        ids = np.arange(sum(len(sheet.table) for sheet in sheets)).astype(object)
        if self.id:
            ids[: len(main.table)] = read_ids(main.column(self.id, "dataset.id"))
        is_member = (
            read_members(main.column(self.member, "dataset.member")) if self.member else None
        )
        notes: tuple[str, ...] = ()
        if main.array is not None:
            assert labels is not None
            original = Original(_joined_arrays(sheets, features))
            records = _array_records(original.matrix(), ids, labels, classes)
        else:
            raw = pd.DataFrame({name: joined(name, "a feature").array for name in features})
            raw.index = np.concatenate([sheet.table.index for sheet in sheets])
            if self.text:
                texts = (
                    raw.pop(main.column(self.text, "dataset.text").name).astype("string").fillna("")
                )
                original = Original(texts.astype(object).to_frame())
                records = replace(text_records(ids, texts, labels, classes), columns=raw)
            else:
                assert labels is not None
                typed = self._typed(raw, main)
                encoded, original = encode(typed), Original(raw, typed if main.is_text else None)
                parts = encoded.inputs, labels, classes, typed, encoded.continuous
                records, notes = Records(ids, *parts, blocks=encoded.blocks), encoded.notes
        return Data(main.path.name, records, is_member, notes, original, self.id)

    def _feature_names(self, sheet: Sheet) -> list[str]:
        roles = [
            ("label", self.label),
            ("member", self.member),
            ("id", self.id),
            ("text", self.text),
        ]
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
        features = [name for name in sheet.table if taken.get(name, "text") == "text"]
        if not features and sheet.array is None:
            raise InputError(f"{sheet.path} has no column left to learn from. Add features.")
        return features

    def _typed(self, raw: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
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


class UserFile(Layout, Dataset):
    path: Path
    aux_path: Path | None = None

    def load(self, data_dir: Path) -> Data:
        if not (known := self.label or self.text):
            raise InputError("A required setting is missing. Add dataset.label=… to the command.")
        if self.aux_path and not self.member:
            raise InputError(
                "dataset.aux_path needs dataset.member. Without a member column, auxiliary rows "
                "are drawn from dataset.path: unset dataset.aux_path."
            )
        paths = filter(None, (self.path, self.aux_path))
        return self.read([read_sheet(path.expanduser(), known) for path in paths])


class LiveTable(Layout, Dataset):
    """`label`, `member` and `id` are each a column's name, or one value per row."""

    data: Any = Field(exclude=True)
    label: Any = None
    member: Any = None
    id: Any = None

    def load(self, data_dir: Path) -> Data:
        array = None
        if isinstance(self.data, pd.DataFrame):
            table = self.data.rename(columns=str).reset_index(drop=True)
        else:
            array = self.data.toarray() if sparse.issparse(self.data) else np.asarray(self.data)
            if not 2 <= array.ndim <= 4 or array.dtype.kind not in "buif":
                raise InputError("The data must be a DataFrame, or a numeric array of 2 to 4 axes.")
            table = pd.DataFrame(index=range(len(array)))
        names = {}
        for role in ("label", "member", "id"):
            if np.ndim(given := getattr(self, role)) == 0:
                names[role] = None if given is None else str(given)
                continue
            if np.size(given) != len(table):
                raise InputError(f"{role} has {np.size(given):,} values for {len(table):,} rows.")
            indexed = isinstance(given, pd.Series) and array is None
            if indexed and not given.index.equals(self.data.index):
                raise InputError(f"{role} and the data have different indexes. Align them.")
            # A column that is given by its values must not stay among the features.
            own = str(given.name) if isinstance(given, pd.Series) else None
            same = own in table and table[own].equals(given.reset_index(drop=True))
            names[role] = own if same else f"({role})"
            table[names[role]] = np.ravel(given)
        if not (names["label"] or self.text):
            raise InputError("Give the label: a column's name, or one value per row.")
        return Layout.read(self.model_copy(update=names), [Sheet(Path("the data"), table, array)])


def _joined_arrays(sheets: list[Sheet], spare_columns: list[str]) -> np.ndarray:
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
    return array


def _array_records(
    array: np.ndarray, ids: np.ndarray, labels: np.ndarray, classes: tuple[str, ...]
) -> Records:
    if array.ndim > 2:
        return image_records(ids, array, labels, classes)
    continuous = np.ones(array.shape[1], bool)
    return Records(ids, array.astype(np.float32), labels, classes, continuous=continuous)
