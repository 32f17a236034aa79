"""A measured value with its confidence interval."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. `high` is None where no upper limit can be given."""

    value: float
    low: float
    high: float | None

    @classmethod
    def within(cls, value: float, interval: tuple[float, float]) -> Self:
        """The value with this interval, widened if need be to hold it."""
        return cls(float(value), float(min(interval[0], value)), float(max(interval[1], value)))

    def mapped(self, rising: Callable[[float], float]) -> Self:
        """The estimate of a rising function of this quantity."""
        high = None if self.high is None else rising(self.high)
        return type(self)(rising(self.value), rising(self.low), high)

    def __str__(self) -> str:
        span = (
            f"{self.low:.3f} or more" if self.high is None else f"{self.low:.3f}, {self.high:.3f}"
        )
        return f"{self.value:.3f} [{span}]"
