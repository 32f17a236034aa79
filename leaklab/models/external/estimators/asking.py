"""Asking a fitted estimator about rows."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from leaklab.data.records import Records
from leaklab.errors import wrap_user_errors
from leaklab.models.external.base import Output, RawOutput
from leaklab.models.external.users_code import quietly

_CHUNK = 50_000
_METHODS: dict[str, Output] = {
    "predict_proba": "probabilities",
    "decision_function": "logits",
    "predict": "labels",
}


def classes_of(estimator: Any) -> list[Any]:
    """A classifier's own values for its classes. A regressor has none."""
    classes = getattr(estimator, "classes_", None)
    return [] if classes is None else list(classes)


def ask_estimator(estimator: Any, records: Records, form: Callable[[Any], Any]) -> RawOutput:
    """Its finest kind of answer on the records' raw rows, given in the user's own `form`."""
    classes = classes_of(estimator)
    method = next(name for name in _METHODS if hasattr(estimator, name)) if classes else "predict"
    cure = "Check that the table has the columns and values that the model was trained on."
    with wrap_user_errors("The model rejects the table", cure), quietly():
        parts = [
            records.raw_rows(slice(start, start + _CHUNK))
            for start in range(0, len(records), _CHUNK)
        ]
        values = np.concatenate([getattr(estimator, method)(form(copy.copy(p))) for p in parts])
    return RawOutput(values, classes, _METHODS[method]) if classes else RawOutput(values)
