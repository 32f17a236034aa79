"""Entropy that knows the true label (Song and Mittal, 2021)."""

import numpy as np

from leaklab.attacks.membership.attack import MembershipAttack, Scores
from leaklab.attacks.membership.thresholds import best_threshold
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.tasks import Signals
from leaklab.data.tasks.classification import log_odds, log_sigmoid
from leaklab.models.store.request import Request

_MIN_PER_SIDE = 5


def modified_entropy(signals: Signals) -> np.ndarray:
    """One model's modified entropy on each record. Low means confidently right."""
    rows, top = np.arange(len(signals.labels)), signals.predictions
    probabilities = signals.probabilities
    # Only the top class can be so near 1 that 1 − p loses its digits.
    log_rest = np.log1p(-np.minimum(probabilities, 0.5))
    log_rest[rows, top] = log_sigmoid(-log_odds(signals.logits.astype(np.float64), top))
    terms = probabilities * log_rest
    terms[rows, signals.labels] = np.exp(log_rest[rows, signals.labels]) * signals.log_likelihood()
    return -terms.sum(axis=1)


class ModifiedEntropy(MembershipAttack):
    """
    The modified-entropy attack (Song and Mittal, 2021).

        score = (1 − p_y)·ln p_y + Σ_{j≠y} p_j·ln(1 − p_j)

    Thresholds are per class, from one shadow. Rare classes use the pooled threshold.
    """

    def requests(self, view: AttackerView) -> list[Request]:
        return [view.calibration_request(1)]

    def score(self, view: AttackerView) -> Scores:
        shadow = view.calibration(1)
        of_shadow = -modified_entropy(shadow.signals.model(0).records(shadow.candidates))
        is_in, labels = shadow.is_in[0], view.candidates.labels
        thresholds = np.full(len(labels), best_threshold(of_shadow, is_in))
        for label in np.unique(labels):
            rows = labels == label
            if np.bincount(is_in[rows], minlength=2).min() >= _MIN_PER_SIDE:
                thresholds[rows] = best_threshold(of_shadow[rows], is_in[rows])
        scores = -modified_entropy(view.signals)
        return Scores(scores, scores >= thresholds)
