"""From the leakage and the self-checks to pass, fail or inconclusive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from leaklab.pipeline.audits.membership.verdict.checks import BlindResult, Check
from leaklab.pipeline.audits.membership.verdict.leakage import Leakage
from leaklab.pipeline.audits.result import Verdict
from leaklab.pipeline.stats import intervals

_AUC_MARGIN = 0.1


@dataclass(frozen=True)
class Decision:
    """A verdict. `reasons` says why it is not a pass and, if inconclusive, what would settle it."""

    verdict: Verdict
    reasons: Sequence[str]


def decide_verdict(
    leakage: Leakage,
    blind: BlindResult | None,
    checks: Mapping[str, Check],
    limits: Sequence[str],
    own_recipe: bool = True,
) -> Decision:
    """
    The verdict, by the first rule that applies.

    Args:
        blind: The figures of a classifier that has no model, if one was fitted.
        limits: What rules out a pass whatever the scores are.
        own_recipe: Whether the shadows follow the target's recipe, and so can speak for it.
    """
    population = checks["same_population"]
    if blind and not population.passed and not _is_far_beyond(leakage, blind):
        why = "Members and non-members differ in a way that could explain the result."
        return Decision("inconclusive", [f"{why} {population.found} {population.cure}"])
    if leakage.failures:
        return Decision("fail", leakage.failures)
    failed = [check for check in checks.values() if check.passed is False]
    reasons = [*limits, *(f"{check.question} No. {check.found} {check.cure}" for check in failed)]
    reasons += leakage.doubts(trust_shadows=own_recipe)
    unmeasured = [name for name in leakage.scores if name not in leakage.bounds]
    if unmeasured and not reasons:
        reasons.append(
            f"{', '.join(unmeasured)} scored too few non-members to be judged. Leave it out of "
            "adversary=[…], or hold out more rows."
        )
    return Decision("inconclusive" if reasons else "pass", reasons)


def _is_far_beyond(leakage: Leakage, blind: BlindResult) -> bool:
    """By 0.1 in AUC and, where it can be measured, by the policy's whole allowance in TPR."""
    best_auc = max(intervals.auc(*leakage.sides(name))[0] for name in leakage.scores)
    if best_auc <= (blind.auc.high or 1) + _AUC_MARGIN:
        return False
    if blind.tpr is None or leakage.has_few_non_members:
        return True
    best_tpr = max((tpr.low for tpr in leakage.bounds.values()), default=0)
    return best_tpr - (blind.tpr.high or 1) > leakage.policy.max_tpr - leakage.policy.fpr
