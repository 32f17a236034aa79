"""Predicting a number."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from leaklab.data.tasks.base import Measure, Signals, Task

if TYPE_CHECKING:
    from torch import Tensor


_LEAST_NOISE = 1e-6


@dataclass(frozen=True, eq=False)
class RegressionSignals(Signals):
    """The one output is the prediction. Its likelihood is a Gaussian's, of deviation `noise`."""

    noise: float = 1.0

    @cached_property
    def residual(self) -> np.ndarray:
        """The prediction less the label, in units of `noise`."""
        return (self.outputs[..., 0].astype(np.float64) - self.labels) / self.noise

    @cached_property
    def loss(self) -> np.ndarray:
        """The squared residual."""
        return self.residual**2

    @cached_property
    def margin(self) -> np.ndarray:
        """Minus the cube root of the squared residual, which makes that roughly Gaussian."""
        return -np.cbrt(self.loss)

    def log_likelihood(self, temperature: float = 1.0) -> np.ndarray:
        return -self.loss / (2 * temperature)

    @property
    def vectors(self) -> np.ndarray:
        """The residual, whose sign says to which side a model errs."""
        return self.residual[..., None].astype(np.float32)

    @property
    def utility(self) -> dict[str, np.ndarray]:
        return {"error": self.loss * self.noise**2}

    @property
    def beats_a_constant(self) -> bool:
        return bool(self.utility["error"].mean() < self.labels.var())


@dataclass(frozen=True)
class Regression(Task):
    """
    Each label is a standardised number, and the loss is the squared error.

    Attributes:
        centre: The mean of the labels in the user's own units, and `scale` their deviation.
        noise: The size of a usual error, on the scale of the labels.
    """

    name = "regression"
    signals = RegressionSignals
    usual_target = "mlp_regressor"
    stand_in = ("leaklab.models.architectures.networks.MlpRegressor", {"epochs": 20})
    predicts_a_number = True

    centre: float = 0.0
    scale: float = 1.0
    noise: float = 1.0

    def read(self, outputs: np.ndarray, labels: np.ndarray) -> Signals:
        return RegressionSignals(outputs, labels, self.noise)

    def measures(self, signals: Signals) -> dict[str, Measure]:
        """The mean squared error and its root, both in the user's units, and R²."""
        errors, variance = signals.utility["error"], signals.labels.var()
        in_own_units = errors * self.scale**2
        measures = {
            "error": Measure(in_own_units),
            "rmse": Measure(in_own_units, lambda mean: math.sqrt(max(mean, 0))),
        }
        return measures | ({"r2": Measure(1 - errors / variance)} if variance else {})

    def standardised(self, values: Any) -> Any:
        return (values - self.centre) / self.scale

    def scaled_to(self, signals: Signals) -> Self:
        """Beside the spread of the labels, all the errors of a precise model would look alike."""
        return replace(self, noise=max(math.sqrt(signals.utility["error"].mean()), _LEAST_NOISE))

    def loss(self, outputs: "Tensor", labels: "Tensor") -> "Tensor":
        return (outputs[:, 0] - labels) ** 2
