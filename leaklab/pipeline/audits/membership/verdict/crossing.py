"""An exact test of whether an attack's ROC lies above a limit curve, for samples of any size."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from leaklab.pipeline.audits.membership.verdict.groups import Group
from leaklab.pipeline.audits.membership.verdict.policy import LimitCurve

Sides = tuple[np.ndarray, np.ndarray]
"""The sorted ranks of the members, and of the non-members."""

LISTED = 3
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

    def __str__(self) -> str:
        return (
            f"finds {self.found:,} of {self.members:,} members while accusing {self.accused:,} of "
            f"{self.non_members:,} non-members"
        )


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


def clearest_crossing(
    sides: Mapping[str, Sides], curve: LimitCurve, alpha: float
) -> tuple[str, Crossing] | None:
    """Among several attacks, which share `alpha`, the one that crosses with the fewest alarms."""
    found = {name: find_crossing(*own, curve, alpha / len(sides)) for name, own in sides.items()}
    crossings = [(name, crossing) for name, crossing in found.items() if crossing]
    return min(crossings, key=lambda pair: (pair[1].accused, -pair[1].found), default=None)


def group_failures(
    groups: Sequence[Group],
    sides_in: Callable[[Group], Mapping[str, Sides]],
    curve: LimitCurve,
    alpha: float,
) -> Iterator[str]:
    """A sentence for each of the clearest groups that cross the curve. All share `alpha`."""
    crossed = [
        (one, clearest_crossing(sides_in(one), curve, alpha / len(groups))) for one in groups
    ]
    failing = [(group, *found) for group, found in crossed if found]
    failing.sort(key=lambda failure: failure[2].chance)
    for group, attack, crossing in failing[:LISTED]:
        yield f"The limit for groups is crossed in {group}: {attack} {crossing}."
    if more := len(failing[LISTED:]):
        yield f"It is crossed in {more:,} more classes or groups."


def ranks_of(scores: np.ndarray, key: np.ndarray) -> np.ndarray:
    """The scores as ranks, with ties broken by a random key, as an attacker could do too."""
    ranks = np.empty(len(scores))
    ranks[np.lexsort((key, scores))] = np.arange(len(scores))
    return np.where(np.isnan(scores), np.nan, ranks)
