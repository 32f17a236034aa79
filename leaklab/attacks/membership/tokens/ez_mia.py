"""EZ-MIA (Ilić, Stanojević and Cvejoski, 2026)."""

import numpy as np

from leaklab.attacks.membership.tokens.attack import ReferenceAttack, tie_break
from leaklab.data.tasks import Signals


class EzMia(ReferenceAttack):
    """
    EZ-MIA (Ilić, Stanojević and Cvejoski, 2026), which reads only the wrongly guessed tokens.

        P = Σ max(Δ, 0)        N = Σ max(−Δ, 0)        score = P / (P + N)

    That ranks as the paper's P / N does. The first predicted token is skipped. A text with no wrong
    guess is the most memorised, so it scores 2. Ties go to the larger ΣΔ.
    """

    def scores_of_gains(self, gains: np.ndarray, model: Signals) -> np.ndarray:
        is_wrong = model.is_wrong[:, 1:]
        at_errors = gains[:, 1:] * is_wrong
        up, moved = at_errors.clip(0).sum(axis=1), np.abs(at_errors).sum(axis=1)
        shares = np.divide(up, moved, out=np.full(len(up), 0.5), where=moved > 0)
        # With no token left to guess, or none that fine-tuning moved, nothing shows memory.
        is_memorised = ~is_wrong.any(axis=1) & (gains[:, 1:].sum(axis=1) > 0)
        return np.where(is_memorised, 2, shares) + tie_break(gains.sum(axis=1))
