"""Two-sided 95% confidence intervals."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import optimize, special, stats

TAIL = 0.025
_GRID = (np.arange(256) + 0.5) / 256

Interval = tuple[float, float]


def lower_rates(hits: Any, trials: Any, level: Any) -> np.ndarray:
    """Quantiles of the distribution behind Clopper and Pearson's lower limit. Arrays broadcast."""
    return np.where(hits > 0, special.betaincinv(np.maximum(hits, 1), trials - hits + 1, level), 0)


def upper_rates(hits: Any, trials: Any, level: Any) -> np.ndarray:
    """Quantiles of the distribution behind Clopper and Pearson's upper limit."""
    return 1 - lower_rates(trials - hits, trials, level)


def false_positives_allowed(non_members: int, fpr: float) -> int:
    """How many non-members may lie above the threshold for that FPR."""
    return int(round(non_members * fpr, 9))


def proportion(hits: int, trials: int) -> Interval:
    """Clopper and Pearson's interval for a rate."""
    return float(lower_rates(hits, trials, TAIL)), float(upper_rates(hits, trials, TAIL))


def of_rates(
    figure: Callable[[np.ndarray, np.ndarray], np.ndarray],
    true_positives: int,
    members: int,
    false_positives: int,
    non_members: int,
) -> Interval:
    """
    The interval of a figure that rises with the TPR and falls with the FPR.

    It melds the Clopper–Pearson limits of both rates.
    """
    worst = figure(
        lower_rates(true_positives, members, _GRID)[:, None],
        upper_rates(false_positives, non_members, _GRID),
    )
    best = figure(
        upper_rates(true_positives, members, _GRID)[:, None],
        lower_rates(false_positives, non_members, _GRID),
    )
    return float(np.quantile(worst, TAIL)), float(np.quantile(best, 1 - TAIL))


def auc(members: np.ndarray, non_members: np.ndarray) -> Interval:
    """The interval of the AUC, from DeLong's variance on the logit scale. Both are sorted."""
    above, below = _placements(members, non_members), _placements(non_members, members)
    value = above.mean()
    variance = sum(side.var() / max(len(side) - 1, 1) for side in (above, below))
    if variance < 1e-24:
        # All pairs agree. A share this large of either side could still have gone unseen.
        unseen = 1 - TAIL ** (1 / min(len(members), len(non_members)))
        return value * (1 - unseen), value + (1 - value) * unseen
    reach = special.ndtri(1 - TAIL) * np.sqrt(variance) / (value * (1 - value))
    centre = special.logit(value)
    return float(special.expit(centre - reach)), float(special.expit(centre + reach))


def tpr_at_fpr(
    members: np.ndarray, non_members: np.ndarray, fpr: float, tail: float = TAIL
) -> Interval:
    """
    The interval of the TPR at an FPR, with the threshold's own error. Both arrays are sorted.

    The number k of non-members above the true threshold is binomial. Given k, that threshold
    lies between the k-th and the next highest non-member. The limits mix, over k, the
    Clopper–Pearson limits for the members above the first and at or above the second. So where
    a tie spans the FPR, the upper limit uses the ROC point after it.
    """
    count = len(non_members)
    least, most = stats.binom.ppf([1e-9, 1 - 1e-9], count, fpr).astype(int)
    k = np.arange(least, most + 1)
    weights = stats.binom.pmf(k, count, fpr)
    descending = np.concatenate([[np.inf], non_members[::-1], [-np.inf]])
    hits = len(members) - np.searchsorted(members, descending[k], side="right")
    misses = np.searchsorted(members, descending[k + 1], side="left")
    low, missed = (_mixed_lower(counts, len(members), weights, tail) for counts in (hits, misses))
    return low, 1 - missed


def _mixed_lower(hits: np.ndarray, trials: int, weights: np.ndarray, tail: float) -> float:
    def excess(rate: float) -> float:
        below = special.betainc(np.maximum(hits, 1), trials - hits + 1, rate)
        return float(weights @ np.where(hits > 0, below, 1)) - tail

    return 0.0 if excess(0) >= 0 else optimize.brentq(excess, 0, 1, xtol=1e-9)


def _placements(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of `others` below each score, counting a tie as half."""
    twice = np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")
    return twice / (2 * len(others))


def of_mean(runs: Sequence[tuple[float, float, float]] | np.ndarray) -> tuple[float, float, float]:
    """
    The mean of (value, low, high) triples with Student's interval, or one run's own.

    A few runs can agree by luck, so it is never narrower than their own intervals allow.
    """
    values, lows, highs = np.array(runs, np.float64).T
    count, mean = len(runs), values.mean()
    reach = 0 if count == 1 else special.stdtrit(count - 1, 1 - TAIL) * values.std(ddof=1)
    below, above = (max(reach, gap.mean()) / count**0.5 for gap in (values - lows, highs - values))
    floor, ceiling = (0 if lows.min() >= 0 else -np.inf), (1 if highs.max() <= 1 else np.inf)
    return float(mean), float(max(floor, mean - below)), float(min(ceiling, mean + above))


def median(values: np.ndarray) -> Interval:
    """The interval of a median. With under six values it is their range, which covers less."""
    skipped = max(0, int(stats.binom.ppf(TAIL, len(values), 0.5)) - 1)
    ranked = np.sort(values)
    return float(ranked[skipped]), float(ranked[-1 - skipped])
