"""The likelihood-ratio attack (Carlini et al., 2022)."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from leaklab.attacks.membership.attack import Scores
from leaklab.attacks.membership.calibrated import CalibratedAttack
from leaklab.attacks.membership.shadows import finite, masked_mean, masked_median
from leaklab.attacks.membership.thresholds import best_threshold
from leaklab.attacks.membership.view import AttackerView
from leaklab.models.target import Access

_PER_RECORD_FROM = 64
_MIN_SHARE_OF_POOLED = 0.01


class Lira(CalibratedAttack):
    """
    Compares the target's φ with Gaussians fitted to the shadows' φ on the same record.

    The offline test is one-sided. `variance=auto` pools the within-record variances unless the
    rarer side has 32 shadows per record, which takes 64 shadows at an even split.

    Against labels alone, it compares the target's correctness with the shadows' rates of it.
    """

    needs = Access(0)

    variance: Literal["auto", "pooled", "per_record"] = "auto"

    def score(self, view: AttackerView) -> Scores:
        shadows = view.calibration()
        is_in = shadows.is_in
        compare: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
        chosen: dict[str, float | str]
        if Access.LOSSES in view.target.offers:
            margins = [view.signals.margin, shadows.signals.margin[:, shadows.candidates]]
            signals = finite(np.vstack(margins))
            rarer_side = min(is_in.sum(axis=0).mean(), (~is_in).sum(axis=0).mean())
            few = 2 * rarer_side < _PER_RECORD_FROM
            pooled = self.variance == "pooled" or (self.variance == "auto" and few)
            compare = partial(self.compare, pooled=pooled)
            chosen = {"variance": "pooled" if pooled else "per_record"}
        else:
            correct = [view.signals.correct, shadows.signals.correct[:, shadows.candidates]]
            signals = np.vstack(correct)
            compare, chosen = self.compare_correctness, {"signal": "correctness"}
        own, known = signals[0], signals[1:]
        scores = compare(own, known, is_in)
        if (spare := shadows.spare) is None:
            return Scores(scores, None, chosen)
        rehearsal = compare(known[0], known[spare], is_in[spare])
        chosen["threshold"] = threshold = best_threshold(rehearsal, is_in[0])
        return Scores(scores, scores >= threshold, chosen)

    def compare_correctness(
        self, correct: np.ndarray, known: np.ndarray, is_in: np.ndarray
    ) -> np.ndarray:
        """The same test with Bernoulli rates. Offline, it is the standardised surprise."""
        rate_out = _rate(known, ~is_in)
        if self.mode == "offline":
            return (correct - rate_out) / np.sqrt(rate_out * (1 - rate_out))
        rate_in = _rate(known, is_in)
        return np.log(np.where(correct, rate_in / rate_out, (1 - rate_in) / (1 - rate_out)))

    def compare(
        self, margin: np.ndarray, known: np.ndarray, is_in: np.ndarray, pooled: bool
    ) -> np.ndarray:
        """`known` and `is_in` are shaped (shadows, records)."""
        centre_out, spread_out = _gaussian(known, ~is_in, pooled)
        if self.mode == "offline":
            return (margin - centre_out) / (1.0 if spread_out is None else spread_out)
        centre_in, spread_in = _gaussian(known, is_in, pooled)
        if spread_in is None or spread_out is None:
            # With one value per record on a side, both sides share a deviation.
            spread_in = spread_out = next(s for s in (spread_in, spread_out, 1.0) if s is not None)
        z_in, z_out = (margin - centre_in) / spread_in, (margin - centre_out) / spread_out
        return (z_out**2 - z_in**2) / 2 + np.log(spread_out / spread_in)


def _rate(correct: np.ndarray, side: np.ndarray) -> np.ndarray:
    """Each record's rate of correctness, with the overall rate counted as one more shadow."""
    overall = (correct[side].sum() + 0.5) / (side.sum() + 1)
    return ((correct & side).sum(axis=0) + overall) / (side.sum(axis=0) + 1)


def _gaussian(
    known: np.ndarray, side: np.ndarray, pooled: bool
) -> tuple[np.ndarray, np.ndarray | float | None]:
    """Each record's median, and its deviation: None if no record has two different values."""
    centre = masked_median(known, side)
    squares = np.where(side, (known - masked_mean(known, side)) ** 2, 0).sum(axis=0)
    freedom = side.sum(axis=0) - 1
    if squares.max() < 1e-20:
        return centre, None
    common = squares.sum() / freedom.sum()
    if pooled:
        return centre, float(np.sqrt(common))
    own = np.where(freedom > 0, squares / np.maximum(freedom, 1), common)
    return centre, np.sqrt(np.maximum(own, _MIN_SHARE_OF_POOLED * common))
