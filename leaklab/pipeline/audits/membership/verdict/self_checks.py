"""Running the self-checks of one audit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.calibration import Calibration
from leaklab.attacks.membership.view import AttackerView
from leaklab.pipeline.audits.membership.audit_target import AuditTarget
from leaklab.pipeline.audits.membership.basis import Basis
from leaklab.pipeline.audits.membership.verdict import checks, controls
from leaklab.pipeline.audits.membership.verdict.checks import BlindResult, Check
from leaklab.pipeline.audits.membership.verdict.leakage import Leakage
from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.audits.membership.verdict.resemblance import (
    Anatomy,
    fit_on_members,
    resemblance,
    same_effect,
    same_inputs,
)
from leaklab.pipeline.audits.membership.verdict.twins import share_with_near_twins


@dataclass(frozen=True, eq=False)
class SelfChecks:
    """
    The checks, each made once.

    Attributes:
        usable: Marks the rows that have no duplicate across the split.
        strong: The attacks that calibrate on the shadows.
        anatomies: What each shadow's steps received.
    """

    policy: Policy
    basis: Basis
    view: AttackerView
    audited: AuditTarget
    usable: np.ndarray
    strong: Sequence[MembershipAttack]
    anatomies: Sequence[Anatomy]
    is_random_split: bool

    def quick(self, leakage: Leakage, on_recipe: bool) -> dict[str, Check]:
        """All the checks, with the slow ones as not run."""
        shadows, scored = self._own_shadows, leakage.is_member[leakage.usable]
        answers = None if shadows is None else shadows.signals.margin[:, shadows.candidates]
        if on_recipe:
            scores = leakage.recipe.non_member_scores
            records = checks.enough_for_the_recipe(len(scored), scores, self.policy)
        else:
            records = checks.enough_records(int(scored.sum()), int((~scored).sum()), self.policy)
        return {
            "resemblance": self._resemblance,
            "same_inputs": self._same_inputs,
            "memoriser": checks.finds_a_leak(()),
            "same_population": self._same_population,
            "duplicates": checks.few_duplicates(self.usable),
            "near_twins": checks.no_near_twins(None, self.view.pool.people.are_declared),
            "ties": checks.fine_answers(self.view.signals.margin, answers),
            "records": records,
        }

    @cached_property
    def slow(self) -> dict[str, Check]:
        """The checks that take a control experiment."""
        found = {}
        if self.strong:
            aucs = controls.memoriser_aucs(self.view, self.strong)
            found["memoriser"] = checks.finds_a_leak(aucs)
        if not self.view.pool.people.are_declared:
            found["near_twins"] = checks.no_near_twins(share_with_near_twins(self.view.candidates))
        return found

    @cached_property
    def blind(self) -> BlindResult | None:
        """A classifier with no model, unless the sides are alike by design."""
        if self.is_random_split or not self.basis.has_hold_out:
            return None
        candidates, is_member = self.view.candidates, self.audited.split.is_member
        return controls.blind_attack(candidates, is_member, self.usable, self.policy.fpr)

    @cached_property
    def calibration(self) -> Calibration | None:
        """The calibrating shadows, if they were trained."""
        return self.view.calibration() if self.strong or not self.basis.has_hold_out else None

    @property
    def are_alike(self) -> bool:
        """Whether the shadows are seen to be like the target."""
        return bool(self._resemblance.passed and self._same_inputs.passed)

    @property
    def can_speak_for_the_target(self) -> bool:
        """Whether they are like it on the members, which is all that a fail of the recipe needs."""
        if self._same_population.passed is False:
            return bool(self._fit and self._fit.passed and self._same_inputs.passed)
        return self.are_alike

    @property
    def _own_shadows(self) -> Calibration | None:
        """Stand-ins are known to be unlike the target, so they are not compared with it."""
        return self.calibration if self.audited.own_recipe else None

    @property
    def _size_ratio(self) -> float:
        shadows, pool = self.view.shadows, self.view.pool
        return (shadows.member_count + pool.background_count) / (
            pool.member_count + pool.background_count
        )

    @cached_property
    def _fit(self) -> Check | None:
        shadows, is_member = self._own_shadows, self.audited.split.is_member
        if shadows is None:
            return None
        return fit_on_members(self.view.signals, is_member, shadows, self._size_ratio)

    @cached_property
    def _resemblance(self) -> Check:
        if self.basis.kind == "recipe" and self._fit:
            return self._fit
        signals, is_member, shadows = (
            self.view.signals,
            self.audited.split.is_member,
            self._own_shadows,
        )
        check = resemblance(signals, is_member, shadows)
        if check.passed and shadows and self.audited.recipe.is_costly:
            return same_effect(signals, is_member, shadows) or check
        return check

    @cached_property
    def _same_inputs(self) -> Check:
        return same_inputs(self.audited.anatomy, self.anatomies, self._size_ratio)

    @cached_property
    def _same_population(self) -> Check:
        if self.basis.has_hold_out:
            return checks.same_population(self.blind, self.policy)
        return checks.no_hold_out(self.policy)
