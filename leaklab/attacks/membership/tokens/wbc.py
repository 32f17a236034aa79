"""The window-based comparison (Chen et al., 2026)."""

import numpy as np

from leaklab.attacks.membership.tokens.attack import ReferenceAttack, tie_break
from leaklab.data.tasks import Signals

_WIDTHS = (2, 3, 4, 6, 9, 13, 18, 25, 32, 40)


class Wbc(ReferenceAttack):
    """
    WBC, the window-based comparison (Chen et al., 2026): each stretch of the text has one vote.

        score = the mean, over ten widths from 2 to 40, of the share of windows with ΣΔ > 0

    A window is shortened to fit a short text. Ties go to the larger mean Δ.
    """

    def scores_of_gains(self, gains: np.ndarray, model: Signals) -> np.ndarray:
        shares = [share_of_windows(gains, model.is_scored, width) for width in _WIDTHS]
        return np.mean(shares, axis=0) + tie_break(model.token_mean(gains))


def share_of_windows(gains: np.ndarray, is_scored: np.ndarray, width: int) -> np.ndarray:
    """For each record, the share of its windows of this width whose sum is above zero."""
    sums = np.pad(gains.cumsum(axis=1), ((0, 0), (1, 0)))
    counts, firsts = is_scored.sum(axis=1)[:, None], is_scored.argmax(axis=1)[:, None]
    starts = np.arange(gains.shape[1])
    ends = starts + np.minimum(width, counts)
    fits = (starts >= firsts) & (ends <= firsts + counts)
    totals = np.take_along_axis(sums, np.minimum(ends, gains.shape[1]), axis=1) - sums[:, :-1]
    return ((totals > 0) & fits).sum(axis=1) / fits.sum(axis=1)
