"""The preprocessing that each model fits on its own training rows."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from leaklab.data.records import Inputs, Records


@dataclass(frozen=True, eq=False)
class Scaler:
    """Standardises the continuous features, and puts the mean where a number is missing."""

    shift: np.ndarray
    factor: np.ndarray

    def apply(self, inputs: Inputs) -> Inputs:
        """The standardised inputs."""
        return np.nan_to_num((inputs - self.shift) * self.factor, copy=False)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Keeps the sparse features that the training rows use. A network also centres them."""

    used: np.ndarray
    mean: np.ndarray

    def apply(self, inputs: Inputs) -> Inputs:
        """The inputs' kept features."""
        return inputs[:, self.used]


Preprocessing = Scaler | Vocabulary | None


def fit_preprocessing(records: Records, rows: np.ndarray) -> Preprocessing:
    """The preprocessing that these training rows call for, or None."""
    if records.is_sparse:
        training = records.inputs[rows]
        used = np.unique(training.indices)
        return Vocabulary(used, training.mean(axis=0)[used].astype(np.float32))
    if records.continuous is None or not records.continuous.any():
        return None
    values = records.inputs[rows][:, records.continuous]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        mean = np.nan_to_num(np.nanmean(values, axis=0, dtype=np.float64))
        deviation = np.nan_to_num(np.nanstd(values, axis=0, dtype=np.float64))
    deviation = np.maximum(deviation, records.min_deviation)
    shift, factor = np.zeros(records.shape, np.float32), np.ones(records.shape, np.float32)
    shift[records.continuous] = mean
    factor[records.continuous] = 1 / np.where(deviation > 1e-30, deviation, 1)
    return Scaler(shift, factor)


def preprocess(inputs: Inputs, fitted: Preprocessing) -> Inputs:
    """The inputs after the fitted preprocessing, if there is any."""
    return fitted.apply(inputs) if fitted else inputs


def to_arrays(fitted: Preprocessing) -> dict[str, np.ndarray]:
    """Fitted preprocessing as named arrays, for storing."""
    return dict(vars(fitted)) if fitted else {}


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Preprocessing:
    """The preprocessing that `to_arrays` took apart."""
    return (Scaler if "shift" in arrays else Vocabulary)(**arrays) if arrays else None
