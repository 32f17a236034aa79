"""What attacks measure on a classifier's answers, always in float64."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

LOG_FLOOR = float(np.log(1e-30))
"""Stands for the logarithm of a probability that is exactly zero."""


def log_sum_exp(logits: np.ndarray) -> np.ndarray:
    """Over the last axis. Rows that are -inf throughout give -inf."""
    top = np.nan_to_num(logits.max(axis=-1), neginf=0.0)
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(logits - top[..., None]).sum(axis=-1))


def softmax(logits: np.ndarray) -> np.ndarray:
    logits = logits.astype(np.float64, copy=False)
    return np.exp(logits - log_sum_exp(logits)[..., None])


def log_odds(logits: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """ln(p / (1 − p)) of one class per row, without ever forming 1 − p."""
    rows = np.arange(len(logits))
    others = logits.copy()
    others[rows, classes] = -np.inf
    return logits[rows, classes] - log_sum_exp(others)


def log_sigmoid(odds: np.ndarray) -> np.ndarray:
    """ln p from ln(p / (1 − p))."""
    return np.nan_to_num(-np.logaddexp(0, -odds), neginf=LOG_FLOOR)


@dataclass(frozen=True, eq=False)
class Signals:
    """
    Answers of one model, shaped (records, classes), or of several, with a model axis in front.

    A logit of -inf is a probability of exactly zero, as forests give.
    """

    logits: np.ndarray
    labels: np.ndarray

    def model(self, index: int) -> "Signals":
        return Signals(self.logits[index], self.labels)

    def records(self, rows: np.ndarray | slice) -> "Signals":
        return Signals(self.logits[..., rows, :], self.labels[rows])

    @cached_property
    def margin(self) -> np.ndarray:
        """φ = ln(p_y / (1 − p_y)). Infinite where p_y is exactly 0 or 1."""
        return self._per_model(lambda logits: log_odds(logits, self.labels))

    def log_likelihood(self, temperature: float = 1.0) -> np.ndarray:
        """ln p_y, with p the softmax of the logits over `temperature`."""
        if temperature == 1:
            return log_sigmoid(self.margin)
        return log_sigmoid(self._per_model(lambda z: log_odds(z / temperature, self.labels)))

    @property
    def predictions(self) -> np.ndarray:
        return self.logits.argmax(axis=-1)

    @property
    def correct(self) -> np.ndarray:
        return self.predictions == self.labels

    @property
    def probabilities(self) -> np.ndarray:
        return softmax(self.logits)

    def _per_model(self, measure: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Only one model's logits are held in float64 at a time."""
        if self.logits.ndim == 2:
            return measure(self.logits.astype(np.float64))
        return np.stack([measure(logits.astype(np.float64)) for logits in self.logits])
