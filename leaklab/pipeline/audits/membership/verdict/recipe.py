"""How much the retrained models give away, held against the policy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leaklab.hashing import stream
from leaklab.pipeline.audits.membership.verdict.crossing import (
    LISTED,
    Sides,
    clearest_crossing,
    group_failures,
    ranks_of,
)
from leaklab.pipeline.audits.membership.verdict.groups import MIN_GROUP, Group
from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.audits.membership.verdict.rehearsals import Rehearsal
from leaklab.pipeline.reporting.wording import percent
from leaklab.pipeline.stats.estimate import Estimate

FIT_LESS = "Make the model fit less closely: a stronger penalty, larger leaves or fewer rounds."
_RETRAINED = "On models retrained by the same recipe"
_ALPHA = 0.01
"""The chance that a recipe at the limit fails. The attacks share half, and the groups the rest."""


@dataclass(frozen=True, eq=False)
class RecipeLeakage:
    """
    The attacks on the shadows, each of which played the target.

    Attributes:
        rehearsals: By attack, for those that could play the shadows.
        usable: Marks the candidates that are scored.
    """

    policy: Policy
    rehearsals: Mapping[str, Rehearsal]
    usable: np.ndarray
    groups: Sequence[Group]
    seed: int

    @cached_property
    def scored(self) -> dict[str, Rehearsal]:
        """The rehearsals on the candidates that are scored."""
        usable = np.flatnonzero(self.usable)
        return {name: one.of_records(usable) for name, one in self.rehearsals.items()}

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Each attack's TPR, pooled over the shadows."""
        fpr = self.policy.fpr
        return {
            name: Estimate.within(one.tpr(fpr), one.interval(fpr))
            for name, one in self.scored.items()
        }

    @property
    def strongest(self) -> str | None:
        """The attack that finds the most members."""
        return max(self.estimates, key=lambda name: self.estimates[name].value, default=None)

    @property
    def non_member_scores(self) -> int:
        """How many of them the attack with the fewest gave."""
        return min((int((~one.is_in).sum()) for one in self.scored.values()), default=0)

    @cached_property
    def failures(self) -> list[str]:
        """Each way in which the recipe is over the limit beyond chance."""
        curve = self.policy.group_curve
        in_groups = list(group_failures(self.groups, self._sides_in, curve, _ALPHA / 2))
        if in_groups:
            in_groups[0] = f"{_RETRAINED}, t{in_groups[0][1:]}"
        return [*self._overall_failure(), *in_groups]

    def leaks(self, headline: str) -> list[str]:
        """The estimates that are over the limit, each of which withholds a pass."""
        policy, name, found = self.policy, self.strongest, []
        if name and (tpr := self.estimates[name].value) > policy.max_tpr:
            found.append(
                f"{_RETRAINED}, {name} finds {percent(tpr)} of the members, over the limit of "
                f"{percent(policy.max_tpr)}. {FIT_LESS}"
            )
        in_groups = filter(None, (self._leak_in(group, headline) for group in self.groups))
        return found + [
            f"{_RETRAINED}, {name} finds {percent(tpr)} of the members in {group}, over the limit "
            f"for groups of {percent(policy.group_limit)}. {FIT_LESS}"
            for tpr, name, group in sorted(in_groups, key=lambda leak: -leak[0])[:LISTED]
        ]

    def tpr_in(self, group: Group, attack: str) -> float | None:
        """The attack's TPR within the group, if it has scores enough."""
        if attack not in self.rehearsals:
            return None
        rehearsal = self._within(group, attack)
        return rehearsal.tpr(self.policy.fpr) if rehearsal.rarer_side >= MIN_GROUP else None

    def _overall_failure(self) -> Iterator[str]:
        policy, limit = self.policy, percent(self.policy.max_tpr)
        if self.non_member_scores >= policy.non_members_needed:
            tail = _ALPHA / 2 / len(self.scored)
            over = [
                name
                for name, one in self.scored.items()
                if self.estimates[name].low > policy.max_tpr
                and one.interval(policy.fpr, tail)[0] > policy.max_tpr
            ]
            if over:
                names = ", ".join(over)
                yield f"{_RETRAINED}, the lower bound of {names} is over the limit of {limit}."
        else:
            sides = {name: self._sides_of(one) for name, one in self.scored.items()}
            if crossed := clearest_crossing(sides, policy.curve, _ALPHA / 2):
                yield f"{_RETRAINED}, {crossed[0]} {crossed[1]}, which is beyond the limit's curve."

    def _leak_in(self, group: Group, headline: str) -> tuple[float, str, Group] | None:
        """The headline attack's estimate counts, and any other's if it is beyond doubt."""
        limit, fpr = self.policy.group_limit, self.policy.fpr
        for name in self.rehearsals:
            if (tpr := self.tpr_in(group, name) or 0) > limit and (
                name == headline or self._within(group, name).interval(fpr)[0] > limit
            ):
                return tpr, name, group
        return None

    def _within(self, group: Group, attack: str) -> Rehearsal:
        return self.rehearsals[attack].of_records(group.rows[self.usable[group.rows]])

    def _sides_in(self, group: Group) -> dict[str, Sides]:
        return {name: self._sides_of(self._within(group, name)) for name in self.rehearsals}

    def _sides_of(self, rehearsal: Rehearsal) -> Sides:
        scores, is_in = rehearsal.one_each()
        ranks = ranks_of(scores, stream(self.seed, "ties").permutation(len(scores)))
        return np.sort(ranks[is_in]), np.sort(ranks[~is_in])
