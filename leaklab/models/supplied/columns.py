"""The table's columns as a fitted estimator takes them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.errors import InputError
from leaklab.models.supplied.base import original_of


def as_the_model_sees(estimator: Any, parts: Sequence[Any], data: Data) -> Records:
    """`parts` are the estimator and those within it."""
    original, names = original_of(data), getattr(estimator, "feature_names_in_", None)
    if names is None or str(names[0]) == "Column_0":  # LightGBM's names for an array
        if data.records.is_sparse and data.original:
            return replace(
                data.records, raw=original.table().iloc[:, 0].fillna("").to_numpy(object)
            )
        matrix = original.matrix().reshape(len(data.records), -1)
        if (wanted := getattr(estimator, "n_features_in_", None)) not in (None, matrix.shape[1]):
            raise InputError(
                f"The model takes {wanted} features, and the table has {matrix.shape[1]}. Leave "
                "the others out with dataset.drop, or save the model with its preprocessing."
            )
        return replace(data.records, raw=matrix)
    categories: dict[str, Any] = {}
    dropped: set[Any] = set()
    for part in parts:
        # Only the step that meets the table itself can leave a column of it unread.
        first = part is next((own for own in parts if not hasattr(own, "steps")), None)
        for _, step, columns in vars(part).get("transformers_", ()):
            if (
                first
                and isinstance(step, str)
                and step == "drop"
                and not isinstance(columns, slice)
            ):
                dropped |= {names[c] if isinstance(c, int | np.integer) else c for c in columns}
            elif np.ndim(columns) == 1:
                categories |= _categories(columns, step)
        categories |= _categories(vars(part).get("feature_names_in_", ()), part)
    table = original.table([n for n in names if original.source(n) or n not in dropped], categories)
    table = table.assign(**{name: 0 for name in names if name not in table})[list(names)]
    if not isinstance(estimator, Pipeline) and len(parts) == 1:
        # Boosted trees take text columns only as categories.
        text = table.select_dtypes(exclude=["number", "bool", "datetime"])
        table = table.astype(dict.fromkeys(text, "category"))
    used = [original.source(name) for name in names if name not in dropped]
    return _only(replace(data.records, raw=table), used)


def _only(records: Records, columns: Sequence[str | None]) -> Records:
    """A column that the model never reads, such as a row number, must not sway the self-checks."""
    if records.columns is None or records.blocks is None or records.continuous is None:
        return records
    kept = records.columns.columns.isin(columns)[records.blocks]
    if kept.all() or not kept.any():
        return records
    inputs, blocks = records.inputs.compress(kept, axis=1), records.blocks[kept]
    return replace(records, inputs=inputs, continuous=records.continuous[kept], blocks=blocks)


def _categories(columns: Any, step: Any) -> dict[str, Any]:
    for part in [own for _, own in step.steps] if isinstance(step, Pipeline) else [step]:
        if len(known := getattr(part, "categories_", ())) == len(columns):
            return dict(zip(columns, known, strict=True))
    return {}
