"""Matching the out-of-bag predictions that an ensemble keeps for each of its training rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from leaklab.attacks.membership.files.stored_data.finding import Finding
from leaklab.models.external.users_code import quietly
from leaklab.models.inspection.opened import OpenedModel

_MOST_PAIRS = 5 * 10**8
"""Of candidates and training rows. Beyond that, only the first training rows are matched."""
_CHUNK_PAIRS = 4 * 10**6
_TOLERANCE = 1e-12


def find_out_of_bag(model: OpenedModel) -> Iterator[Finding]:
    """
    The candidates that give such a prediction.

    The file says which estimators left out its j-th training row. The candidate for which their
    mean answer is the stored one is that row, unless another gives the same.
    """
    for stored in model.contents.arrays:
        if stored.part and stored.attribute.endswith(
            (".oob_decision_function_", ".oob_prediction_")
        ):
            ensemble, inputs = stored.part.value, model.input_of(stored.part)
            if hasattr(ensemble, "estimators_samples_"):
                wanted = stored.values.reshape(len(stored.values), -1)[:, -1]
                matched = _matches(_answers(ensemble, inputs), _left_out(ensemble, wanted), wanted)
                yield Finding(stored.attribute, "predictions", matched)


def _answers(ensemble: Any, inputs: Any) -> np.ndarray:
    """Each estimator's prediction, or its probability of the last class: (estimators, rows)."""
    inputs = inputs.to_numpy() if hasattr(inputs, "to_numpy") else inputs
    answers = []
    for place, one in enumerate(ensemble.estimators_):
        features = getattr(ensemble, "estimators_features_", None)
        own = inputs if features is None else inputs[:, features[place]]
        with quietly():
            answer = getattr(one, "predict_proba", one.predict)(own)
        answers.append(answer.reshape(len(answer), -1)[:, -1])
    return np.array(answers, np.float64)


def _left_out(ensemble: Any, wanted: np.ndarray) -> np.ndarray:
    """Each estimator's share in each training row's prediction: (training rows, estimators)."""
    is_out = np.ones((len(wanted), len(ensemble.estimators_)), bool)
    for place, drawn in enumerate(ensemble.estimators_samples_):
        is_out[drawn, place] = False
    return is_out / np.maximum(is_out.sum(axis=1, keepdims=True), 1)


def _matches(answers: np.ndarray, shares: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    count = answers.shape[1]
    matched, step = np.zeros(count, bool), max(1, _CHUNK_PAIRS // count)
    tolerance = _TOLERANCE * np.abs(answers).max()
    for start in range(0, min(len(wanted), _MOST_PAIRS // count), step):
        rows = slice(start, start + step)
        is_equal = np.abs(shares[rows] @ answers - wanted[rows, None]) <= tolerance
        matched |= is_equal[is_equal.sum(axis=1) == 1].any(axis=0)
    return matched
