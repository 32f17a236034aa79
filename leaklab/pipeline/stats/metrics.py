"""Judging scores against the truth. Rates are fractions, never percentages."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
import torch
from sklearn.metrics import auc, average_precision_score, roc_curve
from torchmetrics.functional import classification

from leaklab.pipeline.stats import intervals
from leaklab.pipeline.stats.estimate import Estimate
from leaklab.pipeline.stats.flatten import INLINE, NO_ESTIMATE

FPRS = (0.01, 0.001)
_RELIABLE_FALSE_POSITIVES = 10


@dataclass(frozen=True, eq=False)
class Roc:
    """An ROC curve with one point per distinct score, so that tied scores are one block."""

    fpr: np.ndarray
    tpr: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, is_member: np.ndarray) -> Self:
        """The curve of these scores."""
        fpr, tpr, _ = roc_curve(is_member, scores, drop_intermediate=False)
        return cls(fpr, tpr)

    def point_at(self, fpr: np.ndarray | float) -> Any:
        """Position of the first point with the highest TPR that keeps within `fpr`."""
        last = np.searchsorted(self.fpr, fpr * (1 + 1e-12), side="right") - 1
        return np.searchsorted(self.tpr, self.tpr[last])

    def thinned(self) -> "Roc":
        """At most 300 points, evenly spread on a logarithmic axis, for drawing."""
        smallest = self.fpr[self.fpr > 0][0]
        points = np.unique([self.point_at(0.0), *self.point_at(np.geomspace(smallest, 1, 298))])
        return Roc(np.append(self.fpr[points], 1), np.append(self.tpr[points], 1))


def tpr_at_fpr(
    members: np.ndarray, non_members: np.ndarray, fpr: float, tail: float = intervals.TAIL
) -> Estimate | None:
    """The share of members found, from sorted scores. None with under 1 / `fpr` non-members."""
    allowed = intervals.false_positives_allowed(len(non_members), fpr)
    if allowed < 1 or len(members) == 0:
        return None
    found = (members > non_members[-1 - allowed]).mean()
    return Estimate.within(found, intervals.tpr_at_fpr(members, non_members, fpr, tail))


def rate_of(hits: np.ndarray) -> Estimate:
    """The share of true values, with Clopper and Pearson's interval."""
    return Estimate.within(hits.mean(), intervals.proportion(int(hits.sum()), len(hits)))


def mean_of(values: Any) -> Estimate:
    """The mean of independent values, with Student's interval, or a rate if they are boolean."""
    values = np.asarray(values)
    if values.dtype == bool:
        return rate_of(values)
    mean, low, high = intervals.of_mean(np.repeat(values[:, None], 3, axis=1))
    return Estimate.within(mean, (low, high))


@dataclass(frozen=True)
class RocPoint:
    """An attack's TPR at one FPR, and the counts behind it. It is `reliable` with ten to spare."""

    tpr: Estimate | None
    reliable: bool
    realised_fpr: float
    true_positives: int
    false_positives: int

    def by_suffix(self) -> Mapping[str, Any]:
        """How it is stored. Without a TPR there are no counts."""
        counts = ("realised_fpr", "true_positives", "false_positives") if self.tpr else ()
        details = {f"_{name}": getattr(self, name) for name in (*counts, "reliable")}
        return {"": self.tpr or NO_ESTIMATE} | details

    def __str__(self) -> str:
        return "n/a" if self.tpr is None else f"{self.tpr}{'' if self.reliable else '*'}"


@dataclass(frozen=True)
class RankingMetrics:
    """How well scores put members above non-members. `points` are keyed `tpr_at_fpr_<FPR>`."""

    auc: Estimate
    points: Annotated[Mapping[str, RocPoint], INLINE]
    members: int
    non_members: int
    tied_scores: int

    @classmethod
    def of(cls, scores: np.ndarray, is_member: np.ndarray) -> Self:
        """The metrics of these scores."""
        members, non_members = np.sort(scores[is_member]), np.sort(scores[~is_member])
        roc, points = Roc.of(scores, is_member), {}
        for fpr in FPRS:
            place = roc.point_at(fpr)
            allowed = intervals.false_positives_allowed(len(non_members), fpr)
            points[f"tpr_at_fpr_{fpr}"] = RocPoint(
                tpr=tpr_at_fpr(members, non_members, fpr),
                reliable=allowed >= _RELIABLE_FALSE_POSITIVES,
                realised_fpr=float(roc.fpr[place]),
                true_positives=round(roc.tpr[place] * len(members)),
                false_positives=round(roc.fpr[place] * len(non_members)),
            )
        _, repeats = np.unique(scores, return_counts=True)
        return cls(
            auc=Estimate.within(auc(roc.fpr, roc.tpr), intervals.auc(members, non_members)),
            points=points,
            members=len(members),
            non_members=len(non_members),
            tied_scores=int(repeats[repeats > 1].sum()),
        )


@dataclass(frozen=True)
class DecisionMetrics:
    """
    How right an attack's own calls are.

    `precision` and `recall` are the member class's. Macro recall is balanced accuracy.
    """

    accuracy: Estimate
    precision: Estimate
    recall: Estimate
    macro_precision: Estimate
    macro_recall: Estimate
    true_positives: int
    false_positives: int
    true_negatives: int
    false_negatives: int

    @classmethod
    def of(cls, decisions: np.ndarray, is_member: np.ndarray) -> Self:
        """The metrics of these calls."""
        calls, truth = (torch.from_numpy(side.astype(int)) for side in (decisions, is_member))
        tp, fp, tn, fn, members = classification.binary_stat_scores(calls, truth).tolist()
        precision = classification.multiclass_precision(calls, truth, 2, average=None).tolist()
        recall = classification.multiclass_recall(calls, truth, 2, average=None).tolist()
        accuracy = classification.binary_accuracy(calls, truth).item()
        share = members / len(is_member)
        if decisions.all() or not decisions.any():
            # A side that is never called has no precision. It counts as a guess, not as zero.
            precision = [1 - share, share]

        def estimate(value: float, from_rates: Callable[[Any, Any], Any]) -> Estimate:
            return Estimate.within(value, intervals.of_rates(from_rates, tp, members, fp, fp + tn))

        def macro_precision(tpr: np.ndarray, fpr: np.ndarray) -> np.ndarray:
            return (precision_at(share, tpr, fpr) + precision_at(1 - share, 1 - fpr, 1 - tpr)) / 2

        return cls(
            accuracy=estimate(accuracy, lambda tpr, fpr: share * tpr + (1 - share) * (1 - fpr)),
            precision=estimate(precision[1], lambda tpr, fpr: precision_at(share, tpr, fpr)),
            recall=Estimate.within(recall[1], intervals.proportion(tp, members)),
            macro_precision=estimate(sum(precision) / 2, macro_precision),
            macro_recall=estimate(sum(recall) / 2, lambda tpr, fpr: (1 + tpr - fpr) / 2),
            true_positives=tp,
            false_positives=fp,
            true_negatives=tn,
            false_negatives=fn,
        )


def precision_at(member_share: float, tpr: Any, fpr: Any) -> Any:
    """The share of an attack's member calls that are right, where so many of all are members."""
    right = member_share * tpr
    return right / np.maximum(right + (1 - member_share) * fpr, 1e-300)


@dataclass(frozen=True)
class ProbabilityMetrics:
    """How good an attack's probabilities are. AUPR's chance level is the share of members."""

    aupr: Estimate
    brier_score: Estimate
    member_probability: Estimate
    non_member_probability: Estimate

    @classmethod
    def of(cls, probabilities: np.ndarray, is_member: np.ndarray) -> Self:
        """The metrics of these probabilities of membership."""
        aupr, members = float(average_precision_score(is_member, probabilities)), is_member.sum()
        return cls(
            aupr=Estimate.within(aupr, intervals.proportion(round(aupr * members), int(members))),
            brier_score=mean_of((probabilities - is_member) ** 2),
            member_probability=mean_of(probabilities[is_member]),
            non_member_probability=mean_of(probabilities[~is_member]),
        )
