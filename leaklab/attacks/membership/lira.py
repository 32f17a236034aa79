"""The likelihood-ratio attack (Carlini et al., 2022)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from scipy import special

from leaklab.access import Access
from leaklab.attacks.membership.attack import Scores
from leaklab.attacks.membership.calibrated import CalibratedAttack
from leaklab.attacks.membership.calibration import Calibration, masked_median
from leaklab.attacks.membership.residuals import shrunk_ratio
from leaklab.attacks.membership.thresholds import best_threshold
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.people import People
from leaklab.data.tasks import Signals
from leaklab.data.tasks.base import finite
from leaklab.errors import UnmetNeedError
from leaklab.models.store.request import Request

_PER_RECORD_FROM = 64
_MIN_SHARE_OF_POOLED = 0.01
_CHOICE_RECORDS, _CHOICE_FPR = 20_000, 0.01

Comparison = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From a target's signals, the shadows' signals and their masks to the target's scores."""


class Lira(CalibratedAttack):
    """
    LiRA, the likelihood-ratio attack (Carlini et al., 2022).

    It compares the target's signal s on a record with Gaussians fitted to the signals of the
    shadows that trained on that record (IN) and of those that did not (OUT):

        online:  score = ln N(s; μ_in, σ_in²) − ln N(s; μ_out, σ_out²)
        offline: score = (s − μ_out) / σ_out

    Each μ is a median. `variance=auto` pools the within-record variances unless the rarer side has
    32 shadows per record, which takes 64 shadows at an even split.

    The paper's signal is the log-odds φ = ln(p_y / (1 − p_y)). A forest's probability p is a share
    of votes, on which φ leaps about near 0 and 1, while arcsin √p has an even spread. `signal=auto`
    takes φ for networks, and for other models whichever finds more members on the shadows. Against
    labels alone, the signal is the target's correctness, with Bernoulli rates in place of the
    Gaussians.

    A regressor's signal is the signed residual, prediction − y: OUT shadows err to one side on a
    record, and training pulls that error towards zero. As its spread differs much from record to
    record, each side has a Student's t whose variance is shrunk towards the pooled one.
    `auto` takes that, the textbook's squared error or its cube root (`log_odds`), whichever finds
    more members on the shadows.

    Where people have several rows, the signal is the mean over a person's rows, which allows for
    their correlation. Its variance is pooled among people with about as many rows.
    """

    needs = Access(0)
    scores_people = True

    variance: Literal["auto", "pooled", "per_record"] = "auto"
    signal: Literal["auto", "log_odds", "arcsine", "residual", "squared_error"] = "auto"

    def requests(self, view: AttackerView) -> list[Request]:
        if self.signal == "arcsine" and Access.PROBABILITIES not in view.target.offers:
            raise UnmetNeedError("signal=arcsine needs probabilities. Use signal=auto.")
        is_for_numbers = self.signal in ("residual", "squared_error")
        if is_for_numbers and not view.candidates.task.predicts_a_number:
            raise UnmetNeedError(f"signal={self.signal} is for regressors. Use signal=auto.")
        return super().requests(view)

    def score(self, view: AttackerView) -> Scores:
        signals, compare, chosen = self._prepared(view)
        of_target, of_shadows, shadows = signals[0], signals[1:], view.calibration()
        scores = compare(of_target, of_shadows, shadows.is_in)
        if (spare := shadows.spare) is None:
            return Scores(scores, None, chosen)
        on_a_shadow = compare(of_shadows[0], of_shadows[spare], shadows.is_in[spare])
        threshold = best_threshold(on_a_shadow, shadows.is_in[0])
        return Scores(scores, scores >= threshold, chosen | {"threshold": threshold})

    def rehearse(self, view: AttackerView) -> np.ndarray:
        signals, compare, _ = self._prepared(view)
        return _rehearsed(compare, signals[1:], view.calibration())

    def _prepared(
        self, view: AttackerView
    ) -> tuple[np.ndarray, Comparison, dict[str, float | str]]:
        """The target's signals above the shadows', how to compare them, and what was chosen."""
        shadows = view.calibration()
        if Access.LOSSES not in view.target.offers:
            correct = [view.signals.correct, shadows.signals.correct[:, shadows.candidates]]
            compare = _summed_by_person(self.compare_correctness, view.pool.people)
            return np.vstack(correct), compare, {"signal": "correctness"}
        rarer_side = min(shadows.is_in.sum(axis=0).mean(), (~shadows.is_in).sum(axis=0).mean())
        few = 2 * rarer_side < _PER_RECORD_FROM
        pooled = self.variance == "pooled" or (self.variance == "auto" and few)
        signal = view.remembered(self, lambda: self._choose_signal(view, pooled))
        both = [view.signals, shadows.signals.records(shadows.candidates)]
        variance = "pooled" if pooled else "per_record"
        chosen: dict[str, float | str] = {
            "variance": "shrunk" if self._shrinks(signal) else variance,
            "signal": signal,
        }
        compare = _on_means_by_person(self._comparison(signal, pooled), view.pool.people)
        return _values_of(signal, both), compare, chosen

    def _shrinks(self, signal: str) -> bool:
        return signal == "residual" and self.variance == "auto"

    def _comparison(self, signal: str, pooled: bool) -> Comparison:
        if signal == "residual" and self.mode == "offline":
            return partial(self.compare_offline_residuals, pooled=pooled)
        return shrunk_ratio if self._shrinks(signal) else partial(self.compare, pooled=pooled)

    def _choose_signal(self, view: AttackerView, pooled: bool) -> str:
        shadows = view.calibration()
        if self.signal != "auto":
            return self.signal
        if view.candidates.task.predicts_a_number:
            options = ["residual", "squared_error", "log_odds"]
        elif view.shadows.show_weights or Access.PROBABILITIES not in view.target.offers:
            return "log_odds"
        elif np.isfinite(shadows.signals.margin[:, shadows.candidates]).all() or shadows.played:
            options = ["log_odds", "arcsine"]
        else:
            return "arcsine"
        if not shadows.played:
            return options[0]
        sample = replace(shadows, is_in=shadows.is_in[:, :_CHOICE_RECORDS])
        signals, is_in = shadows.signals.records(sample.candidates), sample.is_in[: sample.played]

        people = People.of(view.candidates[:_CHOICE_RECORDS])

        def members_found(signal: str) -> float:
            compare = _on_means_by_person(self._comparison(signal, pooled), people)
            scores = _rehearsed(compare, _values_of(signal, [signals]), sample)
            return (scores[is_in] > np.quantile(scores[~is_in], 1 - _CHOICE_FPR)).mean()

        return max(options, key=members_found)

    def compare_offline_residuals(
        self, residual: np.ndarray, of_shadows: np.ndarray, is_in: np.ndarray, pooled: bool
    ) -> np.ndarray:
        """How far the residual has moved from the OUT shadows' towards zero, in deviations."""
        side = -np.sign(masked_median(of_shadows, ~is_in))
        return side * self.compare(residual, of_shadows, is_in, pooled)

    def compare_correctness(
        self, correct: np.ndarray, of_shadows: np.ndarray, is_in: np.ndarray
    ) -> np.ndarray:
        """The scores of one model's correctness. Offline, they are standardised surprises."""
        rate_out = _rate(of_shadows, ~is_in)
        if self.mode == "offline":
            return (correct - rate_out) / np.sqrt(rate_out * (1 - rate_out))
        rate_in = _rate(of_shadows, is_in)
        return np.log(np.where(correct, rate_in / rate_out, (1 - rate_in) / (1 - rate_out)))

    def compare(
        self, margin: np.ndarray, of_shadows: np.ndarray, is_in: np.ndarray, pooled: bool
    ) -> np.ndarray:
        """The scores of one model's signals, given the shadows' of shape (shadows, records)."""
        centre_out, spread_out = _gaussian(of_shadows, ~is_in, pooled)
        if self.mode == "offline":
            return (margin - centre_out) / (1.0 if spread_out is None else spread_out)
        centre_in, spread_in = _gaussian(of_shadows, is_in, pooled)
        if spread_in is None or spread_out is None:
            # With one value per record on a side, both sides share a deviation.
            spread_in = spread_out = next(s for s in (spread_in, spread_out, 1.0) if s is not None)
        z_in, z_out = (margin - centre_in) / spread_in, (margin - centre_out) / spread_out
        return (z_out**2 - z_in**2) / 2 + np.log(spread_out / spread_in)


def _on_means_by_person(compare: Comparison, people: People) -> Comparison:
    """The comparison of each person's mean signal, within each band of size."""

    def by_person(of_target: np.ndarray, of_shadows: np.ndarray, is_in: np.ndarray) -> np.ndarray:
        targets, shadows = people.mean(of_target), people.mean(of_shadows)
        scores, is_in = np.empty(targets.shape), is_in[:, people.first_rows]
        for band in (people.bands == number for number in np.unique(people.bands)):
            scores[..., band] = compare(targets[..., band], shadows[:, band], is_in[:, band])
        return scores[..., people.of_row]

    return by_person if people.are_declared else compare


def _summed_by_person(compare: Comparison, people: People) -> Comparison:
    """The comparison of each row, summed over each person's rows."""
    return lambda *arrays: people.total(compare(*arrays))[..., people.of_row]


def _values_of(signal: str, models: Sequence[Signals]) -> np.ndarray:
    """That signal of all the models, shaped (models, records)."""
    if signal == "residual":
        return np.vstack([np.asarray(one.residual) for one in models])
    if signal == "squared_error":
        return -np.vstack([one.loss for one in models])
    margins = np.vstack([one.steady_margin for one in models])
    return np.arcsin(np.sqrt(special.expit(margins))) if signal == "arcsine" else finite(margins)


def _rehearsed(compare: Comparison, of_shadows: np.ndarray, shadows: Calibration) -> np.ndarray:
    blocks = shadows.rehearsals()
    return np.concatenate(
        [
            compare(of_shadows[players], of_shadows[others], shadows.is_in[others])
            for players, others in blocks
        ]
    )


def _rate(correct: np.ndarray, side: np.ndarray) -> np.ndarray:
    """Each record's rate of correctness, with the overall rate counted as one more shadow."""
    overall = (correct[side].sum() + 0.5) / (side.sum() + 1)
    return ((correct & side).sum(axis=0) + overall) / (side.sum(axis=0) + 1)


def _gaussian(
    of_shadows: np.ndarray, side: np.ndarray, pooled: bool
) -> tuple[np.ndarray, np.ndarray | float | None]:
    """Each record's median, and its deviation: None if no record has two different values."""
    centre = masked_median(of_shadows, side)
    squares = np.where(side, (of_shadows - of_shadows.mean(axis=0, where=side)) ** 2, 0).sum(axis=0)
    freedom = side.sum(axis=0) - 1
    if squares.max() < 1e-20:
        return centre, None
    common = squares.sum() / freedom.sum()
    if pooled:
        return centre, float(np.sqrt(common))
    per_record = np.where(freedom > 0, squares / np.maximum(freedom, 1), common)
    return centre, np.sqrt(np.maximum(per_record, _MIN_SHARE_OF_POOLED * common))
