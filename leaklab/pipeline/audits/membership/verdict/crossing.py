"""An exact test of whether an attack's ROC lies above a limit curve, for samples of any size."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from leaklab.pipeline.audits.membership.verdict.policy import LimitCurve

_RANK_STEP = 1.6
_NORMAL_SCORES = np.linspace(-7, 7, 281)
_WEIGHTS = special.softmax(-(_NORMAL_SCORES**2) / 2)


@dataclass(frozen=True)
class Crossing:
    """A threshold at which an attack finds more members than the curve and chance allow."""

    found: int
    members: int
    accused: int
    non_members: int
    chance: float


def find_crossing(
    members: np.ndarray, non_members: np.ndarray, curve: LimitCurve, alpha: float
) -> Crossing | None:
    """
    The crossing with the fewest false alarms, if any. On the curve, its chance is `alpha`.

    Both arrays are sorted and free of ties. The thresholds are the non-members' scores at ranks
    that are fixed beforehand and share `alpha`. The true FPR of the score with k non-members
    above it is Beta(k + 1, n − k), and on the curve the members above it are binomial given that.
    """
    count = len(non_members)
    if not (count and len(members)):
        return None
    steps = np.arange(np.log(count / 2 + 1) / np.log(_RANK_STEP))
    accused = np.unique((_RANK_STEP**steps).astype(int)) - 1
    found = len(members) - np.searchsorted(members, non_members[-1 - accused], side="right")
    for rank, hits in zip(accused.tolist(), found.tolist(), strict=True):
        if hits / len(members) > curve.tpr_at((rank + 0.5) / count):
            fprs = special.betaincinv(rank + 1, count - rank, special.ndtr(_NORMAL_SCORES))
            at_least_as_many = special.betainc(hits, len(members) - hits + 1, curve.tpr_at(fprs))
            if (chance := float(_WEIGHTS @ at_least_as_many)) <= alpha / len(accused):
                return Crossing(hits, len(members), rank, count, chance)
    return None
