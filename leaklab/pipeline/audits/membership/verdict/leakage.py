"""How much the attacks' scores give away, held against the policy. No model is needed here."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leaklab.hashing import stream
from leaklab.models.external.users_code import GIVE_A_FUNCTION
from leaklab.pipeline.audits.membership.verdict.assessment import GroupRisk
from leaklab.pipeline.audits.membership.verdict.crossing import (
    Sides,
    clearest_crossing,
    group_failures,
    ranks_of,
)
from leaklab.pipeline.audits.membership.verdict.groups import Group
from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.audits.membership.verdict.recipe import FIT_LESS, RecipeLeakage
from leaklab.pipeline.audits.membership.verdict.rehearsals import Rehearsal
from leaklab.pipeline.reporting.wording import percent
from leaklab.pipeline.stats import intervals
from leaklab.pipeline.stats.bounds import ALPHA
from leaklab.pipeline.stats.estimate import Estimate
from leaklab.pipeline.stats.metrics import tpr_at_fpr


@dataclass(frozen=True, eq=False)
class Leakage:
    """
    The evidence for a fail, and the doubts that stand in the way of a pass.

    Half of the 5% chance of a false fail is shared among the attacks, and half among the attacks
    and groups. A pass needs every bound to hold at once, so its bounds need no such sharing.

    Where people are declared, each candidate here is a person.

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
    def recipe(self) -> RecipeLeakage:
        """The same attacks on the shadows."""
        return RecipeLeakage(self.policy, self.rehearsals, self.usable, self.groups, self.seed)

    def without(self, attacks: Collection[str]) -> "Leakage":
        """The evidence of the other attacks alone."""
        return replace(
            self,
            scores={name: one for name, one in self.scores.items() if name not in attacks},
            rehearsals={name: one for name, one in self.rehearsals.items() if name not in attacks},
        )

    @cached_property
    def headline(self) -> tuple[str, Estimate | None]:
        """
        The attack that is strongest on the shadows, and its TPR on the target.

        If another is clearly stronger on the target, or no shadow played it, the best on the
        target is taken, with the bound that allows for that choice.
        """
        on_target, name = max(self.scores, key=self._strength_on_target), self.recipe.strongest
        if name is not None:
            tpr = tpr_at_fpr(*self.sides(name), self.policy.fpr)
            if self._strength_on_target(on_target)[0] <= (tpr.value if tpr else 0):
                return name, tpr
        return on_target, self.bounds.get(on_target)

    @cached_property
    def failures(self) -> list[str]:
        """Each way in which the model is over the limit beyond chance."""

        def sides_in(group: Group) -> dict[str, Sides]:
            return {name: self.sides(name, group.rows) for name in self.scores}

        in_groups = group_failures(self.groups, sides_in, self.policy.group_curve, ALPHA / 2)
        return [*self._overall_failure(), *in_groups]

    def doubts(self, trust_shadows: bool, on_recipe: bool = False) -> list[str]:
        """Why the scores do not show that the model is under the limit, and what would help."""
        found = list(self._unscored_groups())
        if trust_shadows:
            found += self.recipe.leaks(self.headline_on(on_recipe)[0])
        limit, bounds = self.policy.max_tpr, self.recipe.estimates if on_recipe else self.bounds
        unsure = [name for name, tpr in bounds.items() if (tpr.high or 1) >= limit]
        if unsure and not found and (on_recipe or not self.has_few_non_members):
            more = "More rows, or a higher shadows.count," if on_recipe else "More held-out rows"
            found.append(
                f"The interval of {', '.join(unsure)} includes the limit of {percent(limit)}. "
                f"{more} would narrow it. {FIT_LESS}"
            )
        return found

    def headline_on(self, on_recipe: bool) -> tuple[str, Estimate | None]:
        """The headline attack, and its TPR on the basis of the verdict."""
        if on_recipe and (name := self.recipe.strongest):
            return name, self.recipe.estimates[name]
        return self.headline

    def beyond_the_shadows(self, attacks: Iterable[str]) -> Iterator[str]:
        """Where the target's members stand out far more than any shadow's do."""
        policy = self.policy
        for name in attacks:
            shadows, scores = self.recipe.scored[name], self.scores[name]
            share = shadows.share_called(scores[self.is_member & self.usable], policy.fpr)
            if share > shadows.highest_tpr(policy.fpr) + policy.max_tpr - policy.fpr:
                yield (
                    f"At the shadows' threshold, {name} finds {percent(share)} of the model's own "
                    "members, far more than in any retrained model. So they are not made as it "
                    f"was. Hold out rows at random, or {GIVE_A_FUNCTION}"
                )
                return

    @cached_property
    def has_few_non_members(self) -> bool:
        """Whether they are too few to judge at the policy's own FPR."""
        return bool((self.usable & ~self.is_member).sum() < self.policy.non_members_needed)

    def risk_tables(self, name: str) -> dict[str, list[GroupRisk]]:
        """By grouping, what this attack finds in each group, the most exposed first."""
        tables = dict[str, list[GroupRisk]]()
        for group in self.groups:
            members, non_members = self.sides(name, group.rows)
            risk = GroupRisk(
                group=group.name,
                members=len(members),
                non_members=len(non_members),
                shadows_tpr=self.recipe.tpr_in(group, name),
                tpr=tpr_at_fpr(members, non_members, self.policy.fpr),
                pooled_groups=len(group.pooled) or None,
                pooled=group.shareable_pooled if group.pooled else None,
            )
            tables.setdefault(group.title, []).append(risk)
        for rows in tables.values():
            rows.sort(key=lambda row: -(row.shadows_tpr or (row.tpr.value if row.tpr else 0)))
        return tables

    @cached_property
    def _ranks(self) -> dict[str, np.ndarray]:
        key = stream(self.seed, "ties").permutation(len(self.is_member))
        return {name: ranks_of(scores, key) for name, scores in self.scores.items()}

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
        else:
            sides = {name: self.sides(name) for name in self.scores}
            if crossed := clearest_crossing(sides, policy.curve, ALPHA / 2):
                yield (
                    f"{crossed[0]} {crossed[1]}. There are too few non-members to judge at an FPR "
                    f"of {percent(policy.fpr)}, but this is beyond the limit's curve."
                )

    def _unscored_groups(self) -> Iterator[str]:
        for group in self.groups:
            usable = self.usable[group.rows][self.is_member[group.rows]]
            if len(usable) and usable.mean() < 0.5:
                yield (
                    f"Only {usable.sum():,} of the {len(usable):,} members in {group} are scored, "
                    "as the others have exact duplicates among the non-members. Split the rows "
                    "before any oversampling, remove repeated ones, and train again."
                )
