"""The preprocessing that each model fits on its own training rows."""

import warnings
from dataclasses import dataclass

import numpy as np

from leaklab.data.records import Records


@dataclass(frozen=True, eq=False)
class Scaler:
    """Standardises the continuous features, and puts the mean where a number is missing."""

    shift: np.ndarray
    factor: np.ndarray

    @staticmethod
    def fit(records: Records, rows: np.ndarray) -> "Scaler | None":
        """None where no feature is continuous."""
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


def scale(inputs: np.ndarray, scaler: Scaler | None) -> np.ndarray:
    if scaler is None:
        return inputs
    return np.nan_to_num((inputs - scaler.shift) * scaler.factor, copy=False)
