"""The table's columns as a fitted estimator takes them, with the types that it was fitted on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.data.user.raw_features import RawFeatures
from leaklab.errors import SettingError, data_error
from leaklab.models.external.base import raw_features_of
from leaklab.models.external.estimators import boosters
from leaklab.models.external.estimators.parts import (
    Reader,
    chosen_columns,
    fitted_parts,
    table_readers,
)


def as_the_model_sees(estimator: Any, data: Data) -> Records:
    """The records, with `raw` set to what the estimator and its clones are given."""
    raw_features, names = raw_features_of(data), list(getattr(estimator, "feature_names_in_", ()))
    is_nameless = not names or names[0] == "Column_0"  # LightGBM's names for an array
    if is_nameless or (data.records.is_sparse and not raw_features.is_table):
        return replace(data.records, raw=_without_names(estimator, raw_features))
    readers = list(table_readers(estimator, names))
    used = {name for reader in readers if not reader.hands_on for name in reader.columns}
    categories = _known_categories(readers)
    table = raw_features.table(
        [name for name in names if name in used or raw_features.source(name)],
        _text_columns(estimator, raw_features) | categories,
    )
    table = table.assign(**{name: 0 for name in names if name not in table})[names]
    table = _retyped(table, readers)
    assert data.is_member is not None
    _check_categories(table.iloc[np.flatnonzero(data.is_member)], readers)
    return _only(replace(data.records, raw=table), [raw_features.source(name) for name in used])


def _without_names(estimator: Any, raw_features: RawFeatures) -> Any:
    if raw_features.is_free_text:
        return raw_features.cells.iloc[:, 0].to_numpy(object)
    if raw_features.is_table and not any(
        isinstance(name, str) for name in raw_features.cells.columns
    ):
        features = raw_features.table()  # scikit-learn keeps only names that are text.
    else:
        matrix = raw_features.matrix()
        features = matrix.reshape(matrix.shape[0], -1) if matrix.ndim > 2 else matrix
    if (wanted := getattr(estimator, "n_features_in_", None)) not in (None, features.shape[1]):
        raise SettingError(
            f"The model takes {wanted} features, and the table has {features.shape[1]}. Leave "
            "the others out with dataset.drop, or save the model with its preprocessing."
        )
    return features


def _encoders(readers: Sequence[Reader]) -> Iterator[Reader]:
    for reader in readers:
        if reader.columns and len(getattr(reader.step, "categories_", ())) == len(reader.columns):
            yield reader


def _known_categories(readers: Sequence[Reader]) -> dict[str, Any]:
    """By column, the values that an encoder saw in it."""
    return {
        name: categories
        for encoder in _encoders(readers)
        for name, categories in zip(encoder.columns, encoder.step.categories_, strict=True)
    }


def _text_columns(estimator: Any, raw_features: RawFeatures) -> dict[str, Any]:
    """
    Columns of a text file that an encoder behind other steps knows by their very cells.

    Those steps may have changed the values, so cells that it does not know say nothing.
    """
    found = {}
    for _, part in fitted_parts(estimator) if raw_features.typed else ():
        names = getattr(part, "feature_names_in_", ())
        for name, categories in zip(names, getattr(part, "categories_", ()), strict=False):
            if (
                name in raw_features.cells
                and raw_features.cells[name].isin(list(categories)).mean() > 0.5
            ):
                found[name] = categories
    return found


def _retyped(table: pd.DataFrame, readers: Sequence[Reader]) -> pd.DataFrame:
    """Give each column the type that its readers ask for. No value changes."""
    for reader in readers:
        wanted = boosters.categorical_columns(reader.step, reader.columns)
        if getattr(reader.step, "categorical_features", None) == "from_dtype":
            is_categorical = getattr(reader.step, "is_categorical_", None)
            wanted = [] if is_categorical is None else np.array(reader.columns)[is_categorical]
        table = table.astype({n: "category" for n in wanted if table[n].dtype != "category"})
    choices = [choice for reader in readers for choice in _choices_by_type(reader)]

    def misfits(frame: pd.DataFrame) -> set[str]:
        wrong: set[str] = set()
        for selector, offered, chosen in choices:
            shown = [name for name in offered if name in frame]
            wrong |= set(selector(frame[shown])) ^ (chosen & set(shown))
        return wrong

    for name in misfits(table):
        fitting = (
            retyped for retyped in _other_types(table[name]) if not misfits(retyped.to_frame())
        )
        table[name] = next(fitting, table[name]).array
    return table


def _choices_by_type(reader: Reader) -> Iterator[tuple[Any, list[str], set[str]]]:
    """Each `make_column_selector`, which a clone runs again, and what it chose for the model."""
    fitted = {name: chosen for name, _, chosen in getattr(reader.step, "transformers_", ())}
    for name, _, selector in getattr(reader.step, "transformers", ()) if fitted else ():
        if isinstance(selector, make_column_selector):
            yield selector, reader.columns, set(chosen_columns(reader.columns, fitted[name]))


def _other_types(column: pd.Series) -> Iterator[pd.Series]:
    """The column in each type that holds its values."""
    kinds = ["category", "object", "string", "datetime64[ns]"]
    if pd.api.types.is_numeric_dtype(column):
        kinds = ["float64", "int64", "category", "object", "bool"]
    for kind in kinds:
        with suppress(ValueError, TypeError):
            changed = column.astype(kind)
            if kind not in ("int64", "bool") or (changed == column).all():
                yield changed


def _check_categories(members: pd.DataFrame, readers: Sequence[Reader]) -> None:
    """An encoder that ignores unknown values would turn a mistyped column into zeros."""
    for encoder in _encoders(readers):
        if not isinstance(getattr(encoder.step, "categories", None), str):
            continue  # The user listed the categories, and may have left some out.
        for name, categories in zip(encoder.columns, encoder.step.categories_, strict=True):
            values = members[name].dropna()
            is_known = values.astype(object).isin(list(categories))
            if len(values) and is_known.mean() < 0.1:
                raise data_error(
                    f"The model knows values such as {categories.tolist()[0]!r} in column "
                    f"'{name}', but its training rows hold {values[~is_known].tolist()[0]!r} "
                    "there.",
                    "Give each column with the type and the spelling that the model was fitted "
                    "on, and check the member column.",
                )


def _only(records: Records, columns: Sequence[str | None]) -> Records:
    """A column that the model never reads, such as a row number, must not sway the self-checks."""
    if records.columns is None or records.blocks is None or records.continuous is None:
        return records
    kept = records.columns.columns.isin(columns)[records.blocks]
    if kept.all() or not kept.any():
        return records
    inputs, blocks = records.inputs.compress(kept, axis=1), records.blocks[kept]
    return replace(records, inputs=inputs, continuous=records.continuous[kept], blocks=blocks)
