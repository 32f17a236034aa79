"""Choosing a decision threshold on a model whose members the attacker knows."""

import numpy as np
from sklearn.metrics import roc_curve


def best_threshold(scores: np.ndarray, is_member: np.ndarray) -> float:
    """The cut with the best balanced accuracy. A score at or above it means member."""
    fpr, tpr, cuts = roc_curve(is_member, scores, drop_intermediate=False)
    best = 1 + int(np.argmax((tpr - fpr)[1:]))
    return float(cuts[best : best + 2].mean())
