"""What an attack finds on the shadows, each of which plays the target against the others."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from leaklab.pipeline.stats.intervals import TAIL, false_positives_allowed, lower_rates, upper_rates

_MOST_CORRELATION = 0.8
"""Few clusters can show a higher one by chance."""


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

        It combines the error of the TPR at this threshold with how far the TPR moves between the
        thresholds that the error of the FPR allows. Where a record or a shadow scores high on both
        sides, the two errors partly cancel.
        """
        calls, tpr = self._calls(fpr), self.tpr(fpr)
        found, accused = _Rate(calls, self.is_in, tail), _Rate(calls, ~self.is_in, tail)
        (least, most), (least_fpr, most_fpr) = found.limits(), accused.limits()
        correlation = min(found.correlation_with(accused), _MOST_CORRELATION)

        def combined(first: float, second: float) -> float:
            return math.sqrt(first**2 + second**2 - 2 * correlation * first * second)

        below = combined(tpr - least, tpr - self.tpr(least_fpr))
        above = combined(most - tpr, self.tpr(most_fpr) - tpr)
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


class _Rate:
    """The share of one side that is called. Its errors are summed by record, and by shadow."""

    def __init__(self, calls: np.ndarray, side: np.ndarray, tail: float) -> None:
        self.side, self.tail, self.value = side, tail, float(calls[side].mean(dtype=np.float64))
        residuals = (calls - self.value) * side / side.sum()
        # A few shadows show their own variance poorly, so Student's quantile widens that part.
        student = special.stdtrit(max(1, len(calls) - 1), tail) / special.ndtri(tail)
        self.errors = np.concatenate([residuals.sum(axis=0), student * residuals.sum(axis=1)])
        self.variance = float(self.errors @ self.errors)

    def correlation_with(self, other: "_Rate") -> float:
        if not (self.variance and other.variance):
            return 0.0
        return float(self.errors @ other.errors) / math.sqrt(self.variance * other.variance)

    def limits(self) -> tuple[float, float]:
        """Clopper–Pearson limits, for as many independent trials as its variance is worth."""
        rate, trials = self.value, self.side.any(axis=0).sum()
        if self.variance:
            trials = min(self.side.sum(), rate * (1 - rate) / self.variance)
        hits = rate * trials
        low = float(lower_rates(hits, trials, self.tail)) if hits >= 1 else 0.0
        return low, float(upper_rates(hits, trials, self.tail)) if trials - hits >= 1 else 1.0
