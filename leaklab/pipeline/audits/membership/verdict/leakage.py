"""How much the attacks' scores give away, held against the policy. No model is needed here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leaklab.hashing import stream
from leaklab.pipeline.audits.membership.verdict.assessment import GroupRisk
from leaklab.pipeline.audits.membership.verdict.crossing import Crossing, find_crossing
from leaklab.pipeline.audits.membership.verdict.groups import MIN_GROUP, Group
from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.audits.membership.verdict.rehearsals import Rehearsal
from leaklab.pipeline.reporting.wording import percent
from leaklab.pipeline.stats import intervals
from leaklab.pipeline.stats.bounds import ALPHA
from leaklab.pipeline.stats.estimate import Estimate
from leaklab.pipeline.stats.metrics import tpr_at_fpr

_FIT_LESS = "Make the model fit less closely: a stronger penalty, larger leaves or fewer rounds."
_LISTED = 3

Sides = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Leakage:
    """
    The evidence for a fail, and the doubts that stand in the way of a pass.

    Half of the 5% chance of a false fail is shared among the attacks, and half among the attacks
    and groups. A pass needs every bound to hold at once, so its bounds need no such sharing.

    Attributes:
        scores: By attack, one per candidate, and NaN where there is none.
        usable: Marks the candidates that have no duplicate across the split.
        rehearsals: By attack, for those that could play the shadows.
    """

    policy: Policy
    scores: Mapping[str, np.ndarray]
    is_member: np.ndarray
    usable: np.ndarray
    groups: Sequence[Group]
    rehearsals: Mapping[str, Rehearsal]
    seed: int

    def sides(self, attack: str, rows: np.ndarray | slice = slice(None)) -> Sides:
        """The sorted ranks of the members and of the non-members among these rows."""
        ranks, is_member = self._ranks[attack][rows], self.is_member[rows]
        scored = ~np.isnan(ranks)
        return np.sort(ranks[scored & is_member]), np.sort(ranks[scored & ~is_member])

    @cached_property
    def bounds(self) -> dict[str, Estimate]:
        """
        The TPR of each attack that scored enough non-members.

        Its lower bound can fail a model, and its upper bound pass it.
        """
        bounds, fpr = {}, self.policy.fpr
        for name in self.scores:
            plain = tpr_at_fpr(*self.sides(name), fpr)
            corrected = tpr_at_fpr(*self.sides(name), fpr, ALPHA / 2 / len(self.scores))
            if plain and corrected:
                bounds[name] = replace(plain, low=corrected.low)
        return bounds

    @cached_property
    def on_shadows(self) -> dict[str, Estimate]:
        """Each attack's TPR, pooled over the shadows."""
        usable, fpr, estimates = np.flatnonzero(self.usable), self.policy.fpr, {}
        for name, rehearsal in self.rehearsals.items():
            scored = rehearsal.of_records(usable)
            estimates[name] = Estimate.within(scored.tpr(fpr), scored.interval(fpr))
        return estimates

    @cached_property
    def headline(self) -> tuple[str, Estimate | None]:
        """
        The attack that is strongest on the shadows, and its TPR on the target.

        If another is clearly stronger on the target, or no shadow played it, the best on the
        target is taken, with the bound that allows for that choice.
        """
        on_target, name = max(self.scores, key=self._strength_on_target), self._strongest_on_shadows
        if name is not None:
            tpr = tpr_at_fpr(*self.sides(name), self.policy.fpr)
            if self._strength_on_target(on_target)[0] <= (tpr.value if tpr else 0):
                return name, tpr
        return on_target, self.bounds.get(on_target)

    @cached_property
    def failures(self) -> list[str]:
        """Each way in which the model is over the limit beyond chance."""
        return [*self._overall_failure(), *self._group_failures()]

    def doubts(self, trust_shadows: bool) -> list[str]:
        """Why the scores do not show that the model is under the limit, and what would help."""
        found = list(self._unscored_groups())
        if trust_shadows:
            found += self._leaks_on_shadows()
        limit = self.policy.max_tpr
        unsure = [name for name, tpr in self.bounds.items() if (tpr.high or 1) >= limit]
        if unsure and not found and not self.has_few_non_members:
            found.append(
                f"The interval of {', '.join(unsure)} includes the limit of {percent(limit)}. "
                f"More held-out rows would narrow it. {_FIT_LESS}"
            )
        return found

    @cached_property
    def has_few_non_members(self) -> bool:
        """Whether they are too few to judge at the policy's own FPR."""
        return bool((self.usable & ~self.is_member).sum() < self.policy.non_members_needed)

    def risk_tables(self) -> dict[str, list[GroupRisk]]:
        """By grouping, what the headline attack finds in each group, the most exposed first."""
        name, tables = self.headline[0], dict[str, list[GroupRisk]]()
        for group in self.groups:
            members, non_members = self.sides(name, group.rows)
            risk = GroupRisk(
                group=group.name,
                members=len(members),
                non_members=len(non_members),
                shadows_tpr=self._pooled_tpr(name, group),
                tpr=tpr_at_fpr(members, non_members, self.policy.fpr),
                pooled_groups=len(group.pooled) or None,
                pooled=group.shareable_pooled if group.pooled else None,
            )
            tables.setdefault(group.title, []).append(risk)
        for rows in tables.values():
            rows.sort(key=lambda row: -(row.shadows_tpr or (row.tpr.value if row.tpr else 0)))
        return tables

    @property
    def _strongest_on_shadows(self) -> str | None:
        return max(self.on_shadows, key=lambda name: self.on_shadows[name].value, default=None)

    @cached_property
    def _ranks(self) -> dict[str, np.ndarray]:
        """The scores as ranks, with ties broken by a seeded key, as an attacker could do too."""
        key = stream(self.seed, "ties").permutation(len(self.is_member))
        ranks = {}
        for name, scores in self.scores.items():
            ranks[name] = np.empty(len(scores))
            ranks[name][np.lexsort((key, scores))] = np.arange(len(scores))
            ranks[name][np.isnan(scores)] = np.nan
        return ranks

    def _strength_on_target(self, name: str) -> tuple[float, float]:
        tpr = self.bounds.get(name)
        return tpr.low if tpr else 0, intervals.auc(*self.sides(name))[0]

    def _overall_failure(self) -> Iterator[str]:
        policy = self.policy
        if not self.has_few_non_members:
            over = [name for name, tpr in self.bounds.items() if tpr.low > policy.max_tpr]
            if over:
                limit = percent(policy.max_tpr)
                yield f"The lower bound of {', '.join(over)} is over the limit of {limit}."
        elif crossed := self._clearest_crossing(slice(None), ALPHA / 2, of_group=False):
            yield (
                f"{_described(*crossed)} There are too few non-members to judge at an FPR of "
                f"{percent(policy.fpr)}, but this is beyond the limit's curve."
            )

    def _group_failures(self) -> Iterator[str]:
        alpha = ALPHA / 2 / max(1, len(self.groups))
        crossed = [
            (group, self._clearest_crossing(group.rows, alpha, of_group=True))
            for group in self.groups
        ]
        failing = [(group, found) for group, found in crossed if found]
        failing.sort(key=lambda pair: pair[1][1].chance)
        for group, found in failing[:_LISTED]:
            yield f"The limit for groups is crossed in {group}: {_described(*found)}"
        if more := len(failing[_LISTED:]):
            yield f"It is crossed in {more:,} more classes or groups."

    def _clearest_crossing(
        self, rows: np.ndarray | slice, alpha: float, of_group: bool
    ) -> tuple[str, Crossing] | None:
        curve = self.policy.group_curve if of_group else self.policy.curve
        found = {
            name: find_crossing(*self.sides(name, rows), curve, alpha / len(self.scores))
            for name in self.scores
        }
        crossings = [(name, crossing) for name, crossing in found.items() if crossing]
        return min(crossings, key=lambda pair: (pair[1].accused, -pair[1].found), default=None)

    def _unscored_groups(self) -> Iterator[str]:
        for group in self.groups:
            usable = self.usable[group.rows][self.is_member[group.rows]]
            if len(usable) and usable.mean() < 0.5:
                yield (
                    f"Only {usable.sum():,} of the {len(usable):,} members in {group} are scored, "
                    "as the others have exact duplicates among the non-members. Split the rows "
                    "before any oversampling, remove repeated ones, and train again."
                )

    def _leaks_on_shadows(self) -> list[str]:
        policy, found = self.policy, []
        name = self._strongest_on_shadows
        if name and (tpr := self.on_shadows[name].value) > policy.max_tpr:
            found.append(
                f"On models retrained by the same recipe, {name} finds {percent(tpr)} of the "
                f"members, over the limit of {percent(policy.max_tpr)}. {_FIT_LESS}"
            )
        leaks = sorted(filter(None, map(self._group_leak, self.groups)), key=lambda leak: -leak[0])
        return found + [
            f"On models retrained by the same recipe, {name} finds {percent(tpr)} of the members "
            f"in {group}, over the limit for groups of {percent(policy.group_limit)}. {_FIT_LESS}"
            for tpr, name, group in leaks[:_LISTED]
        ]

    def _group_leak(self, group: Group) -> tuple[float, str, Group] | None:
        """The headline attack's estimate counts, and any other's if it is beyond doubt."""
        limit = self.policy.group_limit
        for name in self.rehearsals:
            if (tpr := self._pooled_tpr(name, group) or 0) > limit and (
                name == self.headline[0]
                or self._rehearsal_of(name, group).interval(self.policy.fpr)[0] > limit
            ):
                return tpr, name, group
        return None

    def _rehearsal_of(self, name: str, group: Group) -> Rehearsal:
        return self.rehearsals[name].of_records(group.rows[self.usable[group.rows]])

    def _pooled_tpr(self, name: str, group: Group) -> float | None:
        if name not in self.rehearsals:
            return None
        rehearsal = self._rehearsal_of(name, group)
        return rehearsal.tpr(self.policy.fpr) if rehearsal.rarer_side >= MIN_GROUP else None


def _described(attack: str, crossing: Crossing) -> str:
    return (
        f"{attack} finds {crossing.found:,} of {crossing.members:,} members while accusing "
        f"{crossing.accused:,} of {crossing.non_members:,} non-members."
    )
