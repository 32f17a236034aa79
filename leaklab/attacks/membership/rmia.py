"""The robust membership inference attack (Zarifzadeh, Liu and Shokri, 2024)."""

import numpy as np
from pydantic import Field, PositiveFloat
from sklearn.metrics import roc_auc_score

from leaklab.attacks.membership.attack import Scores
from leaklab.attacks.membership.calibrated import CalibratedAttack
from leaklab.attacks.membership.shadows import masked_mean
from leaklab.attacks.membership.thresholds import best_threshold
from leaklab.attacks.membership.view import AttackerView
from leaklab.models.signals import LOG_FLOOR
from leaklab.models.target import Access

_UNTUNED_A = 0.3


class Rmia(CalibratedAttack):
    """
    The share of a population whose probability ratio the candidate's exceeds by a factor γ.

    Ties are broken by the ratio. With no auxiliary records, the candidates are the population.
    Offline, `a` is tuned by attacking one shadow with the other blocks, unless it is given.
    """

    needs = Access.LOSSES

    temperature: PositiveFloat = 2.0
    gamma: PositiveFloat = 1.0
    a: float | None = Field(None, ge=0, le=1)

    def score(self, view: AttackerView) -> Scores:
        shadows = view.calibration()
        known, own = (
            np.exp(np.maximum(signals.log_likelihood(self.temperature), LOG_FLOOR))
            for signals in (shadows.signals, view.answers)
        )
        is_in, spare = shadows.is_in, shadows.spare
        a = _UNTUNED_A if self.a is None else self.a
        if spare is None:
            return Scores(self.compare(own, known, is_in, a), None, {"a": a})

        def rehearse(a: float) -> np.ndarray:
            return self.compare(known[0], known[spare], is_in[spare], a)

        if self.a is None and self.mode == "offline":
            a = max((i / 10 for i in range(11)), key=lambda a: roc_auc_score(is_in[0], rehearse(a)))
        scores = self.compare(own, known, is_in, a)
        threshold = best_threshold(rehearse(a), is_in[0])
        return Scores(scores, scores >= threshold, {"a": a, "threshold": threshold})

    def compare(
        self, own: np.ndarray, known: np.ndarray, is_in: np.ndarray, a: float
    ) -> np.ndarray:
        """`own` and `known` hold p_y for the candidates, which `is_in` covers, then the rest."""
        count = is_in.shape[1]
        out = masked_mean(known[:, :count], ~is_in)
        if self.mode == "online":
            typical = (masked_mean(known[:, :count], is_in) + out) / 2
        else:
            typical = offline_typical(out, a)
        ratio = own[:count] / typical
        population = own[count:] / offline_typical(known[:, count:].mean(axis=0), a)
        population = np.sort(population if len(population) else ratio)
        beaten = np.searchsorted(population, ratio / self.gamma)
        tie_break = np.arctan(np.log(ratio)) / np.pi + 0.5
        return (beaten + tie_break) / (len(population) + 1)


def offline_typical(out: np.ndarray, a: float) -> np.ndarray:
    """A record's typical probability, guessing the IN mean as a·OUT + (1 − a)."""
    return ((1 + a) * out + (1 - a)) / 2
