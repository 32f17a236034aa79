"""What the attacks' scores mean for the model's owner."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.defaults import default_attacks
from leaklab.attacks.membership.shadows import Calibration
from leaklab.attacks.membership.view import AttackerView
from leaklab.pipeline.audits.membership.audit_target import AuditTarget
from leaklab.pipeline.audits.membership.verdict import checks, controls
from leaklab.pipeline.audits.membership.verdict.checks import Check
from leaklab.pipeline.audits.membership.verdict.groups import Group
from leaklab.pipeline.audits.membership.verdict.leakage import Leakage
from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.audits.membership.verdict.rehearsals import Rehearsal
from leaklab.pipeline.audits.membership.verdict.resemblance import resemblance
from leaklab.pipeline.audits.membership.verdict.rules import decide_verdict
from leaklab.pipeline.stats.bounds import ALPHA, epsilon_bound
from leaklab.pipeline.stats.metrics import Figures, figure

DELTA = 1e-5
_LEAST_SHADOWS = 8
_CONFOUNDED = (
    "Members and non-members can be told apart without the model, so the attacks' figures "
    "measure that difference too. The share of members found and ε are withheld."
)


@dataclass(frozen=True, eq=False)
class Assessment:
    """
    The verdict on one target, with the figures and self-checks behind it.

    Attributes:
        scores: Of the attacks on single records, NaN where there is none.
        same_inputs: The check of what the shadows received, made before any attack ran.
        stated: Whether the split is not a random one of the pipeline's.
    """

    policy: Policy
    view: AttackerView
    subject: AuditTarget
    usable: np.ndarray
    groups: Sequence[Group]
    attacks: Mapping[str, MembershipAttack]
    scores: Mapping[str, np.ndarray]
    same_inputs: Check
    stated: bool

    def figures(self) -> Figures:
        """The verdict, and the `assessment` of `result.json`."""
        subject, blind, found = self.subject, self._blind, self._checks()
        limits = [*subject.limits, *self._missing_attacks()]
        decision = decide_verdict(self._leakage, blind, found, limits, subject.own_recipe)
        # The memorising control costs a second, which a sweep spends only where a pass needs it.
        if self._strong and (decision.verdict == "pass" or subject.request is None):
            found["memoriser"] = checks.finds_a_leak(
                controls.memoriser_auc(self.view, self._strong)
            )
            decision = decide_verdict(self._leakage, blind, found, limits, subject.own_recipe)
        agree = all(found[name].passed for name in ("resemblance", "same_inputs"))
        measured = self._measured(has_upper_limit=agree and not limits)
        is_confounded = not found["same_population"].passed
        return {
            "verdict": decision.verdict,
            "assessment": {
                "reasons": list(decision.reasons),
                "strongest": self._leakage.headline[0],
                "withheld": _CONFOUNDED if is_confounded else None,
                **(_withheld(measured) if is_confounded else measured),
                "delta": DELTA,
                "max_group_tpr": self.policy.group_limit,
                "shadows": self._leakage.on_shadows,
                "checks": {name: asdict(check) for name, check in found.items()},
            },
        }

    @property
    def _is_member(self) -> np.ndarray:
        return self.subject.split.is_member

    @cached_property
    def _strong(self) -> list[MembershipAttack]:
        return [attack for attack in self.attacks.values() if attack.is_strong]

    @cached_property
    def _calibration(self) -> Calibration | None:
        return self.view.calibration() if self._strong else None

    @cached_property
    def _blind(self) -> Figures | None:
        if not self.stated:
            return None
        return controls.blind_figures(self.view, self._is_member, self.usable, self.policy.fpr)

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
            seed=self.view.seed,
        )

    def _checks(self) -> dict[str, Check]:
        """Stand-in shadows are known to be unlike the target, so they are not compared with it."""
        shadows = self._calibration if self.subject.own_recipe else None
        answers = None if shadows is None else shadows.signals.margin[:, shadows.candidates]
        members = int((self.usable & self._is_member).sum())
        return {
            "resemblance": resemblance(self.view.signals, self._is_member, shadows),
            "same_inputs": self.same_inputs,
            "memoriser": checks.finds_a_leak(None),
            "same_population": checks.same_population(self._blind, self.policy),
            "duplicates": checks.few_duplicates(self.usable),
            "ties": checks.fine_answers(self.view.signals.margin, answers),
            "records": checks.enough_records(
                members, int(self.usable.sum()) - members, self.policy
            ),
        }

    def _missing_attacks(self) -> Iterator[str]:
        """Why the attacks that ran are too weak to rest a pass on."""
        if not self.subject.own_recipe:
            return
        view, needed = self.view, max(_LEAST_SHADOWS, 2 * self.view.block)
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
        if not view.shadows.defended:
            yield "The shadows lack the target's defenses. Set shadows.defended=true."

    def _measured(self, has_upper_limit: bool) -> Figures:
        """With weaker shadows or attacks than a pass needs, the true TPR may be far higher."""
        leakage = self._leakage
        tpr = leakage.headline[1] | ({} if has_upper_limit else {"tpr_high": None})
        alpha = ALPHA / len(self.scores)
        return {
            **tpr,
            **{key.replace("tpr", "precision"): self._precision(tpr[key]) for key in tpr},
            "epsilon_lower_bound": max(
                epsilon_bound(*leakage.sides(name), DELTA, alpha) for name in self.scores
            ),
            "bounds": leakage.bounds,
            "risk": leakage.risk_tables(),
        }

    def _precision(self, tpr: float | None) -> float | None:
        share, fpr = self.policy.member_share, self.policy.fpr
        return None if tpr is None else share * tpr / (share * tpr + (1 - share) * fpr)


def _withheld(measured: Figures) -> Figures:
    """The same keys, with null for every figure of the target's."""
    no_tpr = figure("tpr", None, None)
    return dict.fromkeys(measured) | {
        "bounds": dict.fromkeys(measured["bounds"], no_tpr),
        "risk": {title: [row | no_tpr for row in rows] for title, rows in measured["risk"].items()},
    }
