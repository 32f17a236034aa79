"""Round the probabilities."""

import numpy as np
from pydantic import Field

from leaklab.defenses.output import OutputDefense


class Rounding(OutputDefense):
    """
    Rounds each probability to so many `digits`.

    A service still names its class, so that class wins any tie that rounding makes.
    """

    digits: int = Field(2, ge=0, le=12)

    def show(self, probabilities: np.ndarray) -> np.ndarray:
        shown = probabilities.round(self.digits)
        shown[np.arange(len(shown)), probabilities.argmax(axis=1)] += 1e-14
        return shown
