"""Show only the k largest probabilities."""

import numpy as np
from pydantic import PositiveInt

from leaklab.defenses.output import OutputDefense


class TopK(OutputDefense):
    """
    Shows only the `k` largest probabilities.

    The attacker spreads the missing mass evenly, which keeps the shown values exact.
    """

    k: PositiveInt = 3

    def show(self, probabilities: np.ndarray) -> np.ndarray:
        hidden = np.argsort(-probabilities, axis=1, kind="stable")[:, self.k :]
        shown = probabilities.copy()
        if hidden.size:
            spread = np.take_along_axis(shown, hidden, axis=1).mean(axis=1, keepdims=True)
            np.put_along_axis(shown, hidden, spread, axis=1)
        return shown
