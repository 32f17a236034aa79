"""From confidence bounds and self-checks to pass, fail or inconclusive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from leaklab.pipeline.bounds import ALPHA
from leaklab.pipeline.membership.checks import Check
from leaklab.pipeline.metrics import Figures, tpr_figure
from leaklab.settings import Settings

Verdict = Literal["pass", "fail", "inconclusive"]

_AUC_MARGIN = 0.1


class Policy(Settings):
    """
    No attack may find more than `max_tpr` of the members at a false-positive rate of `fpr`.

    `member_share` is the share of members among the people whom an attacker would try.
    """

    max_tpr: float = Field(0.05, gt=0, lt=1)
    fpr: float = Field(0.01, ge=1e-6, lt=1)
    member_share: float = Field(0.01, gt=0, lt=1)

    @model_validator(mode="after")
    def _attainable(self) -> Self:
        if self.max_tpr <= self.fpr:
            raise ValueError(
                f"guessing already finds {self.fpr} of the members, so max_tpr must be above "
                "fpr. Both are fractions: 5% is 0.05."
            )
        return self

    def bounds(self, sides: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> dict[str, Figures]:
        """Each attack's TPR. The bounds widen with their number, as the best is picked later."""
        tail = ALPHA / max(2, len(sides))
        return {name: tpr_figure("tpr", *pair, self.fpr, tail) for name, pair in sides.items()}


@dataclass(frozen=True)
class Ruling:
    """`reasons` says why it is not a pass and, if inconclusive, what would settle it."""

    verdict: Verdict
    reasons: Sequence[str]


def rule(
    policy: Policy,
    bounds: Mapping[str, Figures],
    best_auc_low: float,
    blind: Figures | None,
    checks: Mapping[str, Check],
    limits: Sequence[str],
) -> Ruling:
    measured = {name: own for name, own in bounds.items() if own["tpr"] is not None}
    over = [name for name, own in measured.items() if own["tpr_low"] > policy.max_tpr]
    population = checks["same_population"]
    if blind and not population.passed:
        best_low = max((own["tpr_low"] for own in measured.values()), default=0)
        beyond = best_low - (blind["tpr_high"] or 1) > policy.max_tpr - policy.fpr
        if not (beyond and best_auc_low > blind["auc_high"] + _AUC_MARGIN):
            why = "Members and non-members differ in a way that could explain the result."
            return Ruling("inconclusive", [f"{why} {population.found} {population.cure}"])
    if over:
        limit = f"{100 * policy.max_tpr:g}%"
        return Ruling(
            "fail", [f"The lower bound of {', '.join(over)} is over the limit of {limit}."]
        )
    reasons = list(limits)
    reasons += [
        f"{c.question} No. {c.found} {c.cure}" for c in checks.values() if c.passed is False
    ]
    if unsure := [name for name, own in measured.items() if own["tpr_high"] >= policy.max_tpr]:
        reasons.append(
            f"The interval of {', '.join(unsure)} includes the limit. More non-members narrow it."
        )
    if not reasons and (len(measured) < len(bounds) or not all(c.passed for c in checks.values())):
        reasons.append("An attack or a self-check could not be measured. Audit more records.")
    return Ruling("inconclusive" if reasons else "pass", reasons)
