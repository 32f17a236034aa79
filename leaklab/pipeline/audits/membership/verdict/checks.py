"""The audit's checks of itself. Each tolerance is on the size of an effect."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.stats.estimate import Estimate

_BLIND_AUC = 0.55
_MEMORISER_AUC = 0.7
_DUPLICATES = 0.25
_MEMBERS = 100
_COARSER = 10
_LOOSER_FPRS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1)


@dataclass(frozen=True)
class Check:
    """One self-check. `passed` is None where it was not run, and `cure` is for when it fails."""

    question: str
    passed: bool | None
    found: str
    tolerance: str
    cure: str


@dataclass(frozen=True)
class BlindResult:
    """How well a classifier with no model tells the members."""

    auc: Estimate
    tpr: Estimate | None


def same_population(blind: BlindResult | None, policy: Policy) -> Check:
    """Whether members and non-members come from one population. `blind` is None if by design."""
    fpr, tail = policy.fpr, (policy.fpr + policy.max_tpr) / 2
    passed, found = True, "The split was drawn at random."
    if blind:
        overall = blind.auc.value >= _BLIND_AUC and blind.auc.low > 0.5
        at_the_top = blind.tpr is not None and blind.tpr.value >= tail and blind.tpr.low > fpr
        passed = not (overall or at_the_top)
        found = f"A blind classifier reaches an AUC of {blind.auc.value:.3f}"
        found += "." if blind.tpr is None else f" and a TPR of {blind.tpr.value:.3f}."
    return Check(
        "Are members and non-members alike, without the model?",
        passed,
        found,
        f"AUC {_BLIND_AUC} and TPR {tail:g}, unless chance explains it",
        "A split by time, site or person, or resampling of one side, does this. Hold out rows at "
        "random from the same source, train on the rest, and audit that model.",
    )


def finds_a_leak(aucs: Iterable[float]) -> Check:
    """Whether an attack works on these rows, given each one's AUC on a model that memorises."""
    auc = None
    for next_auc in aucs:
        auc = max(auc or 0, next_auc)
        if auc >= _MEMORISER_AUC:
            break  # The other attacks need not run.
    found = "Not run, as no pass rests on it."
    if auc is not None:
        found = f"They reach an AUC of {auc:.3f} on it."
    return Check(
        "Do the attacks find the leak in a model that memorises these rows?",
        None if auc is None else auc >= _MEMORISER_AUC,
        found,
        f"AUC at least {_MEMORISER_AUC}",
        "The rows are too much alike for any attack to tell them apart. Give the table all the "
        "columns that the model reads, and remove repeated rows before training.",
    )


def few_duplicates(usable: np.ndarray) -> Check:
    """Whether most candidates have no duplicate across the split."""
    share = 1 - usable.mean()
    return Check(
        "Are few rows duplicated across the split?",
        bool(share <= _DUPLICATES),
        f"{(~usable).sum():,} rows ({share:.1%}) have a duplicate on the other side."
        + (" They are not scored." if share else ""),
        f"{_DUPLICATES:.0%}",
        "Remove repeated rows before splitting, and train again.",
    )


def fine_answers(target: np.ndarray, shadows: np.ndarray | None) -> Check:
    """
    Whether the target's answers take about as many values as the shadows' do.

    A shallow tree ties by nature, and so do its shadows. Answers that were rounded later do not.
    """
    different = len(np.unique(target))
    passed, found = None, "Not run, as no shadows follow the model's own recipe."
    if shadows is not None:
        fewest = min(len(np.unique(shadow)) for shadow in shadows[:16])
        passed = _COARSER * different >= fewest
        found = f"It gives {different:,} different answers, and each shadow {fewest:,} or more."
    return Check(
        "Are the model's answers as fine as the shadows'?",
        passed,
        found,
        f"a factor of {_COARSER}",
        "Audit the model without any rounding that was added after it was fitted.",
    )


def enough_records(members: int, non_members: int, policy: Policy) -> Check:
    """Whether there are members and non-members enough to judge at the policy's FPR."""
    needed = policy.non_members_needed
    cure = f"Hold out at least {needed:,} rows at random, and train on at least {_MEMBERS}."
    looser = [fpr for fpr in _LOOSER_FPRS if fpr > policy.fpr and non_members * fpr >= 10]
    if looser and members >= _MEMBERS:
        cure += (
            " Or, if your policy allows it, judge the same limit at a point that these rows can "
            f"measure: policy.fpr={looser[0]} policy.max_tpr={policy.curve.tpr_at(looser[0]):.2g}."
        )
    return Check(
        "Are there enough records?",
        members >= _MEMBERS and non_members >= needed,
        f"{members:,} members and {non_members:,} non-members are scored.",
        f"{_MEMBERS} members and {needed:,} non-members",
        cure,
    )
