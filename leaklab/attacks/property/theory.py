"""
The formulas of SNAP (Chaudhari et al., 2023).

A signal is φ = ln P(ṽ|x) − ln P(v|x), where v is the victim label and ṽ the poison's.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special


@dataclass(frozen=True)
class Gaussian:
    """A normal distribution."""

    mean: float
    variance: float

    @staticmethod
    def of(values: np.ndarray) -> "Gaussian":
        """The one with the mean and the variance of these values."""
        return Gaussian(float(values.mean()), max(float(values.var()), 1e-12))

    @property
    def deviation(self) -> float:
        """The standard deviation."""
        return self.variance**0.5

    def below(self, threshold: float) -> float:
        """The chance of a value below the threshold."""
        return float(special.ndtr((threshold - self.mean) / self.deviation))


def strength(rate: float, share: float, victim_share: float = 1.0) -> float:
    """The poison rows per clean row with the property and the victim label: p / (π(1 − p)t)."""
    return rate / (victim_share * (1 - rate) * share)


def rate_for(c: float, share: float, victim_share: float = 1.0) -> float:
    """The rate of poison that has the strength c."""
    odds = c * share * victim_share
    return odds / (1 + odds)


def poisoned(signals: np.ndarray, c: float, exact: bool = True) -> np.ndarray:
    """
    The signals after poison of strength c, by Theorem 4.1.

    The exact form, ln(c + e^φ), holds for poison made from victim-label records. The published one,
    ln(c + (1 + c)e^φ), holds for poison made from records of both labels.
    """
    with np.errstate(divide="ignore"):
        return np.logaddexp(np.log(c), signals + (0 if exact else np.log1p(c)))


def poisoned_gaussian(clean: Gaussian, c: float, exact: bool = False) -> Gaussian:
    """The signals' distribution after poison, by Theorem 4.2. It needs a small clean variance."""
    log_scaled = clean.mean + clean.variance / 2 + (0 if exact else np.log1p(c))
    log_mean = np.logaddexp(np.log(c), log_scaled)
    log_spread = clean.variance + np.log(-np.expm1(-clean.variance))
    variance = np.logaddexp(0, 2 * (log_scaled - log_mean) + log_spread)
    return Gaussian(float(log_mean - variance / 2), float(variance))


def strength_for_mean(clean: Gaussian, mean: float) -> float | None:
    """The c at which Theorem 4.2 gives this mean, or None if the clean mean is not below it."""

    def excess(log_c: float) -> float:
        return poisoned_gaussian(clean, np.exp(log_c)).mean - mean

    if excess(-30) >= 0 or excess(30) <= 0:
        return None
    return float(np.exp(optimize.brentq(excess, -30, 30)))


def threshold(upper: Gaussian, lower: Gaussian) -> float:
    """Claim 4.3: the cut with the least summed error. `upper` has the larger mean."""
    (m0, v0), (m1, v1) = (upper.mean, upper.variance), (lower.mean, lower.variance)
    if np.isclose(v0, v1, rtol=1e-6, atol=0):
        return (m0 + m1) / 2
    root = np.sqrt(v0 * v1 * ((m0 - m1) ** 2 + (v0 - v1) * np.log(v0 / v1)))
    return float((m1 * v0 - m0 * v1 + root) / (v0 - v1))


def errors(upper: Gaussian, lower: Gaussian, cut: float) -> tuple[float, float]:
    """α and β: the chance that one query points at the wrong world."""
    return upper.below(cut), 1 - lower.below(cut)


def queries_needed(error: float, failure: float = 0.001) -> int | None:
    """How many independent votes it takes, by Claim 4.4. It ignores the noise between models."""
    if error >= 0.5:
        return None
    return int(np.ceil(2 * (1 + 2 * error) * np.log(1 / failure) / (1 - 2 * error) ** 2))


def trimmed(signals: np.ndarray) -> np.ndarray:
    """Drop what lies a deviation below the median, then a new deviation above it."""
    kept = signals[signals >= np.median(signals) - signals.std()]
    return kept[kept <= np.median(kept) + kept.std()]
