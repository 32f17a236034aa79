"""A user's own records, from a file or from memory."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field
from scipy import sparse

from leaklab.data.dataset import Data, Dataset
from leaklab.data.encoding import LARGEST, encode
from leaklab.data.records import Records
from leaklab.data.spellings import TEXT
from leaklab.data.user.arrays import array_records, joined_arrays
from leaklab.data.user.cells import Conventions, TypedTable, type_columns
from leaklab.data.user.dates import DateOrder
from leaklab.data.user.raw_features import RawFeatures
from leaklab.data.user.roles import read_ids, read_labels, read_members
from leaklab.data.user.tables import Table, read_table
from leaklab.errors import SettingError, data_error
from leaklab.settings import Settings, listed

Names = Annotated[tuple[str, ...], BeforeValidator(listed)]


class TableSettings(Settings):
    """
    The roles of a table's columns, and how its cells are written.

    Every column is a feature, except `label`, `member`, `id` and those in `drop`.
    """

    label: str | None = None
    member: str | None = None
    id: str | None = None
    text: str | None = None
    """A column of free text, which is then the only feature. It needs no label."""
    aux_path: Path | None = None
    drop: Names = ()
    categorical: Names = ()
    decimal: Literal["point", "comma"] | None = None
    dates: DateOrder | None = None

    def read_file(self, path: Path) -> Table:
        """The file's cells, before any column has a role."""
        unencoded = filter(None, (self.label, self.id, self.text, *self.drop))
        return read_table(path.expanduser(), self.label or self.text or "", list(unencoded))

    def read(self, main: Table) -> Data:
        """The data set whose candidates are in `main`. Any auxiliary rows follow them."""
        features = self._feature_names(main)
        sources = [main, *([self.read_file(self.aux_path)] if self.aux_path else [])]
        labels, classes = self._labels(sources)
        ids, notes = self._ids(sources)
        member = self.member and main.column(self.member, "dataset.member")
        is_member = None if self.member is None else read_members(member)
        if main.array is not None:
            self._refuse_column_settings("an array of inputs")
            raw_features = RawFeatures(joined_arrays(sources, features))
            records = array_records(raw_features.cells, ids, labels, classes)
        elif self.text:
            self._refuse_column_settings("dataset.text")
            records, raw_features = self._text_records(sources, features, ids, labels, classes)
        else:
            assert labels is not None
            cells = self._joined(sources, features)
            typed = self._typed(cells, main)
            encoded = encode(typed.values)
            records = Records(
                ids,
                encoded.inputs,
                labels,
                classes,
                columns=typed.values,
                continuous=encoded.continuous,
                blocks=encoded.blocks,
            )
            row_names = main.table[main.row_names] if main.row_names and not self.aux_path else None
            raw_features = RawFeatures(cells, typed if main.separator else None, row_names)
            return Data(
                main.path.name, records, is_member, notes, raw_features, self.id, encoded.notes
            )
        return Data(main.path.name, records, is_member, notes, raw_features, self.id)

    def _feature_names(self, source: Table) -> list[str]:
        if not (self.label or self.text):
            raise SettingError("A required setting is missing. Add dataset.label=… to the command.")
        if self.aux_path and not self.member:
            raise SettingError(
                "dataset.aux_path needs dataset.member. Without a member column, auxiliary rows "
                "are drawn from dataset.path: unset dataset.aux_path."
            )
        roles = [(role, getattr(self, role)) for role in ("label", "member", "id", "text")]
        roles += [("drop", name) for name in self.drop]
        taken: dict[str, str] = {}
        for role, name in roles:
            if name is not None:
                found = source.column(name, f"dataset.{role}").name
                if taken.setdefault(found, role) != role:
                    raise SettingError(
                        f"dataset.{taken[found]} and dataset.{role} both name '{found}'. "
                        "Give each its own column."
                    )
        features = [
            name
            for name in source.table
            if taken.get(name, "text") == "text" and name != source.row_names
        ]
        if not features and source.array is None:
            raise SettingError(f"{source.path} has no column left to learn from. Add features.")
        return features

    def _labels(self, sources: list[Table]) -> tuple[Any, tuple[str, ...]]:
        if self.label is None:
            return None, ()
        columns = [source.column(self.label, "dataset.label") for source in sources]
        is_typed = not any(source.separator for source in sources)
        exact = is_typed or columns[0].name in self._categorical(sources[0])
        return read_labels(pd.concat(columns) if columns[1:] else columns[0], exact)

    def _ids(self, sources: list[Table]) -> tuple[np.ndarray, tuple[str, ...]]:
        """Without an id column a frame's rows go by its index, and a text file's by position."""
        main, positions = sources[0], np.arange(sum(len(source.table) for source in sources))
        index = main.table.index
        if self.id:
            given_ids = read_ids(main.column(self.id, "dataset.id"))
        elif main.separator or index.equals(pd.RangeIndex(len(index))):
            return positions, ()
        else:
            given_ids = index.to_flat_index().to_numpy(object)
        repeats = not self.id and not index.is_unique
        note = "The table's index repeats, and so do the ids. scores.csv is in the table's order."
        return np.concatenate([given_ids, positions[len(given_ids) :]]), (note,) if repeats else ()

    def _joined(self, sources: list[Table], features: list[str]) -> pd.DataFrame:
        """The features of all sheets. Auxiliary rows take the types of the candidates."""
        main, *others = sources
        cells = main.table[features]
        for other in others:
            extra = pd.DataFrame({name: other.column(name, "a feature") for name in features})
            if main.separator:
                cells, extra = cells.astype(TEXT), extra.astype(TEXT)
            elif other.separator:
                extra = RawFeatures(extra, self._typed(extra, other)).table()
            kinds = [name for name in cells if isinstance(cells[name].dtype, pd.CategoricalDtype)]
            cells = pd.concat([cells, extra]).astype(
                {name: _with_categories_of(cells[name], extra[name]) for name in kinds}
            )
        return cells

    def _typed(self, cells: pd.DataFrame, source: Table) -> TypedTable:
        marks: dict[str | None, Any] = {"point": ".", "comma": ",", None: None}
        conventions = Conventions(source.separator, marks[self.decimal], self.dates)
        typed = type_columns(cells, conventions, self._categorical(source))
        for name in typed.numbers:
            if (is_huge := np.abs(typed.values[name].to_numpy()) > LARGEST).any():
                row = int(is_huge.argmax())
                raise data_error(
                    f"Column '{name}' has '{cells[name].iloc[row]}' in row {cells.index[row]}.",
                    "A number is infinite or too large. Correct or empty that cell.",
                )
        return typed

    def _categorical(self, source: Table) -> set[str]:
        return {source.column(name, "dataset.categorical").name for name in self.categorical}

    def _text_records(
        self,
        sources: list[Table],
        features: list[str],
        ids: np.ndarray,
        labels: np.ndarray | None,
        classes: tuple[str, ...],
    ) -> tuple[Records, RawFeatures]:
        """The other columns are no features, but `report.by` can name them."""
        from leaklab.data.text import text_records

        cells = self._joined(sources, features)
        name = sources[0].column(str(self.text), "dataset.text").name
        texts = cells[name].astype("string").fillna("")
        records = text_records(ids, texts, labels, classes)
        raw_features = RawFeatures(texts.astype(object).to_frame(), is_free_text=True)
        return replace(records, columns=cells.drop(columns=name)), raw_features

    def _refuse_column_settings(self, inputs: str) -> None:
        codes = [name for name in self.categorical if name != self.label]
        given = {"categorical": codes, "decimal": self.decimal, "dates": self.dates}
        for name, value in given.items():
            if value:
                raise SettingError(f"dataset.{name} has no use with {inputs}. Unset it.")


class UserFile(TableSettings, Dataset):
    """A CSV, Parquet or npz file."""

    path: Path

    def load(self, data_dir: Path) -> Data:
        return self.read(self.read_file(self.path))


class InMemoryTable(TableSettings, Dataset):
    """A frame or an array. `label`, `member` and `id` are each a name, or one value per row."""

    data: Any = Field(exclude=True)
    label: Any = None
    member: Any = None
    id: Any = None

    def load(self, data_dir: Path) -> Data:
        array = None
        if isinstance(self.data, pd.DataFrame):
            table = self.data.copy(deep=False)
        else:
            array = self.data if sparse.issparse(self.data) else np.asarray(self.data)
            if not 2 <= array.ndim <= 4 or array.dtype.kind not in "buif":
                raise SettingError(
                    "The data must be a DataFrame, or a numeric array of 2 to 4 axes."
                )
            table = pd.DataFrame(index=range(array.shape[0]))
        names = {role: self._as_column(role, table) for role in ("label", "member", "id")}
        if not (names["label"] or self.text):
            raise SettingError("Give the label: a column's name, or one value per row.")
        return self.model_copy(update=names).read(Table(Path("the data"), table, array))

    def _as_column(self, role: str, table: pd.DataFrame) -> str | None:
        """The name of the role's column, which is added to the table if it was given by value."""
        if np.ndim(given := getattr(self, role)) == 0:
            return None if given is None else str(given)
        if np.size(given) != len(table):
            several = " Multi-label and one-hot labels are not supported: give one class per row."
            raise SettingError(
                f"{role} has {np.size(given):,} values for {len(table):,} rows."
                + (several if role == "label" and len(given) == len(table) else "")
            )
        if isinstance(given, pd.Series) and isinstance(self.data, pd.DataFrame):
            if not given.index.equals(table.index):
                raise SettingError(f"{role} and the data have different indexes. Align them.")
            # A column that is given by its values must not stay among the features.
            if given.name in table and table[given.name].equals(given):
                return str(given.name)
        table[f"({role})"] = np.ravel(given)
        return f"({role})"


def _with_categories_of(main: pd.Series, extra: pd.Series) -> pd.CategoricalDtype:
    """New categories come last, so that the codes of the others stay as they are."""
    added = pd.Index(extra.dropna().unique()).difference(main.cat.categories)
    return pd.CategoricalDtype(main.cat.categories.append(added), main.cat.ordered)
