"""From the leakage and the self-checks to pass, fail or inconclusive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from leaklab.pipeline.audits.membership.verdict.checks import BlindResult, Check
from leaklab.pipeline.audits.membership.verdict.leakage import Leakage
from leaklab.pipeline.audits.result import Verdict
from leaklab.pipeline.stats import intervals

_AUC_MARGIN = 0.1
_ASK_FOR_THE_RECIPE = (
    "If the split was by time or site, and neither repeated people nor preprocessing explain the "
    "difference, policy.basis=recipe judges retrained models instead."
)


@dataclass(frozen=True)
class Decision:
    """A verdict. `reasons` says why it is not a pass and, if inconclusive, what would settle it."""

    verdict: Verdict
    reasons: Sequence[str]
    on_recipe: bool = False


@dataclass(frozen=True)
class Grounds:
    """
    What bears on a verdict beside the attacks' scores.

    Attributes:
        blind: The figures of a classifier that has no model, if one was fitted.
        limits: What rules out a pass whatever the scores are.
        held_rows: Where the file holds training rows, which fails it whatever the scores are.
        reproduced: That it gives clearly more members than others word for word, if it does.
        own_recipe: Whether the shadows follow the target's recipe.
        shadows_resemble: Whether they also fit their training rows as it does, and so can fail it.
        on_recipe: Whether a pass rests on the shadows, and not on the hold-out.
    """

    checks: Mapping[str, Check]
    blind: BlindResult | None = None
    limits: Sequence[str] = ()
    held_rows: Sequence[str] = ()
    reproduced: Sequence[str] = ()
    own_recipe: bool = True
    shadows_resemble: bool = True
    on_recipe: bool = False


def decide_verdict(leakage: Leakage, grounds: Grounds) -> Decision:
    """The verdict, by the first rule that applies."""
    blind, population = grounds.blind, grounds.checks["same_population"]
    is_confounded = blind is not None and not population.passed
    on_recipe = grounds.on_recipe and not is_confounded
    failures = [*grounds.held_rows, *grounds.reproduced]
    if not (blind and is_confounded) or _is_far_beyond(leakage, blind):
        failures += leakage.failures
    if grounds.shadows_resemble and leakage.recipe.failures and (on_recipe or not failures):
        return Decision("fail", failures + leakage.recipe.failures, on_recipe or is_confounded)
    if failures:
        # A small hold-out that shows the leak by itself is the better witness.
        return Decision("fail", failures, on_recipe and not leakage.failures)
    if is_confounded:
        why = "Members and non-members differ in a way that could explain the result."
        advice = [_ASK_FOR_THE_RECIPE] if grounds.own_recipe else []
        return Decision("inconclusive", [f"{why} {population.found} {population.cure}", *advice])
    failed = [check for check in grounds.checks.values() if check.passed is False]
    reasons = [*grounds.limits, *(f"{c.question} No. {c.found} {c.cure}" for c in failed)]
    reasons += leakage.doubts(grounds.own_recipe, on_recipe)
    unmeasured = [name for name in leakage.scores if name not in leakage.bounds]
    if unmeasured and not (reasons or on_recipe):
        reasons.append(
            f"{', '.join(unmeasured)} scored too few non-members to be judged. Leave it out of "
            "adversary=[…], or hold out more rows."
        )
    return Decision("inconclusive" if reasons else "pass", reasons, on_recipe)


def _is_far_beyond(leakage: Leakage, blind: BlindResult) -> bool:
    """By 0.1 in AUC and, where it can be measured, by the policy's whole allowance in TPR."""
    best_auc = max(intervals.auc(*leakage.sides(name))[0] for name in leakage.scores)
    if best_auc <= (blind.auc.high or 1) + _AUC_MARGIN:
        return False
    if blind.tpr is None or leakage.has_few_non_members:
        return True
    best_tpr = max((tpr.low for tpr in leakage.bounds.values()), default=0)
    return best_tpr - (blind.tpr.high or 1) > leakage.policy.max_tpr - leakage.policy.fpr
