"""Min-K%++ (Zhang et al., 2025)."""

import numpy as np
from pydantic import Field

from leaklab.attacks.membership.tokens.attack import TokenAttack
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.tasks import Signals


class MinK(TokenAttack):
    """
    Min-K%++ (Zhang et al., 2025): a member has no token that surprises the model much.

        score = the mean of the lowest `share` of (ln p − μ) / σ over the tokens

    μ and σ are the mean and the deviation of ln p under the model's own distribution there.
    """

    share: float = Field(0.2, gt=0, le=1)

    def scores_of(self, model: Signals, view: AttackerView) -> np.ndarray:
        ranked = np.sort(np.where(model.is_scored, model.token_z, np.inf), axis=1)
        kept = np.maximum((self.share * model.token_counts).astype(int), 1)
        is_kept = (np.arange(ranked.shape[1]) < kept[:, None]) & np.isfinite(ranked)
        return ranked.sum(axis=1, dtype=np.float64, where=is_kept) / kept
