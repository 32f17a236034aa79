"""Show only the predicted class."""

import numpy as np

from leaklab.defenses.output import OutputDefense
from leaklab.models.target import Access


class LabelOnly(OutputDefense):
    hides = Access.WEIGHTS | Access.PROBABILITIES | Access.LOSSES

    def show(self, probabilities: np.ndarray) -> np.ndarray:
        return np.eye(probabilities.shape[1])[probabilities.argmax(axis=1)]
