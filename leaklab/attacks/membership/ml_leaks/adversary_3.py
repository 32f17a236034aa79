"""Adversary 3 of ML-Leaks: a threshold on the target's confidence, with no training."""

from typing import Literal

import numpy as np
from pydantic import Field

from leaklab.access import Access
from leaklab.attacks.membership.attack import MembershipAttack, Scores
from leaklab.attacks.membership.ml_leaks.probes import ProbeKind, choose_probes, draw_probes
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.tasks import Signals
from leaklab.data.tasks.classification import log_odds, log_sigmoid
from leaklab.models.store.request import Request


class MlLeaks3(MembershipAttack):
    """
    Adversary 3 of ML-Leaks (Salem et al., 2019): a threshold on the target's confidence.

        score = ln max p, or Σ p² − 1 for `deviation`, or Σ p·ln p for `entropy`

    The threshold cuts off the most confident `top_share` of the probes.
    """

    needs = Access.PROBABILITIES | Access.NEW_INPUTS

    statistic: Literal["maximum", "deviation", "entropy"] = "maximum"
    probes: ProbeKind = "auto"
    probe_count: int = Field(1000, ge=10, le=100_000)
    top_share: float = Field(0.1, gt=0, lt=1)

    def requests(self, view: AttackerView) -> list[Request]:
        choose_probes(view, self.probes)
        return []

    def score(self, view: AttackerView) -> Scores:
        kind = choose_probes(view, self.probes)
        probed = self.confidence(view.target.query(draw_probes(view, kind, self.probe_count)))
        threshold = float(np.quantile(probed, 1 - self.top_share, method="lower"))
        scores = self.confidence(view.signals)
        return Scores(scores, scores > threshold, {"probes": kind, "threshold": threshold})

    def confidence(self, signals: Signals) -> np.ndarray:
        """
        Each record's score, with its digits kept where the top probability is nearly 1.

        The first two statistics rank records as the maximum and the standard deviation of p do.
        """
        top = signals.predictions
        log_top = log_sigmoid(log_odds(signals.logits.astype(np.float64), top))
        if self.statistic == "maximum":
            return log_top
        rest = signals.probabilities
        rest[np.arange(len(rest)), top] = 0
        if self.statistic == "deviation":
            return np.expm1(2 * log_top) + (rest**2).sum(axis=1)
        return np.exp(log_top) * log_top + (rest * np.log(np.where(rest > 0, rest, 1))).sum(axis=1)
