"""Bounds that hold at every threshold at once: a band around the ROC, and a bound on ε."""

from dataclasses import dataclass

import numpy as np

from leaklab.pipeline.stats.intervals import lower_rates, upper_rates

ALPHA = 0.05
_STEP = 1.2


@dataclass(frozen=True, eq=False)
class Corners:
    """
    Points that the true ROC passes above and to the left of, except with chance `alpha`.

    Thresholds are the non-members' scores at ranks that are fixed beforehand, and `alpha` is shared
    among them. So choosing the best afterwards costs nothing more.
    """

    fpr: np.ndarray
    tpr: np.ndarray

    @staticmethod
    def of(members: np.ndarray, non_members: np.ndarray, alpha: float) -> "Corners":
        """The corners for these scores."""
        count = len(non_members)
        above = np.unique((_STEP ** np.arange(np.log(count + 1) / np.log(_STEP))).astype(int)) - 1
        thresholds, tail = -np.sort(-non_members)[above], alpha / (2 * len(above))
        hits = len(members) - np.searchsorted(np.sort(members), thresholds, side="right")
        return Corners(upper_rates(above, count, tail), lower_rates(hits, len(members), tail))


def epsilon_bound(
    members: np.ndarray, non_members: np.ndarray, delta: float = 1e-5, alpha: float = ALPHA
) -> float:
    """
    A lower bound on ε: no (ε, δ)-private training with less allows such scores.

    It takes TPR ≤ e^ε·FPR + δ, for members and mirrored for non-members, and treats the records as
    independent.
    """
    sides = (
        Corners.of(members, non_members, alpha / 2),
        Corners.of(-non_members, -members, alpha / 2),
    )
    return float(np.log(max(1, *(((side.tpr - delta) / side.fpr).max() for side in sides))))


def roc_band(members: np.ndarray, non_members: np.ndarray) -> tuple[np.ndarray, ...]:
    """FPRs, and the lowest and highest TPR at each."""
    below = Corners.of(members, non_members, ALPHA / 2)
    # With the roles swapped, a lower bound on the FPR meets an upper bound on the TPR.
    above = Corners.of(non_members, members, ALPHA / 2)
    fpr = np.geomspace(0.1 / len(non_members), 1, 150)
    low = np.append(0, below.tpr)[np.searchsorted(below.fpr, fpr, side="right")]
    return fpr, low, np.append(above.fpr, 1)[np.searchsorted(above.tpr, fpr, side="right")]
