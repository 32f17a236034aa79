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

    def one_each(self) -> tuple[np.ndarray, np.ndarray]:
        """
        Scores and their truth, with each record once as a member and once as a non-member.

        The scores on either side are then of different records, as ordinary intervals need.
        """
        count, records = len(self.scores), np.arange(self.scores.shape[1])
        # Each record starts its search at another shadow, so that all of them contribute.
        order = (np.arange(count)[:, None] + records) % count
        sides = []
        for side in (self.is_in, ~self.is_in):
            shadows = order[side[order, records].argmax(axis=0), records]
            sides.append(self.scores[shadows, records][side.any(axis=0)])
        return np.concatenate(sides), np.repeat([True, False], [len(side) for side in sides])

    def share_called(self, scores: np.ndarray, fpr: float) -> float:
        """The share of another model's scores that lie above the shadows' threshold."""
        return float((scores > self._threshold(fpr)[0]).mean())

    def highest_tpr(self, fpr: float) -> float:
        """That of the most exposed shadow."""
        found = (self._calls(fpr) * self.is_in).sum(axis=1)
        return float((found / self.is_in.sum(axis=1).clip(1)).max())

    def interval(self, fpr: float, tail: float = TAIL) -> tuple[float, float]:
        """
        An interval for the recipe's TPR, which allows for the reuse of records and of shadows.

        It adds in quadrature the error of the TPR at this threshold, and how far the TPR moves
        between the thresholds that the error of the FPR allows.
        """
        calls, tpr = self._calls(fpr), self.tpr(fpr)
        least, most = _clustered_limits(calls, self.is_in, tail)
        least_fpr, most_fpr = _clustered_limits(calls, ~self.is_in, tail)
        below = np.hypot(tpr - least, tpr - self.tpr(least_fpr))
        above = np.hypot(most - tpr, self.tpr(most_fpr) - tpr)
        return max(0.0, float(tpr - below)), min(1.0, float(tpr + above))

    def _threshold(self, fpr: float) -> tuple[float, float]:
        """The threshold for this FPR, and the share of the scores at it that count as calls."""
        others = self.scores[~self.is_in]
        allowed = min(false_positives_allowed(len(others), fpr), len(others) - 1)
        threshold = np.partition(others, -1 - allowed)[-1 - allowed]
        return threshold, (allowed - (others > threshold).sum()) / (others == threshold).sum()

    def _calls(self, fpr: float) -> np.ndarray:
        threshold, share_of_ties = self._threshold(fpr)
        return (self.scores > threshold) + np.float32(share_of_ties) * (self.scores == threshold)


def _clustered_limits(calls: np.ndarray, side: np.ndarray, tail: float) -> tuple[float, float]:
    """Clopper–Pearson limits of a rate, for as many independent trials as its variance is worth."""
    count = side.sum()
    rate = float(calls[side].mean())
    residuals = (calls - rate) * side
    by_record, by_shadow = ((residuals.sum(axis) ** 2).sum() / count**2 for axis in (0, 1))
    # A few shadows show their own variance poorly, so Student's quantile widens that part.
    student = special.stdtrit(max(1, len(calls) - 1), tail) / special.ndtri(tail)
    variance = by_record + student**2 * by_shadow
    trials = min(count, rate * (1 - rate) / variance) if variance else side.any(axis=0).sum()
    hits = rate * trials
    low = float(lower_rates(hits, trials, tail)) if hits >= 1 else 0.0
    return low, float(upper_rates(hits, trials, tail)) if trials - hits >= 1 else 1.0
