"""The robust membership inference attack (Zarifzadeh, Liu and Shokri, 2024)."""

import numpy as np
from pydantic import Field, PositiveFloat
from sklearn.metrics import roc_auc_score

from leaklab.access import Access
from leaklab.attacks.membership.attack import Scores
from leaklab.attacks.membership.calibrated import CalibratedAttack
from leaklab.attacks.membership.calibration import Calibration
from leaklab.attacks.membership.thresholds import best_threshold
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.tasks import Signals
from leaklab.data.tasks.base import LOG_FLOOR

_UNTUNED_A = 0.3


class Rmia(CalibratedAttack):
    """
    RMIA, the robust membership inference attack (Zarifzadeh, Liu and Shokri, 2024).

    It scores a record x by the share of a population z that it beats:

        ratio(x) = p_target(y | x) / p(x)
        score = Pr_z[ratio(x) / ratio(z) > γ]
        online:  p(x) = (p_in(x) + p_out(x)) / 2
        offline: p(x) = ((1 + a)·p_out(x) + (1 − a)) / 2

    p_in and p_out are the mean probabilities under the shadows with and without x, all taken at
    `temperature`. Ties are broken by the ratio. With no auxiliary records, the candidates are the
    population. Unless `a` is given, it is tuned offline by attacking one shadow with the other
    blocks.
    """

    needs = Access.LOSSES

    temperature: PositiveFloat = 2.0
    gamma: PositiveFloat = 1.0
    a: float | None = Field(None, ge=0, le=1)

    def score(self, view: AttackerView) -> Scores:
        shadows = view.calibration()
        of_shadows, of_target = (
            self._probabilities(shadows.signals),
            self._probabilities(view.answers),
        )
        is_in, spare, a = shadows.is_in, shadows.spare, self._tuned_a(shadows, of_shadows)
        scores = self.compare(of_target, of_shadows, is_in, a)
        if spare is None:
            return Scores(scores, None, {"a": a})
        threshold = best_threshold(
            self.compare(of_shadows[0], of_shadows[spare], is_in[spare], a), is_in[0]
        )
        return Scores(scores, scores >= threshold, {"a": a, "threshold": threshold})

    def rehearse(self, view: AttackerView) -> np.ndarray:
        shadows = view.calibration()
        of_shadows = self._probabilities(shadows.signals)
        a = self._tuned_a(shadows, of_shadows)
        return np.stack(
            [
                self.compare(of_shadows[player], of_shadows[others], shadows.is_in[others], a)
                for players, others in shadows.rehearsals()
                for player in players
            ]
        )

    def _probabilities(self, signals: Signals) -> np.ndarray:
        return np.exp(np.maximum(signals.log_likelihood(self.temperature), LOG_FLOOR))

    def _tuned_a(self, shadows: Calibration, of_shadows: np.ndarray) -> float:
        is_in, spare = shadows.is_in, shadows.spare
        if self.a is not None or self.mode == "online" or spare is None:
            return _UNTUNED_A if self.a is None else self.a

        def auc(a: float) -> float:
            return roc_auc_score(
                is_in[0], self.compare(of_shadows[0], of_shadows[spare], is_in[spare], a)
            )

        return max((tenths / 10 for tenths in range(11)), key=auc)

    def compare(
        self, of_target: np.ndarray, of_shadows: np.ndarray, is_in: np.ndarray, a: float
    ) -> np.ndarray:
        """One model's scores. It and the shadows give p_y for the candidates, then the rest."""
        count = is_in.shape[1]
        out = of_shadows[:, :count].mean(axis=0, where=~is_in)
        if self.mode == "online":
            typical = (of_shadows[:, :count].mean(axis=0, where=is_in) + out) / 2
        else:
            typical = offline_typical(out, a)
        ratio = of_target[:count] / typical
        population = of_target[count:] / offline_typical(of_shadows[:, count:].mean(axis=0), a)
        population = np.sort(population if len(population) else ratio)
        beaten = np.searchsorted(population, ratio / self.gamma)
        tie_break = np.arctan(np.log(ratio)) / np.pi + 0.5
        return (beaten + tie_break) / (len(population) + 1)


def offline_typical(out: np.ndarray, a: float) -> np.ndarray:
    """A record's typical probability, guessing the IN mean as a·OUT + (1 − a)."""
    return ((1 + a) * out + (1 - a)) / 2
