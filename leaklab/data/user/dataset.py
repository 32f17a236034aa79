"""A user's own records: the roles of a table's columns, and reading it from files."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, model_validator

from leaklab.data.dataset import Data, Dataset
from leaklab.data.encoding import LARGEST, encode
from leaklab.data.records import Records
from leaklab.data.user.arrays import array_records, joined_arrays
from leaklab.data.user.cells import Conventions, TypedTable, as_numbers, type_columns
from leaklab.data.user.dates import DateOrder
from leaklab.data.user.formats.reading import read_table
from leaklab.data.user.joining import (
    in_one_date_style,
    in_one_style,
    joined_columns,
    joined_index,
    joined_labels,
)
from leaklab.data.user.labels import UserLabels
from leaklab.data.user.raw_features import RawFeatures
from leaklab.data.user.roles import read_ids, read_members, read_people, read_weights
from leaklab.data.user.table import Table
from leaklab.errors import SettingError, data_error
from leaklab.settings import Settings, listed
from leaklab.sources import import_named

Names = Annotated[tuple[str, ...], BeforeValidator(listed)]
_ROLES = ("label", "member", "id", "person", "weight", "text", "prompt", "completion")
_MAY_SHARE = (("id", "person"), ("person", "drop"))


class TableSettings(Settings):
    """
    The roles of a table's columns, and how its cells are written.

    Every column is a feature, unless it has one of these roles or is listed in `drop`.
    """

    label: str | None = None
    task: Literal["classification", "regression"] | None = None
    """By default the model says which, or else the labels do."""
    member: str | None = None
    id: str | None = None
    person: str | None = None
    """Whose row it is, where a person can have several."""
    weight: str | None = None
    text: str | None = None
    """A column of free text, which is then the only feature. It needs no label."""
    prompt: str | None = None
    completion: str | None = None
    """These two stand for `text`, where a language model learned only the completions."""
    aux_path: Path | None = None
    drop: Names = ()
    categorical: Names = ()
    decimal: Literal["point", "comma"] | None = None
    dates: DateOrder | None = None

    @model_validator(mode="after")
    def _one_kind_of_text(self) -> Self:
        if bool(self.prompt) != bool(self.completion):
            raise ValueError("prompt and completion go together. Give both, or else text.")
        if self.completion and (self.text or self.label):
            raise ValueError("prompt and completion take the place of text, and have no label.")
        return self

    @property
    def text_columns(self) -> list[str]:
        """The columns of free text, if those are the features."""
        return list(filter(None, (self.prompt, self.completion, self.text)))

    def read_file(self, path: Path, **options: Any) -> Table:
        """The file's cells, before any column has a role."""
        unencoded = filter(None, (self.label, self.id, self.person, *self.text_columns, *self.drop))
        known_column = self.label or self.text or self.completion or ""
        return read_table(path.expanduser(), known_column, list(unencoded), **options)

    def read(self, main: Table, test: Table | None = None) -> Data:
        """
        The data set whose candidates are in `main`. Any auxiliary rows follow them.

        With `test`, the rows of `main` are the members, and those of `test` the non-members.
        """
        features, is_member = self._feature_names(main), self._members(main, test)
        candidates = [main, test] if test else [main]
        auxiliary = [self.read_file(self.aux_path)] if self.aux_path else []
        ids, notes = self._ids(candidates, auxiliary)
        sources = [*candidates, *auxiliary]
        tables = in_one_style(sources, self._with_types)
        cells = in_one_date_style(joined_columns(tables, features, "a feature"), tables, self.dates)
        records, raw_features, encoding_notes = self._unlabelled(tables, cells, ids)
        is_text = any(source.separator for source in sources)
        labels = self._labels(tables, cells, is_text) if self.label else None
        records = replace(records, source_rows=np.arange(len(ids)))
        if self.person:
            people = [source.column(self.person, "dataset.person") for source in sources]
            records = replace(records, people=read_people(people))
            if main.array is None and not self.text_columns:
                column = pd.concat(people).rename(people[0].name)
                raw_features = replace(raw_features, on_request=(*raw_features.on_request, column))
        return Data(
            name=main.path.name,
            records=labels.put_on(records, labels.look_like_numbers) if labels else records,
            is_member=is_member,
            notes=notes,
            raw_features=raw_features,
            id_column=self.id,
            encoding_notes=encoding_notes,
            labels=labels,
            weights=self._weights(tables, cells) if self.weight else None,
        )

    def _feature_names(self, source: Table) -> list[str]:
        if not (self.label or self.text_columns):
            raise SettingError("A required setting is missing. Add dataset.label=… to the command.")
        if self.task and not self.label:
            raise SettingError("dataset.task has no use without dataset.label. Unset it.")
        roles = [(role, getattr(self, role)) for role in _ROLES]
        roles += [("drop", name) for name in self.drop]
        taken: dict[str, str] = {}
        for role, name in roles:
            if name is not None:
                found = source.column(name, f"dataset.{role}").name
                if taken.setdefault(found, role) != role and (taken[found], role) not in _MAY_SHARE:
                    raise SettingError(
                        f"dataset.{taken[found]} and dataset.{role} both name '{found}'. "
                        "Give each its own column."
                    )
        features = [
            name
            for name in source.table
            if taken.get(name, "text") in ("text", "prompt", "completion")
            and name != source.row_names
        ]
        if not features and source.array is None:
            raise SettingError(f"{source.path} has no column left to learn from. Add features.")
        return features

    def _members(self, main: Table, test: Table | None) -> np.ndarray | None:
        if test and self.member:
            raise SettingError(
                "dataset.test_path and dataset.member both say who is a member. Give only one."
            )
        if test:
            return np.repeat([True, False], [len(main.table), len(test.table)])
        if self.aux_path and not self.member:
            raise SettingError(
                "dataset.aux_path needs dataset.member or dataset.test_path. Without them, "
                "auxiliary rows are drawn from dataset.path: unset dataset.aux_path."
            )
        return read_members(main.column(self.member, "dataset.member")) if self.member else None

    def _ids(
        self, candidates: list[Table], auxiliary: list[Table]
    ) -> tuple[np.ndarray, tuple[str, ...]]:
        """Without an id column a frame's rows go by its index, and a text file's by position."""
        positions = np.arange(sum(len(source.table) for source in [*candidates, *auxiliary]))
        index = joined_index(candidates)
        if self.id:
            given_ids = read_ids([source.column(self.id, "dataset.id") for source in candidates])
        elif any(one.separator for one in candidates) or index.equals(pd.RangeIndex(len(index))):
            return positions, ()
        else:
            given_ids = index.to_flat_index().to_numpy(object)
        repeats = not self.id and not index.is_unique
        note = "The table's index repeats, and so do the ids. scores.csv is in the table's order."
        return np.concatenate([given_ids, positions[len(given_ids) :]]), (note,) if repeats else ()

    def _unlabelled(
        self, tables: list[Table], cells: pd.DataFrame, ids: np.ndarray
    ) -> tuple[Records, RawFeatures, tuple[str, ...]]:
        """The records without their labels, their raw features, and notes on their encoding."""
        main = tables[0]
        if main.array is not None:
            self._refuse_column_settings("an array of inputs")
            array = joined_arrays(tables, list(cells))
            return array_records(array, ids), RawFeatures(array), ()
        if self.text_columns:
            self._refuse_column_settings("dataset.text")
            return *self._text_records(main, cells, ids), ()
        typed = self._typed(cells, main)
        encoded = encode(typed.values)
        records = Records(
            ids,
            encoded.inputs,
            np.zeros(len(ids), int),
            (),
            columns=typed.values,
            continuous=encoded.continuous,
            blocks=encoded.blocks,
        )
        has_row_names = all(table.row_names for table in tables)
        row_names = (pd.concat(t.table[t.row_names] for t in tables),) if has_row_names else ()
        raw_features = RawFeatures(cells, typed if main.separator else None, row_names)
        return records, raw_features, encoded.notes

    def _labels(self, tables: list[Table], features: pd.DataFrame, is_text: bool) -> UserLabels:
        main = tables[0]
        name = main.column(str(self.label), "dataset.label").name
        column, given = joined_columns(tables, [name], "dataset.label")[name], joined_labels(tables)
        if given is None and not is_text:
            given = column if main.array is None else column.to_numpy()
        is_code = name in self._categorical(main)
        return UserLabels(
            column,
            exact=is_code or not is_text,
            read_numbers=partial(as_numbers, column, features, self._conventions(main)),
            stated=self.task == "regression" if self.task else None,
            given=given,
            index=pd.RangeIndex(len(column)) if main.separator else column.index,
        )

    def _weights(self, tables: list[Table], features: pd.DataFrame) -> np.ndarray:
        column = joined_columns(tables, [self.weight], "dataset.weight")[self.weight]
        return read_weights(column, as_numbers(column, features, self._conventions(tables[0])))

    def _conventions(self, source: Table) -> Conventions:
        marks: dict[str | None, Any] = {"point": ".", "comma": ",", None: None}
        return Conventions(source.separator, marks[self.decimal], self.dates)

    def _typed(self, cells: pd.DataFrame, source: Table) -> TypedTable:
        typed = type_columns(cells, self._conventions(source), self._categorical(source))
        for name in typed.numbers:
            if (is_huge := np.abs(typed.values[name].to_numpy()) > LARGEST).any():
                row = int(is_huge.argmax())
                raise data_error(
                    f"Column '{name}' has '{cells[name].iloc[row]}' in row {cells.index[row]}.",
                    "A number is infinite or too large. Correct or empty that cell.",
                )
        return typed

    def _with_types(self, source: Table) -> pd.DataFrame:
        """A text file's columns as `pandas.read_csv` would type a clean copy."""
        unused = [
            source.find(name) for name in (self.id, self.person, self.member, *self.drop) if name
        ]
        cells = source.table.drop(columns=unused, errors="ignore")
        return RawFeatures(cells, self._typed(cells, source)).table()

    def _categorical(self, source: Table) -> set[str]:
        return {source.column(name, "dataset.categorical").name for name in self.categorical}

    def _text_records(
        self, main: Table, cells: pd.DataFrame, ids: np.ndarray
    ) -> tuple[Records, RawFeatures]:
        """The other columns are no features, but `report.by` can name them."""
        from leaklab.data.text import as_text, text_records

        names = [main.column(name, "dataset.text").name for name in self.text_columns]
        texts = pd.DataFrame({name: as_text(cells[name]) for name in names})
        whole = texts[names[0]] + " " + texts[names[1]] if names[1:] else texts[names[0]]
        records = text_records(ids, whole.rename(names[-1]), is_labelled=self.label is not None)
        raw_features = RawFeatures(texts.astype(object), is_free_text=True)
        return replace(records, columns=cells.drop(columns=names)), raw_features

    def _refuse_column_settings(self, inputs: str) -> None:
        codes = [name for name in self.categorical if name != self.label]
        given = {"categorical": codes, "decimal": self.decimal, "dates": self.dates}
        for name, value in given.items():
            if value:
                raise SettingError(f"dataset.{name} has no use with {inputs}. Unset it.")


class UserFile(TableSettings, Dataset):
    """
    A user's file, or their folder of Parquet files or of images.

    Attributes:
        test_path: The rows that were held out. Those in `path` are then the members.
        sheet: Of a workbook that has several tables. `test_sheet` is that of `test_path`.
        transform: For images, the name of a function from a PIL image to the model's input.
    """

    path: Path
    test_path: Path | None = None
    sheet: str | None = None
    test_sheet: str | None = None
    transform: str | None = None

    def load(self, data_dir: Path) -> Data:
        if self.test_sheet and not self.test_path:
            raise SettingError("dataset.test_sheet needs dataset.test_path. Name the workbook.")
        transform = import_named(self.transform, "dataset.transform") if self.transform else None
        main, test = self.read_file(self.path, sheet=self.sheet, transform=transform), None
        if self.test_path:
            test = self.read_file(self.test_path, sheet=self.test_sheet, transform=transform)
        if main.label is None:
            return self.read(main, test)
        if self.label or self.member or self.id or self.person:
            raise SettingError(
                "A folder of images has no columns: its folders name the classes. Unset "
                "dataset.label, dataset.member, dataset.id and dataset.person, and give the "
                "images that were held out as dataset.test_path."
            )
        return _numbered_by_folder(self.model_copy(update={"label": main.label}).read(main, test))


def _numbered_by_folder(data: Data) -> Data:
    """torchvision and Keras number the classes by their folders' names, sorted as text."""
    assert data.labels
    numbers, names = pd.factorize(data.labels.column, sort=True)
    return replace(data, labels=replace(data.labels, given=numbers, order=tuple(names)))
