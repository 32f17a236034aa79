"""The distribution of a regressor's residual on each record, from a few shadows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

_PRIOR_SHADOWS = 8.0
"""The pooled variance counts as much as so many more shadows."""
_LEAST_SHARE = 1e-6
"""Of the variance of all residuals. A fully grown tree's are exactly 0 on its training rows."""


@dataclass(frozen=True, eq=False)
class ResidualFit:
    """
    Student's t for the residual of one more model on one side, IN or OUT, of each record.

    With n shadows of mean m and summed squared deviation S, and a pooled variance v that counts
    as k shadows, it has n − 1 + k degrees of freedom, centre m and

        scale² = (S + k·v) / (n − 1 + k) · (1 + 1/n)
    """

    centre: np.ndarray
    scale: np.ndarray
    freedom: np.ndarray

    @classmethod
    def of(cls, residuals: np.ndarray, side: np.ndarray) -> Self:
        """From the shadows' residuals, shaped (shadows, records), where `side` marks them."""
        count, centre = side.sum(axis=0), residuals.mean(axis=0, where=side)
        squares = np.where(side, (residuals - centre) ** 2, 0).sum(axis=0)
        overall = residuals[side].var()
        # The median, as a few records with huge errors would swamp a mean.
        has_spread = count > 1
        pooled = (
            np.median(squares[has_spread] / (count - 1)[has_spread])
            if has_spread.any()
            else overall
        )
        pooled = max(pooled, _LEAST_SHARE * residuals.var(), 1e-24)
        freedom = count - 1 + _PRIOR_SHADOWS
        variance = (squares + _PRIOR_SHADOWS * pooled) / freedom * (1 + 1 / count)
        return cls(centre, np.sqrt(variance), freedom)

    def standardised(self, residual: np.ndarray) -> np.ndarray:
        """How many scales a residual lies from the centre."""
        return (residual - self.centre) / self.scale

    def log_density(self, residual: np.ndarray) -> np.ndarray:
        """At one or more models' residuals."""
        half = self.freedom / 2
        constant = (
            special.gammaln(half + 0.5) - special.gammaln(half) - np.log(2 * np.pi * half) / 2
        )
        tail = (half + 0.5) * np.log1p(self.standardised(residual) ** 2 / self.freedom)
        return constant - np.log(self.scale) - tail


def shrunk_ratio(residual: np.ndarray, of_shadows: np.ndarray, is_in: np.ndarray) -> np.ndarray:
    """ln p(residual | IN) − ln p(residual | OUT), for each record."""
    fit_in, fit_out = ResidualFit.of(of_shadows, is_in), ResidualFit.of(of_shadows, ~is_in)
    return fit_in.log_density(residual) - fit_out.log_density(residual)
