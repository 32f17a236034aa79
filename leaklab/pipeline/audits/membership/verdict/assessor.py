"""Reaching the verdict on one target, and saying what it covers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.defaults import default_attacks
from leaklab.attacks.membership.files.attack import FileAttack
from leaklab.pipeline.audits.membership.evidence import Evidence
from leaklab.pipeline.audits.membership.extraction import Extraction
from leaklab.pipeline.audits.membership.release import Release
from leaklab.pipeline.audits.membership.verdict.assessment import (
    Assessment,
    MembersFound,
    OtherRelease,
)
from leaklab.pipeline.audits.membership.verdict.file_evidence import FileEvidence
from leaklab.pipeline.audits.membership.verdict.leakage import Leakage
from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.audits.membership.verdict.rules import Decision, Grounds, decide_verdict
from leaklab.pipeline.audits.membership.verdict.self_checks import SelfChecks
from leaklab.pipeline.audits.result import Verdict
from leaklab.pipeline.stats.bounds import ALPHA, epsilon_bound
from leaklab.pipeline.stats.estimate import Estimate
from leaklab.pipeline.stats.metrics import precision_at

DELTA = 1e-5
_LEAST_SHADOWS = 8
_LISTED = 3
_CONFOUNDED = (
    "Members and non-members can be told apart without the model, so the attacks' figures "
    "measure that difference too. The share of members found and ε are withheld."
)
_WOULD = {"pass": "pass", "fail": "fail", "inconclusive": "be inconclusive"}


@dataclass(frozen=True, eq=False)
class Assessor:
    """
    Applies the rules to the attacks' scores and the self-checks.

    Attributes:
        attacks: Those that score single records or people. `evidence` has their scores.
    """

    policy: Policy
    release: Release
    attacks: Mapping[str, MembershipAttack]
    evidence: Evidence
    checks: SelfChecks
    extraction: Extraction | None = None

    def assess(self) -> tuple[Verdict, Assessment]:
        """The verdict, and what stands behind it."""
        leakage, is_file = self._leakage, self.release.kind == "file"
        decision, grounds = self._decide(leakage, is_file)
        on_recipe = decision.on_recipe or not self.checks.basis.has_hold_out
        strongest, tpr = leakage.headline_on(on_recipe)
        # With weaker shadows or attacks than a pass needs, the true TPR may be far higher.
        if tpr and (grounds.limits or not self.checks.are_alike):
            tpr = replace(tpr, high=None)
        bounds = leakage.recipe.estimates if on_recipe else leakage.bounds
        assessment = Assessment(
            policy=self.policy,
            reasons=[
                *decision.reasons,
                *(self._held_values() if decision.verdict == "fail" else ()),
            ],
            basis="recipe" if on_recipe else "model",
            basis_in_words=self._basis_in_words(on_recipe),
            release=self.release.kind,
            other_release=self._on_answers() if is_file else self._as_a_file(decision, grounds),
            unit="person" if self.evidence.evaluator.people.are_declared else "record",
            stored=self._file.held,
            unexamined=self._file.unexamined,
            strongest=strongest,
            withheld=None,
            tpr=tpr,
            precision=tpr and self._precision(tpr),
            epsilon_lower_bound=self._epsilon_bound(),
            delta=DELTA,
            bounds={name: MembersFound(bounds.get(name)) for name in self.attacks},
            risk=leakage.risk_tables(strongest),
            max_group_tpr=self.policy.group_limit,
            shadows={name: MembersFound(tpr) for name, tpr in leakage.recipe.estimates.items()},
            checks=grounds.checks,
        )
        if grounds.checks["same_population"].passed is False:
            assessment = assessment.withholding_figures(_CONFOUNDED)
        return decision.verdict, assessment

    @cached_property
    def _leakage(self) -> Leakage:
        return self.evidence.leakage(self.policy, self.attacks)

    @cached_property
    def _file_attacks(self) -> dict[str, FileAttack]:
        return {name: one for name, one in self.attacks.items() if isinstance(one, FileAttack)}

    @cached_property
    def _file(self) -> FileEvidence:
        return _file_evidence(self._file_attacks, self.evidence)

    def _decide(self, leakage: Leakage, is_file: bool) -> tuple[Decision, Grounds]:
        checks, audited = self.checks, self.checks.audited
        on_recipe = checks.basis.kind == "recipe" and bool(leakage.rehearsals)
        limits = [*audited.limits, *self._missing_attacks(is_file)]
        if is_file:
            limits += self._file.limits
        if on_recipe:
            limits += self._doubts_of_the_recipe(leakage)
        grounds = Grounds(
            checks=checks.quick(leakage, on_recipe),
            blind=checks.blind,
            limits=limits,
            held_rows=self._file.held_rows[:_LISTED] if is_file else (),
            reproduced=self.extraction.failures if self.extraction else (),
            own_recipe=audited.own_recipe,
            shadows_resemble=checks.can_speak_for_the_target,
            on_recipe=on_recipe,
        )
        # The controls take time, which a sweep spends only where a pass needs them.
        if audited.request is None or decide_verdict(leakage, grounds).verdict == "pass":
            grounds = replace(grounds, checks={**grounds.checks, **checks.slow})
        return decide_verdict(leakage, grounds), grounds

    def _missing_attacks(self, is_file: bool) -> Iterator[str]:
        """Why the attacks that ran are too weak to rest a pass on."""
        if not self.checks.audited.own_recipe:
            return
        view = self.evidence.view
        needed = max(min(_LEAST_SHADOWS, view.shadows.usual_count), 2 * view.shadows.block)
        wanted = default_attacks(view.target.offers) | dict(
            self.release.file_attacks if is_file else {}
        )
        missing = [name for name, attack in wanted.items() if attack not in self.attacks.values()]
        if self.checks.calibration and view.shadows.count < needed:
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

    def _doubts_of_the_recipe(self, leakage: Leakage) -> Iterator[str]:
        """With little or no hold-out, the target's file and scores must be like the shadows'."""
        attacks = {name: self.attacks[name] for name in leakage.scores}
        for name in attacks.keys() & self._file_attacks.keys() - leakage.rehearsals.keys():
            yield (
                f"{name} cannot read the retrained models. Have the training function return a "
                "model of the same kind as the audited one."
            )
        by_row = not self.evidence.evaluator.people.are_declared
        yield from leakage.beyond_the_shadows(
            name
            for name, attack in attacks.items()
            if name in leakage.rehearsals
            and (attack.scores_people or (attack.is_strong and by_row))
        )

    def _held_values(self) -> list[str]:
        """Rare values are judged by the attack's rate. These sentences say where they are."""
        limit = self.policy.max_tpr * self.evidence.view.pool.member_count
        many = [one for one in self._file.held if one.kind != "rows" and one.members > limit]
        return [str(one) for one in many[:_LISTED]]

    def _on_answers(self) -> OtherRelease:
        """The verdict without the attacks on the file."""
        leakage = self._leakage.without(self._file_attacks)
        if not leakage.scores:
            return OtherRelease("answers", None, "No attack on its answers ran.")
        verdict = self._decide(leakage, is_file=False)[0].verdict
        summary = f"With policy.release=answers, it would {_WOULD[verdict]}."
        return OtherRelease("answers", verdict, summary)

    def _as_a_file(self, decision: Decision, grounds: Grounds) -> OtherRelease:
        """What the file attacks find on the target alone. A pass would need the shadows' too."""
        attacks = self.release.file_attacks
        if decision.verdict == "fail":
            return OtherRelease("file", "fail", "Its file would fail too.")
        if not attacks:
            return OtherRelease("file", None, "Its file was not examined, and may give more away.")
        with_file = replace(self.evidence.view, target=self.checks.audited.target)
        evidence = Evidence(with_file, self.evidence.evaluator, self.evidence.groups)
        evidence.attack(attacks)
        file, leakage = _file_evidence(attacks, evidence), evidence.leakage(self.policy, attacks)
        only_the_file = replace(grounds, held_rows=file.held_rows, shadows_resemble=False)
        if decide_verdict(leakage, only_the_file).verdict == "fail":
            where = f" {file.held[0]}" if file.held else ""
            return OtherRelease(
                "file", "fail", f"Its file would fail, so keep that private.{where}"
            )
        if file.limits:
            return OtherRelease("file", "inconclusive", "Its file would get no pass.")
        summary = "A first look at its file does not fail it; policy.release=file judges that."
        return OtherRelease("file", None, summary)

    def _basis_in_words(self, on_recipe: bool) -> str:
        if not on_recipe:
            return "The verdict rests on this very model, and on the rows that were held out."
        view = self.evidence.view
        shadows, pool, always = view.shadows, view.pool, view.pool.background_count
        reason = self.checks.basis.reason or "The held-out rows differ from the members."
        return (
            f"{reason} So the verdict rests on {shadows.played} models that were retrained by the "
            f"same recipe, each on {shadows.member_count + always:,} {pool.people.plural}, "
            f"where this one had {pool.member_count + always:,}."
        )

    def _epsilon_bound(self) -> float | None:
        if not self.checks.basis.has_hold_out:
            return None
        alpha = ALPHA / len(self.attacks)
        return max(epsilon_bound(*self._leakage.sides(name), DELTA, alpha) for name in self.attacks)

    def _precision(self, tpr: Estimate) -> Estimate:
        def at(rate: float) -> float:
            return float(precision_at(self.policy.member_share, rate, self.policy.fpr))

        return Estimate(at(tpr.value), at(tpr.low), None if tpr.high is None else at(tpr.high))


def _file_evidence(attacks: Mapping[str, FileAttack], evidence: Evidence) -> FileEvidence:
    return FileEvidence.of(attacks.values(), evidence.view, evidence.evaluator.is_member)
