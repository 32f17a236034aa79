"""What an attack finds on the shadows, each of which plays the target against the others."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from leaklab.pipeline.stats.intervals import TAIL, false_positives_allowed, lower_rates, upper_rates


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """
    One attack's scores on several shadows, and the truth. Both are shaped (shadows, records).

    All shadows share one threshold. A score that ties with it counts as the fraction of a hit
    that a random tie-break would give.
    """

    scores: np.ndarray
    is_in: np.ndarray

    def of_records(self, rows: np.ndarray) -> "Rehearsal":
        """The same on some of the records."""
        return Rehearsal(self.scores[:, rows], self.is_in[:, rows])

    @property
    def rarer_side(self) -> int:
        """The number of scores of members or of non-members, whichever is smaller."""
        return int(min(self.is_in.sum(), (~self.is_in).sum()))

    def tpr(self, fpr: float) -> float:
        """The share of members found at this FPR, over all the shadows."""
        return float(self._calls(fpr)[self.is_in].mean())

    def interval(self, fpr: float) -> tuple[float, float]:
        """
        A 95% interval for the recipe's TPR, which allows for the reuse of records and of shadows.

        It adds in quadrature the error of the TPR at this threshold, and how far the TPR moves
        between the thresholds that the error of the FPR allows.
        """
        calls, tpr = self._calls(fpr), self.tpr(fpr)
        least, most = _clustered_limits(calls, self.is_in)
        least_fpr, most_fpr = _clustered_limits(calls, ~self.is_in)
        below = np.hypot(tpr - least, tpr - self.tpr(least_fpr))
        above = np.hypot(most - tpr, self.tpr(most_fpr) - tpr)
        return max(0.0, float(tpr - below)), min(1.0, float(tpr + above))

    def _calls(self, fpr: float) -> np.ndarray:
        others = self.scores[~self.is_in]
        allowed = min(false_positives_allowed(len(others), fpr), len(others) - 1)
        threshold = np.partition(others, -1 - allowed)[-1 - allowed]
        share_of_ties = (allowed - (others > threshold).sum()) / (others == threshold).sum()
        return (self.scores > threshold) + np.float32(share_of_ties) * (self.scores == threshold)


def _clustered_limits(calls: np.ndarray, side: np.ndarray) -> tuple[float, float]:
    """Clopper–Pearson limits of a rate, for as many independent trials as its variance is worth."""
    count = side.sum()
    rate = float(calls[side].mean())
    residuals = (calls - rate) * side
    by_record, by_shadow = ((residuals.sum(axis) ** 2).sum() / count**2 for axis in (0, 1))
    # A few shadows show their own variance poorly, so Student's quantile widens that part.
    student = special.stdtrit(max(1, len(calls) - 1), TAIL) / special.ndtri(TAIL)
    variance = by_record + student**2 * by_shadow
    trials = min(count, rate * (1 - rate) / variance) if variance else side.any(axis=0).sum()
    hits = rate * trials
    low = float(lower_rates(hits, trials, TAIL)) if hits >= 1 else 0.0
    return low, float(upper_rates(hits, trials, TAIL)) if trials - hits >= 1 else 1.0
