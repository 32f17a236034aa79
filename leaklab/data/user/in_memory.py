"""A user's records as `leaklab.audit` gets them: frames, arrays, tensors or torch Datasets."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse

from leaklab.data.dataset import Data, Dataset
from leaklab.data.user.dataset import TableSettings
from leaklab.data.user.one_hot import class_per_row
from leaklab.data.user.raw_features import RawFeatures, unchanged
from leaklab.data.user.table import Table
from leaklab.errors import SettingError
from leaklab.sources import comes_from

_BY_VALUE = ("label", "member", "id", "person", "weight")
_TEXT = "(text)"


class InMemoryTable(TableSettings, Dataset):
    """
    Records in memory.

    `label`, `member`, `id`, `person` and `weight` are each a name, or one value per row.

    Attributes:
        test: The rows that were held out, like `data`. Where `label`, `weight` or `person` is
            given by value, it is a tuple with theirs in that order, such as `(inputs, labels)`.
    """

    data: Any = Field(exclude=True)
    test: Any = Field(None, exclude=True)
    label: Any = None
    member: Any = None
    id: Any = None
    person: Any = None
    weight: Any = None

    def load(self, data_dir: Path) -> Data:
        if comes_from(self.data, "torch") and not hasattr(self.data, "numpy"):
            return self._load_torch_dataset()
        if _is_texts(self.data):
            return self._load_texts()
        if self.label is None and not self.text_columns:
            raise SettingError("Give the label: a column's name, or one value per row.")
        roles = {role: getattr(self, role) for role in _BY_VALUE}
        main, names = _table_of("the data", self.data, roles)
        test = None if self.test is None else self._test_table(names)
        data = self.model_copy(update=names).read(main, test)
        assert data.raw_features
        data = replace(data, raw_features=replace(data.raw_features, form=_form_of(self.data)))
        if data.labels is None:
            return data
        form = _form_of(self.data if _is_name(self.label) else self.label)
        is_named = isinstance(data.labels.given, pd.DataFrame) and data.labels.given.shape[1] > 1
        order = tuple(map(str, data.labels.given.columns)) if is_named else None
        return replace(data, labels=replace(data.labels, form=form, order=order))

    def _test_table(self, names: dict[str, str | None]) -> Table:
        """The held-out rows, with their roles' columns named as those of the training rows are."""
        inputs, *values = self.test if isinstance(self.test, tuple | list) else [self.test]
        by_value = [
            role for role in ("label", "weight", "person") if not _is_name(getattr(self, role))
        ]
        if not _is_name(self.id):
            raise SettingError("With test, id must name a column. Or leave it out, for the index.")
        if len(values) != len(by_value):
            shown = ", ".join(["inputs", *(f"{role}s" for role in by_value)])
            form = f"test=({shown})" if by_value else "one table with the same columns"
            raise SettingError(f"Give the test rows as the training rows are given: {form}.")
        table, own = _table_of("the test data", inputs, dict(zip(by_value, values, strict=True)))
        renamed = table.table.rename(columns={own[role]: names[role] for role in by_value})
        return replace(table, table=renamed)

    def _load_texts(self) -> Data:
        """One text per record, as a pipeline that starts with a vectoriser takes them."""
        test = self.test
        if isinstance(test, tuple | list) and _is_texts(test[0]):
            test = (_as_text_column(test[0]), *test[1:])
        as_table = {"data": _as_text_column(self.data), "test": test, "text": _TEXT}
        data = self.model_copy(update=as_table).load(Path())
        assert data.raw_features
        return replace(data, raw_features=replace(data.raw_features, form=_only_column))

    def _load_torch_dataset(self) -> Data:
        """The self-checks get a small sketch of each item, and the model gets the items."""
        from leaklab.data.user.torch_dataset import read_datasets

        if self.label is not None:
            raise SettingError("A Dataset's items hold their labels. Leave the label out.")
        read = read_datasets(self.data, self.test)
        sketched = {"data": read.sketches, "label": read.labels, "test": None}
        if self.test is not None:
            if self.member is not None:
                raise SettingError("test and member both say who is a member. Give only one.")
            sketched["member"] = np.arange(len(read.labels)) < len(self.data)
        data = self.model_copy(update=sketched).load(Path())
        assert data.labels
        return replace(
            data,
            raw_features=RawFeatures(read.items),
            labels=replace(data.labels, form=_as_tensor),
            notes=(*data.notes, *read.notes),
        )


def _is_texts(data: Any) -> bool:
    is_flat = isinstance(data, list | pd.Series) or getattr(data, "ndim", None) == 1
    return is_flat and isinstance(next(iter(data), None), str)


def _as_text_column(texts: Any) -> pd.DataFrame:
    return pd.Series(texts, name=_TEXT).to_frame()


def _only_column(values: Any) -> Any:
    return values.iloc[:, 0] if isinstance(values, pd.DataFrame) else values


def _is_name(role: Any) -> bool:
    return role is None or np.isscalar(role)


def _table_of(name: str, data: Any, roles: dict[str, Any]) -> tuple[Table, dict[str, str | None]]:
    """The data as a table with a column for each role that is given by value, and their names."""
    data, array = _plain(data), None
    if isinstance(data, pd.Series):
        data = data.to_frame()
    if isinstance(data, pd.DataFrame):
        table = data.copy(deep=False)
    else:
        array = data if sparse.issparse(data) else np.asarray(data)
        if not 2 <= array.ndim <= 4 or array.dtype.kind not in "buif":
            raise SettingError(
                "The data must be a pandas or polars DataFrame, a torch Dataset, or a numeric "
                "array or tensor of 2 to 4 axes."
            )
        table = pd.DataFrame(index=range(array.shape[0]))
    names: dict[str, str | None] = {}
    given_labels = None
    for role, given in roles.items():
        if _is_name(given):
            names[role] = None if given is None else str(given)
            continue
        given = _plain(given)
        _check_alignment(role, given, table, has_index=array is None)
        if role == "label" and not isinstance(given, pd.Series):
            given_labels = given if isinstance(given, pd.DataFrame) else np.asarray(given)
            if np.size(given) > len(table):
                places = class_per_row(np.asarray(given))
                given = given.columns[places] if isinstance(given, pd.DataFrame) else places
        names[role] = _add_column(table, role, given)
    return Table(Path(name), table, array, given_labels=given_labels), names


def _check_alignment(role: str, given: Any, table: pd.DataFrame, has_index: bool) -> None:
    count = len(given) if role == "label" else np.size(given)
    if count != len(table):
        raise SettingError(f"{role} has {count:,} values for {len(table):,} rows.")
    has_own_index = isinstance(given, pd.Series | pd.DataFrame)
    if has_index and has_own_index and not given.index.equals(table.index):
        raise SettingError(f"{role} and the data have different indexes. Align them.")


def _add_column(table: pd.DataFrame, role: str, given: Any) -> str:
    """A column that is given by its values, and is in the table too, must not stay a feature."""
    name = f"({role})"
    if not isinstance(given, pd.Series):
        table[name] = np.ravel(given)
        return name
    if given.name in table and table[given.name].equals(given):
        return str(given.name)
    if role == "label" and isinstance(given.name, str) and given.name not in table:
        name = given.name
    table[name] = given.array
    return name


def _plain(values: Any) -> Any:
    """A polars object as pandas', and a tensor as an array."""
    if comes_from(values, "polars"):
        return (values.collect() if hasattr(values, "collect") else values).to_pandas()
    if comes_from(values, "torch"):
        return values.numpy(force=True)
    return values


def _form_of(values: Any) -> Callable[[Any], Any]:
    """What undoes `_plain` for some rows of these values."""
    if comes_from(values, "polars"):
        schema = values.collect_schema() if hasattr(values, "columns") else {}
        return partial(_as_polars, dict(schema))
    return _as_tensor if comes_from(values, "torch") else unchanged


def _as_polars(schema: dict[str, Any], values: Any) -> Any:
    import polars

    if isinstance(values, pd.DataFrame):
        frame = polars.from_pandas(values)
        return frame.cast({name: schema[name] for name in frame.columns if name in schema})
    return polars.from_pandas(values) if isinstance(values, pd.Series) else values


def _as_tensor(values: Any) -> Any:
    import torch

    return torch.tensor(np.asarray(values))
