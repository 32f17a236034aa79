"""Gathering the evidence on one target, and reaching its verdict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.calibration import Calibration
from leaklab.attacks.membership.defaults import default_attacks
from leaklab.attacks.membership.view import AttackerView
from leaklab.pipeline.audits.membership.audit_target import AuditTarget
from leaklab.pipeline.audits.membership.verdict import checks, controls
from leaklab.pipeline.audits.membership.verdict.assessment import Assessment, MembersFound
from leaklab.pipeline.audits.membership.verdict.checks import BlindResult, Check
from leaklab.pipeline.audits.membership.verdict.groups import Group
from leaklab.pipeline.audits.membership.verdict.leakage import Leakage
from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.audits.membership.verdict.rehearsals import Rehearsal
from leaklab.pipeline.audits.membership.verdict.resemblance import resemblance
from leaklab.pipeline.audits.membership.verdict.rules import decide_verdict
from leaklab.pipeline.audits.result import Verdict
from leaklab.pipeline.stats.bounds import ALPHA, epsilon_bound
from leaklab.pipeline.stats.estimate import Estimate
from leaklab.pipeline.stats.metrics import precision_at

DELTA = 1e-5
_LEAST_SHADOWS = 8
_CONFOUNDED = (
    "Members and non-members can be told apart without the model, so the attacks' figures "
    "measure that difference too. The share of members found and ε are withheld."
)


@dataclass(frozen=True, eq=False)
class Assessor:
    """
    Rehearses the attacks on the shadows, runs the self-checks, and applies the rules.

    Attributes:
        scores: Of the attacks on single records, NaN where there is none.
        same_inputs: The check of what the shadows received, made before any attack ran.
    """

    policy: Policy
    view: AttackerView
    audited: AuditTarget
    usable: np.ndarray
    groups: Sequence[Group]
    attacks: Mapping[str, MembershipAttack]
    scores: Mapping[str, np.ndarray]
    same_inputs: Check
    is_random_split: bool

    def assess(self) -> tuple[Verdict, Assessment]:
        """The verdict, and what stands behind it."""
        audited, leakage, results = self.audited, self._leakage, self._checks()
        limits = [*audited.limits, *self._missing_attacks()]
        decision = decide_verdict(leakage, self._blind, results, limits, audited.own_recipe)
        # The memorising control takes time, which a sweep spends only where a pass needs it.
        if self._strong and (decision.verdict == "pass" or audited.request is None):
            results["memoriser"] = checks.finds_a_leak(
                controls.memoriser_aucs(self.view, self._strong)
            )
            decision = decide_verdict(leakage, self._blind, results, limits, audited.own_recipe)
        strongest, tpr = leakage.headline
        # With weaker shadows or attacks than a pass needs, the true TPR may be far higher.
        if tpr and (
            limits or not (results["resemblance"].passed and results["same_inputs"].passed)
        ):
            tpr = replace(tpr, high=None)
        alpha = ALPHA / len(self.scores)
        assessment = Assessment(
            policy=self.policy,
            reasons=list(decision.reasons),
            strongest=strongest,
            withheld=None,
            tpr=tpr,
            precision=tpr and self._precision(tpr),
            epsilon_lower_bound=max(
                epsilon_bound(*leakage.sides(name), DELTA, alpha) for name in self.scores
            ),
            delta=DELTA,
            bounds={name: MembersFound(leakage.bounds.get(name)) for name in self.scores},
            risk=leakage.risk_tables(),
            max_group_tpr=self.policy.group_limit,
            shadows={name: MembersFound(pooled) for name, pooled in leakage.on_shadows.items()},
            checks=results,
        )
        if not results["same_population"].passed:
            assessment = assessment.withholding_figures(_CONFOUNDED)
        return decision.verdict, assessment

    @property
    def _is_member(self) -> np.ndarray:
        return self.audited.split.is_member

    @cached_property
    def _strong(self) -> list[MembershipAttack]:
        return [attack for attack in self.attacks.values() if attack.is_strong]

    @cached_property
    def _calibration(self) -> Calibration | None:
        return self.view.calibration() if self._strong else None

    @cached_property
    def _blind(self) -> BlindResult | None:
        if self.is_random_split:
            return None
        return controls.blind_attack(
            self.view.candidates, self._is_member, self.usable, self.policy.fpr
        )

    @cached_property
    def _leakage(self) -> Leakage:
        rehearsals = {}
        if self._calibration and self._calibration.played:
            is_in = self._calibration.is_in[: self._calibration.played]
            for name, attack in self.attacks.items():
                if (scores := attack.rehearse(self.view)) is not None:
                    rehearsals[name] = Rehearsal(scores, is_in)
        return Leakage(
            policy=self.policy,
            scores=self.scores,
            is_member=self._is_member,
            usable=self.usable,
            groups=self.groups,
            rehearsals=rehearsals,
            seed=self.view.shadows.seed,
        )

    def _checks(self) -> dict[str, Check]:
        """Stand-in shadows are known to be unlike the target, so they are not compared with it."""
        shadows = self._calibration if self.audited.own_recipe else None
        answers = None if shadows is None else shadows.signals.margin[:, shadows.candidates]
        members = int((self.usable & self._is_member).sum())
        return {
            "resemblance": resemblance(self.view.signals, self._is_member, shadows),
            "same_inputs": self.same_inputs,
            "memoriser": checks.finds_a_leak(()),
            "same_population": checks.same_population(self._blind, self.policy),
            "duplicates": checks.few_duplicates(self.usable),
            "ties": checks.fine_answers(self.view.signals.margin, answers),
            "records": checks.enough_records(
                members, int(self.usable.sum()) - members, self.policy
            ),
        }

    def _missing_attacks(self) -> Iterator[str]:
        """Why the attacks that ran are too weak to rest a pass on."""
        if not self.audited.own_recipe:
            return
        view, needed = self.view, max(_LEAST_SHADOWS, 2 * self.view.shadows.block)
        wanted = default_attacks(view.target.offers)
        missing = [name for name, attack in wanted.items() if attack not in self.attacks.values()]
        if self._calibration and len(self._calibration.is_in) < needed:
            yield (
                f"A pass needs {needed:,} shadows at this share of members. Unset shadows.count, "
                "or hold out a larger share of the rows."
            )
        elif missing:
            yield (
                f"A pass needs every default attack, and {', '.join(missing)} did not run with "
                f"default settings. Unset adversary, or list {', '.join(wanted)} in it."
            )
        if not view.shadows.settings.defended:
            yield "The shadows lack the target's defenses. Set shadows.defended=true."

    def _precision(self, tpr: Estimate) -> Estimate:
        def at(rate: float) -> float:
            return float(precision_at(self.policy.member_share, rate, self.policy.fpr))

        return Estimate(at(tpr.value), at(tpr.low), None if tpr.high is None else at(tpr.high))
