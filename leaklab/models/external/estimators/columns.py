"""The table's columns as a fitted estimator takes them, with the types that it was fitted on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector

from leaklab.data.column_names import find_name
from leaklab.data.dataset import Data
from leaklab.data.records import Records, take_rows
from leaklab.data.user.raw_features import RawFeatures, unchanged
from leaklab.errors import SettingError, data_error
from leaklab.models.external.base import raw_features_of
from leaklab.models.external.boosters.kinds import booster_of
from leaklab.models.external.estimators.parts import (
    Reader,
    are_same_names,
    chosen_columns,
    feature_count,
    fitted_parts,
    names_of,
    table_readers,
)
from leaklab.models.external.users_code import quietly

_TRIED_ROWS = 20


def as_the_model_sees(estimator: Any, data: Data) -> Records:
    """The records, with `raw` set to what the estimator and its clones are given."""
    raw_features, names = raw_features_of(data), _names_as_fitted(estimator)
    if not names or (data.records.is_sparse and not raw_features.is_table):
        return replace(data.records, raw=_without_names(estimator, raw_features))
    readers = list(table_readers(estimator, names))
    used = {name for reader in readers if not reader.hands_on for name in reader.columns}
    categories = _known_categories(readers)
    table = raw_features.table(
        [name for name in names if name in used or raw_features.source(name)],
        _text_columns(estimator, raw_features) | categories,
    )
    table = table.assign(**{name: 0 for name in names if name not in table})[names]
    assert data.is_member is not None
    table = _retyped(table, readers, data.is_member)
    table = _with_later_categories(estimator, table, raw_features)
    _check_categories(table.iloc[np.flatnonzero(data.is_member)], readers)
    return _only(replace(data.records, raw=table), [raw_features.source(name) for name in used])


def _names_as_fitted(estimator: Any) -> list[str]:
    """An ensemble may take its names from a LightGBM model, while its other parts kept spaces."""
    names = names_of(estimator)
    of_parts = (names_of(part) for _, part in fitted_parts(estimator))
    return next((own for own in of_parts if own != names and are_same_names(own, names)), names)


def _without_names(estimator: Any, raw_features: RawFeatures) -> Any:
    if raw_features.is_free_text:
        return raw_features.cells.iloc[:, 0].to_numpy(object)
    wanted = feature_count(estimator)
    if raw_features.is_table:
        features = _table_or_array(estimator, raw_features, says_nothing=wanted is None)
    else:
        matrix = raw_features.cells
        features = matrix.reshape(matrix.shape[0], -1) if matrix.ndim > 2 else matrix
    if wanted not in (None, features.shape[1]):
        raise SettingError(
            f"The model takes {wanted} features, and the table has {features.shape[1]}. Leave "
            "the others out with dataset.drop, or save the model with its preprocessing."
        )
    return features


def _table_or_array(estimator: Any, raw_features: RawFeatures, says_nothing: bool) -> Any:
    """
    The table in the form that an estimator without column names was fitted on.

    That is mostly an array. But a step of the user's own may record nothing of its input, and
    scikit-learn keeps only names that are text, and in some versions none from polars.
    """
    table = _with_later_categories(estimator, raw_features.table(), raw_features)
    if not any(isinstance(name, str) for name in table.columns):
        return table
    has_text = _has_text(table)
    may_be_a_frame = says_nothing or raw_features.form is not unchanged
    if may_be_a_frame and (_answers(estimator, table, raw_features) or (says_nothing and has_text)):
        return table
    if has_text and _answers(estimator, table.to_numpy(object), raw_features):
        return table.to_numpy(object)
    return raw_features.matrix()


def _has_text(table: pd.DataFrame) -> bool:
    return not table.select_dtypes(exclude=["number", "bool"]).columns.empty


def _answers(estimator: Any, features: Any, raw_features: RawFeatures) -> bool:
    """Whether the estimator takes the first of these rows."""
    with suppress(Exception), quietly():
        estimator.predict(raw_features.form(take_rows(features, slice(_TRIED_ROWS)).copy()))
        return True
    return False


def _with_later_categories(
    estimator: Any, table: pd.DataFrame, raw_features: RawFeatures
) -> pd.DataFrame:
    """A booster behind other steps may need the `category` type that a text file cannot keep."""
    wanted: dict[str, Any] = {}
    for _, part in fitted_parts(estimator):
        for name in booster.categories(names_of(part)) if (booster := booster_of(part)) else ():
            # A column transformer puts its own name for a step before each column's.
            found = find_name(name, table.columns) or find_name(name.split("__")[-1], table.columns)
            if found and table[found].dtype != "category":
                wanted[found] = "category"
    if not wanted or _answers(estimator, table, raw_features):
        return table
    return table.astype(wanted)


def _encoders(readers: Sequence[Reader]) -> Iterator[Reader]:
    for reader in readers:
        if reader.columns and len(getattr(reader.step, "categories_", ())) == len(reader.columns):
            yield reader


def _known_categories(readers: Sequence[Reader]) -> dict[str, Any]:
    """By column, the values that an encoder saw in it."""
    of_boosters = {
        name: categories
        for reader in readers
        if (booster := booster_of(reader.step))
        for name, categories in booster.categories(reader.columns).items()
        if categories is not None
    }
    return of_boosters | {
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


def _retyped(table: pd.DataFrame, readers: Sequence[Reader], is_member: np.ndarray) -> pd.DataFrame:
    """Give each column the type that its readers ask for. No training value changes."""
    for reader in readers:
        booster = booster_of(reader.step)
        wanted = booster.categories(reader.columns) if booster else {}
        if getattr(reader.step, "categorical_features", None) == "from_dtype":
            is_categorical = getattr(reader.step, "is_categorical_", None)
            names = [] if is_categorical is None else np.array(reader.columns)[is_categorical]
            wanted = dict.fromkeys(names)
        for name, categories in wanted.items():
            table[name] = _as_categories(table[name], categories, is_member)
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


def _as_categories(column: pd.Series, known: Sequence[Any] | None, is_member: np.ndarray) -> Any:
    """XGBoost refuses a category that only non-members have, so that counts as missing."""
    if known is not None:
        codes = pd.Index(known).get_indexer(column.astype(object))
        is_lost = (codes < 0) & column.notna().to_numpy()
        if not is_lost[np.flatnonzero(is_member)].any():
            return pd.Categorical.from_codes(codes, pd.Index(known))
    return column.astype("category").array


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
