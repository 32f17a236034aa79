"""The audit's checks of itself. Each tolerance is on the size of an effect."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from leaklab.pipeline.audits.membership.verdict.policy import LEAST_MEMBERS, Policy
from leaklab.pipeline.stats.estimate import Estimate

_BLIND_AUC = 0.55
_MEMORISER_AUC = 0.7
_DUPLICATES = 0.25
_MOST_REUSE = 5
_MORE_RECORDS = "Train on more records or, if your policy allows it, raise policy.fpr and max_tpr."
_TWINS = 1 / 3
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


def no_hold_out(policy: Policy) -> Check:
    """`same_population`, where there is only one side."""
    found = "Not run, as the shadows divide the members at random."
    return replace(same_population(None, policy), passed=None, found=found)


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
    cure = f"Hold out at least {needed:,} rows at random, and train on at least {LEAST_MEMBERS}."
    looser = [fpr for fpr in _LOOSER_FPRS if fpr > policy.fpr and non_members * fpr >= 10]
    if looser and members >= LEAST_MEMBERS:
        cure += (
            " Or, if your policy allows it, judge the same limit at a point that these rows can "
            f"measure: policy.fpr={looser[0]} policy.max_tpr={policy.curve.tpr_at(looser[0]):.2g}."
        )
    return Check(
        "Are there enough records?",
        policy.can_judge(members, non_members),
        f"{members:,} members and {non_members:,} non-members are scored.",
        f"{LEAST_MEMBERS} members and {needed:,} non-members",
        cure,
    )


def enough_for_the_recipe(records: int, non_member_scores: int, policy: Policy) -> Check:
    """Whether the shadows scored enough different records, and often enough as non-members."""
    needed = policy.non_members_needed
    least = math.ceil(needed / _MOST_REUSE)
    return Check(
        "Are there enough records?",
        records >= least and non_member_scores >= needed,
        f"{records:,} are scored, {non_member_scores:,} times in all as a shadow's non-members.",
        f"{least:,} records and {needed:,} such scores",
        "Raise shadows.count." if records >= least else _MORE_RECORDS,
    )


def no_near_twins(share: float | None, are_declared: bool = False) -> Check:
    """Whether each row seems to be of another person. `share` of them have a near-twin."""
    found = "Not run, as no pass rests on it."
    if are_declared:
        found = "dataset.person says whose each row is, and the audit is by person."
    elif share is not None:
        found = f"About {share:.0%} of the rows have a near-twin."
    return Check(
        "Are the rows independent, and not several of one person?",
        True if are_declared else None if share is None else share < _TWINS,
        found,
        f"near-twins for under {_TWINS:.0%} of the rows",
        "A pass by row can hide a leak by person. Name the column that says whose row it is, as "
        "dataset.person=<column>. If every row is another person's, name a column of ids there.",
    )
