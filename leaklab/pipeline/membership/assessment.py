"""What the attacks' scores mean for the model's owner."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.view import AttackerView
from leaklab.pipeline.bounds import ALPHA, epsilon_bound
from leaklab.pipeline.membership import checks
from leaklab.pipeline.membership.risk import risk_by_group
from leaklab.pipeline.membership.verdict import Policy, rule
from leaklab.pipeline.metrics import Figures, figure

DELTA = 1e-5
_LEAST_SHADOWS = 8


@dataclass(frozen=True, eq=False)
class Assessment:
    """
    Attributes:
        scores: Of the attacks on single records, NaN where there is none.
        stated: Whether the split is not a random one of the pipeline's.
        thorough: Run every check, even those on which the verdict does not depend.
    """

    policy: Policy
    view: AttackerView
    is_member: np.ndarray
    usable: np.ndarray
    attacks: Mapping[str, MembershipAttack]
    scores: Mapping[str, np.ndarray]
    limits: Sequence[str]
    stated: bool
    thorough: bool

    def figures(self, judged: Mapping[str, Figures], groupings: Mapping[str, pd.Series]) -> Figures:
        policy, view = self.policy, self.view
        sides = {
            name: (
                np.sort(s[self.is_member & ~np.isnan(s)]),
                np.sort(s[~self.is_member & ~np.isnan(s)]),
            )
            for name, s in self.scores.items()
        }
        bounds = policy.bounds(sides)
        strong = {name: attack for name, attack in self.attacks.items() if attack.is_strong}
        blind = (
            checks.blind_figures(view, self.is_member, self.usable, policy.fpr)
            if self.stated
            else None
        )
        counts = (int((self.usable & (self.is_member == side)).sum()) for side in (True, False))
        tied = max((_tied_share(*sides[name], policy.fpr) for name in strong), default=0)
        found = {
            "resemblance": checks.resemblance(view, self.is_member, ran=bool(strong)),
            "memoriser": checks.finds_a_leak(1.0),
            "same_population": checks.same_population(blind, policy.fpr, policy.max_tpr),
            "duplicates": checks.few_duplicates(self.usable),
            "ties": checks.few_ties(tied, policy.max_tpr),
            "records": checks.enough_records(*counts, policy.fpr),  # type: ignore[call-arg]
        }
        limits = [*self.limits, *self._weak_attack(strong)]
        best_auc = max(judged[name]["auc_low"] for name in sides)
        # The control model is fitted only if it is asked for, or if a pass hangs on it.
        hopeful = rule(policy, bounds, best_auc, blind, found, limits).verdict == "pass"
        run = strong and (self.thorough or hopeful)
        found["memoriser"] = checks.finds_a_leak(
            checks.memoriser_auc(view, strong) if run else None
        )
        ruling = rule(policy, bounds, best_auc, blind, found, limits)

        best = max(bounds, key=lambda n: (bounds[n]["tpr_low"] or 0, judged[n]["auc_low"]))
        epsilon = max(epsilon_bound(*pair, DELTA, ALPHA / len(sides)) for pair in sides.values())
        return {
            "verdict": ruling.verdict,
            "assessment": {
                "reasons": list(ruling.reasons),
                "strongest": best,
                **bounds[best],
                **self._precision(bounds[best]),
                "epsilon_lower_bound": epsilon,
                "delta": DELTA,
                "bounds": bounds,
                "checks": {name: asdict(check) for name, check in found.items()},
                "risk": risk_by_group(groupings, self.scores[best], self.is_member, policy.fpr),
            },
        }

    def _weak_attack(self, strong: Mapping[str, MembershipAttack]) -> list[str]:
        if not strong:
            return ["No strong attack was run. Add lira or rmia, in their online mode."]
        if len(self.view.calibration().is_in) < _LEAST_SHADOWS:
            return [f"Too few shadows make the attacks weak. Use at least {_LEAST_SHADOWS}."]
        if not self.view.shadows.defended:
            return ["The shadows lack the target's defenses. Set shadows.defended=true."]
        return []

    def _precision(self, bound: Figures) -> Figures:
        if bound["tpr"] is None:
            return figure("precision", None, None)
        share, fpr = self.policy.member_share, self.policy.fpr
        value, low, high = (
            share * bound[key] / (share * bound[key] + (1 - share) * fpr)
            for key in ("tpr", "tpr_low", "tpr_high")
        )
        return figure("precision", value, (low, high))


def _tied_share(members: np.ndarray, non_members: np.ndarray, fpr: float) -> float:
    return float((members == non_members[-1 - int(fpr * len(non_members))]).mean())
