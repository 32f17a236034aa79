"""Predicting one of several classes."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from leaklab.access import Access
from leaklab.data.tasks.base import LOG_FLOOR, Signals, Task

if TYPE_CHECKING:
    from torch import Tensor

    from leaklab.data.records import Records


def softmax(logits: np.ndarray) -> np.ndarray:
    """Probabilities in float64, over the last axis."""
    return special.softmax(logits.astype(np.float64, copy=False), axis=-1)


def log_odds(logits: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """ln(p / (1 − p)) of one class per row, without ever forming 1 − p."""
    rows = np.arange(len(logits))
    others = logits.copy()
    others[rows, classes] = -np.inf
    with np.errstate(divide="ignore", invalid="ignore"):
        return logits[rows, classes] - special.logsumexp(others, axis=-1)


def log_sigmoid(odds: np.ndarray) -> np.ndarray:
    """ln p from ln(p / (1 − p)), with a floor in place of the logarithm of zero."""
    return np.nan_to_num(special.log_expit(odds), neginf=LOG_FLOOR)


class ClassificationSignals(Signals):
    """The outputs are logits. One of -inf is a probability of exactly zero, as forests give."""

    @property
    def logits(self) -> np.ndarray:
        """The outputs, with one per class."""
        return self.outputs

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
        """The likeliest class."""
        return self.logits.argmax(axis=-1)

    @property
    def correct(self) -> np.ndarray:
        """Whether the likeliest class is the label."""
        return self.predictions == self.labels

    @property
    def probabilities(self) -> np.ndarray:
        """Of each class, shaped like the logits."""
        return softmax(self.logits)

    @property
    def entropy(self) -> np.ndarray:
        return special.entr(self.probabilities).sum(axis=-1)

    @property
    def vectors(self) -> np.ndarray:
        """The centred logits. An exact zero goes just below the least probability that was seen."""
        logits = self.logits.astype(np.float32)
        logits = np.maximum(logits, logits[np.isfinite(logits)].min() - np.log(2, dtype=np.float32))
        return logits - logits.mean(axis=-1, keepdims=True)

    @property
    def utility(self) -> dict[str, np.ndarray]:
        return {"accuracy": self.correct}

    @property
    def beats_a_constant(self) -> bool:
        return bool(self.correct.sum() > np.bincount(self.labels).max())

    def _per_model(self, measure: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Only one model's logits are held in float64 at a time."""
        if self.logits.ndim == 2:
            return measure(self.logits.astype(np.float64))
        return np.stack([measure(logits.astype(np.float64)) for logits in self.logits])


class Classification(Task):
    """Each label is a position in the records' `classes`, and the loss is the cross-entropy."""

    name = "classification"
    signals = ClassificationSignals
    offers = Task.offers | Access.LABELS | Access.PROBABILITIES
    usual_target = "mlp"
    stand_in = ("leaklab.models.architectures.networks.Mlp", {"epochs": 20})
    label_type = "int64"

    def loss(self, outputs: "Tensor", labels: "Tensor") -> "Tensor":
        from torch.nn import functional

        return functional.cross_entropy(outputs, labels, reduction="none")

    def precise_loss(self, outputs: "Tensor", labels: "Tensor") -> "Tensor":
        from torch.nn import functional

        return -functional.logsigmoid(self.scalar_output(outputs, labels))

    def scalar_output(self, outputs: "Tensor", labels: "Tensor") -> "Tensor":
        """The log-odds of the true class."""
        import torch

        is_true = labels[:, None] == torch.arange(outputs.shape[1], device=labels.device)
        return (outputs * is_true).sum(1) - outputs.masked_fill(is_true, -torch.inf).logsumexp(1)

    def class_names(self, records: "Records") -> tuple[str, ...]:
        return records.classes
