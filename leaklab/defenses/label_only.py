"""Show only the predicted class."""

import numpy as np

from leaklab.access import Access
from leaklab.defenses.output import OutputDefense


class LabelOnly(OutputDefense):
    """Shows the predicted class, and no probabilities."""

    hides = Access.WEIGHTS | Access.PROBABILITIES | Access.LOSSES

    def show(self, probabilities: np.ndarray) -> np.ndarray:
        return np.eye(probabilities.shape[1])[probabilities.argmax(axis=1)]
