"""How much the attacks' scores give away, held against the policy. No model is needed here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leaklab.hashing import stream
from leaklab.pipeline.audits.membership.verdict.crossing import Crossing, find_crossing
from leaklab.pipeline.audits.membership.verdict.groups import MIN_GROUP, Group
from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.audits.membership.verdict.rehearsals import Rehearsal
from leaklab.pipeline.reporting.wording import percent
from leaklab.pipeline.stats import intervals
from leaklab.pipeline.stats.bounds import ALPHA
from leaklab.pipeline.stats.metrics import Figures, figure, tpr_figure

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
    def bounds(self) -> dict[str, Figures]:
        """Each attack's TPR. Its lower bound can fail a model, and its upper bound pass it."""
        bounds = {}
        for name in self.scores:
            sides, fpr = self.sides(name), self.policy.fpr
            corrected = tpr_figure("tpr", *sides, fpr, ALPHA / 2 / len(self.scores))
            bounds[name] = tpr_figure("tpr", *sides, fpr) | {"tpr_low": corrected["tpr_low"]}
        return bounds

    @cached_property
    def on_shadows(self) -> dict[str, Figures]:
        """Each attack's TPR, pooled over the shadows."""
        usable, fpr = np.flatnonzero(self.usable), self.policy.fpr
        scored = {name: own.of_records(usable) for name, own in self.rehearsals.items()}
        return {
            name: figure("tpr", own.tpr(fpr), own.interval(fpr)) for name, own in scored.items()
        }

    @cached_property
    def headline(self) -> tuple[str, Figures]:
        """
        The attack that is strongest on the shadows, and its TPR on the target.

        If another is clearly stronger on the target, or no shadow played it, the best on the
        target is taken, with the bound that allows for that choice.
        """
        on_target = max(self.bounds, key=self._strength_on_target)
        if self.on_shadows:
            name = max(self.on_shadows, key=lambda name: self.on_shadows[name]["tpr"])
            if (self.bounds[on_target]["tpr_low"] or 0) <= (self.bounds[name]["tpr"] or 0):
                return name, tpr_figure("tpr", *self.sides(name), self.policy.fpr)
        return on_target, self.bounds[on_target]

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
        unsure = [n for n, own in self.bounds.items() if (own["tpr_high"] or 0) >= limit]
        if unsure and not found and not self.has_few_non_members:
            found.append(
                f"The interval of {', '.join(unsure)} includes the limit of {percent(limit)}. "
                f"More held-out rows would narrow it. {_FIT_LESS}"
            )
        return found

    @cached_property
    def has_few_non_members(self) -> bool:
        return bool((self.usable & ~self.is_member).sum() < self.policy.non_members_needed)

    def risk_tables(self) -> dict[str, list[Figures]]:
        """By grouping, what the headline attack finds in each group, the most exposed first."""
        name, tables = self.headline[0], dict[str, list[Figures]]()
        for group in self.groups:
            members, non_members = self.sides(name, group.rows)
            row: Figures = {"group": group.name, "members": len(members)}
            row |= {"non_members": len(non_members), "shadows_tpr": self._pooled_tpr(name, group)}
            row |= tpr_figure("tpr", members, non_members, self.policy.fpr)
            if group.pooled:
                row |= {"pooled_groups": len(group.pooled), "pooled": group.shareable_pooled}
            tables.setdefault(group.title, []).append(row)
        for rows in tables.values():
            rows.sort(key=lambda row: -(row["shadows_tpr"] or row["tpr"] or 0))
        return tables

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
        return self.bounds[name]["tpr_low"] or 0, intervals.auc(*self.sides(name))[0]

    def _overall_failure(self) -> Iterator[str]:
        policy = self.policy
        if not self.has_few_non_members:
            over = [n for n, own in self.bounds.items() if (own["tpr_low"] or 0) > policy.max_tpr]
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
        crossed = [(own, self._clearest_crossing(own.rows, alpha, True)) for own in self.groups]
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
        name = max(self.on_shadows, key=lambda name: self.on_shadows[name]["tpr"], default=None)
        if name and (tpr := self.on_shadows[name]["tpr"]) > policy.max_tpr:
            found.append(
                f"On models retrained by the same recipe, {name} finds {percent(tpr)} of the "
                f"members, over the limit of {percent(policy.max_tpr)}. {_FIT_LESS}"
            )
        leaks = sorted(filter(None, map(self._group_leak, self.groups)), key=lambda own: -own[0])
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
