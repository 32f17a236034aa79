"""Predicting a number."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from leaklab.data.tasks.base import Signals, Task

if TYPE_CHECKING:
    from torch import Tensor


class RegressionSignals(Signals):
    """The one output is the prediction. Its likelihood is a unit Gaussian's."""

    @cached_property
    def loss(self) -> np.ndarray:
        """The squared error."""
        return (self.outputs[..., 0].astype(np.float64) - self.labels) ** 2

    @cached_property
    def margin(self) -> np.ndarray:
        """Minus the cube root of the squared error, which makes that roughly Gaussian."""
        return -np.cbrt(self.loss)

    def log_likelihood(self, temperature: float = 1.0) -> np.ndarray:
        return -self.loss / (2 * temperature)

    @property
    def utility(self) -> dict[str, np.ndarray]:
        return {"error": self.loss}

    @property
    def beats_a_constant(self) -> bool:
        return bool(self.loss.mean() < self.labels.var())


class Regression(Task):
    """Each label is a standardised number, and the loss is the squared error."""

    name = "regression"
    signals = RegressionSignals
    usual_target = "mlp_regressor"
    stand_in = ("leaklab.models.architectures.networks.MlpRegressor", {"epochs": 20})

    def loss(self, outputs: "Tensor", labels: "Tensor") -> "Tensor":
        return (outputs[:, 0] - labels) ** 2
