"""What attacks measure on a model's answers, always in float64."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from leaklab.data.records import Records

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
    Answers of one classifier, shaped (records, classes), or of several, with a model axis first.

    A logit of -inf is a probability of exactly zero, as forests give.
    """

    logits: np.ndarray
    labels: np.ndarray

    @staticmethod
    def of(outputs: np.ndarray, records: Records) -> "Signals":
        kinds = {"classes": Signals, "numbers": RegressionSignals, "tokens": TextSignals}
        return kinds[records.kind](outputs, records.labels)

    def model(self, index: int) -> Self:
        return replace(self, logits=self.logits[index])

    def records(self, rows: np.ndarray | slice) -> Self:
        return replace(self, logits=self.logits[..., rows, :], labels=self.labels[rows])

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

    @property
    def entropy(self) -> np.ndarray | None:
        p = self.probabilities
        return -(p * np.log(np.where(p > 0, p, 1))).sum(axis=-1)

    @property
    def utility(self) -> dict[str, np.ndarray]:
        """Per record, how well the model does its job."""
        return {"accuracy": self.correct * 1.0}

    @property
    def beats_a_constant(self) -> bool:
        return bool(self.correct.sum() > np.bincount(self.labels).max())

    def _per_model(self, measure: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Only one model's logits are held in float64 at a time."""
        if self.logits.ndim == 2:
            return measure(self.logits.astype(np.float64))
        return np.stack([measure(logits.astype(np.float64)) for logits in self.logits])


class RegressionSignals(Signals):
    """`logits` holds one prediction per record. The likelihood is a unit Gaussian's."""

    @cached_property
    def error(self) -> np.ndarray:
        return (self.logits[..., 0].astype(np.float64) - self.labels) ** 2

    @cached_property
    def margin(self) -> np.ndarray:
        """The cube root makes a squared error roughly Gaussian."""
        return -np.cbrt(self.error)

    def log_likelihood(self, temperature: float = 1.0) -> np.ndarray:
        return -self.error / (2 * temperature)

    @property
    def entropy(self) -> None:
        return None

    @property
    def utility(self) -> dict[str, np.ndarray]:
        return {"error": self.error}

    @property
    def beats_a_constant(self) -> bool:
        return bool(self.error.mean() < self.labels.var())


class TextSignals(Signals):
    """`logits` holds three means over a block's tokens: ln p, entropy and next-token accuracy."""

    @cached_property
    def margin(self) -> np.ndarray:
        return self.logits[..., 0].astype(np.float64)

    def log_likelihood(self, temperature: float = 1.0) -> np.ndarray:
        return self.margin / temperature

    @property
    def entropy(self) -> np.ndarray:
        return self.logits[..., 1].astype(np.float64)

    @property
    def utility(self) -> dict[str, np.ndarray]:
        return {"accuracy": self.logits[..., 2].astype(np.float64), "loss": -self.margin}

    @property
    def beats_a_constant(self) -> bool:
        """A model that gives every block the same entropy has not read any of them."""
        return bool(self.utility["accuracy"].mean() > 0 and np.ptp(self.entropy) > 1e-6)
