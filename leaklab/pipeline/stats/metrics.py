"""Judging scores against the truth. Rates are fractions, never percentages."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.metrics import auc, average_precision_score, roc_curve
from torchmetrics.functional import classification

from leaklab.pipeline.stats import intervals

FPRS = (0.01, 0.001)

Figures = dict[str, Any]


def figure(name: str, value: float | None, interval: intervals.Interval | None) -> Figures:
    """A value with its interval beside it, widened if need be to hold the value."""
    if value is None or interval is None:
        return dict.fromkeys([name, f"{name}_low", f"{name}_high"])
    low, high = min(interval[0], value), max(interval[1], value)
    return {name: float(value), f"{name}_low": float(low), f"{name}_high": float(high)}


@dataclass(frozen=True, eq=False)
class Roc:
    """One point per distinct score, so tied scores are one block."""

    fpr: np.ndarray
    tpr: np.ndarray

    @staticmethod
    def of(scores: np.ndarray, is_member: np.ndarray) -> "Roc":
        return Roc(*roc_curve(is_member, scores, drop_intermediate=False)[:2])

    def point_at(self, fpr: np.ndarray | float) -> Any:
        """Position of the first point with the highest TPR that keeps within `fpr`."""
        last = np.searchsorted(self.fpr, fpr * (1 + 1e-12), side="right") - 1
        return np.searchsorted(self.tpr, self.tpr[last])

    def thinned(self) -> "Roc":
        """At most 300 points, evenly spread on a logarithmic axis, for drawing."""
        smallest = self.fpr[self.fpr > 0][0]
        points = np.unique([self.point_at(0.0), *self.point_at(np.geomspace(smallest, 1, 298))])
        return Roc(np.append(self.fpr[points], 1), np.append(self.tpr[points], 1))


def tpr_figure(
    name: str,
    members: np.ndarray,
    non_members: np.ndarray,
    fpr: float,
    tail: float = intervals.TAIL,
) -> Figures:
    """Both arrays are sorted. With under 1 / `fpr` non-members there is no figure."""
    allowed = intervals.false_positives_allowed(len(non_members), fpr)
    if allowed < 1 or len(members) == 0:
        return figure(name, None, None)
    value = (members > non_members[-1 - allowed]).mean()
    return figure(name, value, intervals.tpr_at_fpr(members, non_members, fpr, tail))


def ranking_figures(scores: np.ndarray, is_member: np.ndarray) -> Figures:
    members, non_members = np.sort(scores[is_member]), np.sort(scores[~is_member])
    roc = Roc.of(scores, is_member)
    _, repeats = np.unique(scores, return_counts=True)
    figures = figure("auc", auc(roc.fpr, roc.tpr), intervals.auc(members, non_members))
    for fpr in FPRS:
        name, expected = f"tpr_at_fpr_{fpr}", round(len(non_members) * fpr, 9)
        figures |= tpr_figure(name, members, non_members, fpr)
        if expected >= 1:
            point = roc.point_at(fpr)
            figures |= {
                f"{name}_realised_fpr": float(roc.fpr[point]),
                f"{name}_true_positives": round(roc.tpr[point] * len(members)),
                f"{name}_false_positives": round(roc.fpr[point] * len(non_members)),
            }
        figures[f"{name}_reliable"] = expected >= 10
    return figures | {
        "members": len(members),
        "non_members": len(non_members),
        "tied_scores": int(repeats[repeats > 1].sum()),
    }


def decision_figures(decisions: np.ndarray, is_member: np.ndarray) -> Figures:
    """`precision` and `recall` are the member class's. Macro recall is balanced accuracy."""
    calls, truth = torch.from_numpy(decisions * 1), torch.from_numpy(is_member * 1)
    tp, fp, tn, fn, members = classification.binary_stat_scores(calls, truth).tolist()
    precision = classification.multiclass_precision(calls, truth, 2, average=None).tolist()
    recall = classification.multiclass_recall(calls, truth, 2, average=None).tolist()
    share = members / len(is_member)
    if decisions.all() or not decisions.any():
        # A side that is never called has no precision. It counts as a guess, not as zero.
        precision = [1 - share, share]

    def interval(of: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> intervals.Interval:
        return intervals.of_rates(of, tp, members, fp, fp + tn)

    def right_calls(share: float, hit: np.ndarray, false: np.ndarray) -> np.ndarray:
        return share * hit / np.maximum(share * hit + (1 - share) * false, 1e-300)

    def macro_precision(tpr: np.ndarray, fpr: np.ndarray) -> np.ndarray:
        return (right_calls(share, tpr, fpr) + right_calls(1 - share, 1 - fpr, 1 - tpr)) / 2

    return (
        figure(
            "accuracy",
            classification.binary_accuracy(calls, truth).item(),
            interval(lambda tpr, fpr: share * tpr + (1 - share) * (1 - fpr)),
        )
        | figure("precision", precision[1], interval(lambda tpr, fpr: right_calls(share, tpr, fpr)))
        | figure("recall", recall[1], intervals.proportion(tp, members))
        | figure("macro_precision", sum(precision) / 2, interval(macro_precision))
        | figure("macro_recall", sum(recall) / 2, interval(lambda tpr, fpr: (1 + tpr - fpr) / 2))
        | {"true_positives": tp, "false_positives": fp, "true_negatives": tn, "false_negatives": fn}
    )


def accuracy_figure(name: str, predictions: np.ndarray, labels: np.ndarray) -> Figures:
    right = int((predictions == labels).sum())
    return figure(name, right / len(labels), intervals.proportion(right, len(labels)))


def mean_figure(name: str, values: Any) -> Figures:
    mean, low, high = intervals.of_mean(np.repeat(np.asarray(values)[:, None], 3, axis=1))
    return figure(name, mean, (low, high))


def probability_figures(probabilities: np.ndarray, is_member: np.ndarray) -> Figures:
    """AUPR's chance level is the share of members."""
    aupr = float(average_precision_score(is_member, probabilities))
    members = int(is_member.sum())
    return (
        figure("aupr", aupr, intervals.proportion(round(aupr * members), members))
        | mean_figure("brier_score", (probabilities - is_member) ** 2)
        | mean_figure("member_probability", probabilities[is_member])
        | mean_figure("non_member_probability", probabilities[~is_member])
    )
