"""The reference attack (Carlini et al., 2021)."""

import numpy as np

from leaklab.attacks.membership.tokens.attack import ReferenceAttack
from leaklab.data.tasks import Signals


class Reference(ReferenceAttack):
    """
    The reference attack (Carlini et al., 2021): fine-tuning helps a member more than others.

        score = the mean of Δ over the tokens
    """

    def scores_of_gains(self, gains: np.ndarray, model: Signals) -> np.ndarray:
        return model.token_mean(gains)
