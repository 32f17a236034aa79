"""The release policy: how many members an attack may find, at any rate of false alarms."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import special

from leaklab.settings import Settings

LEAST_MEMBERS = 100
_GROUP_ALLOWANCE = 0.8
"""Added to μ for a class or a group, as the worst of many lies above their average."""


@dataclass(frozen=True)
class LimitCurve:
    """The ROC of two unit Gaussians that lie μ apart: TPR = Φ(Φ⁻¹(FPR) + μ)."""

    mu: float

    @classmethod
    def through(cls, fpr: float, tpr: float) -> Self:
        """The curve that passes through this point."""
        return cls(float(special.ndtri(tpr) - special.ndtri(fpr)))

    def tpr_at(self, fpr: Any) -> Any:
        """The most members that may be found at this FPR, or at each of an array of them."""
        return special.ndtr(special.ndtri(fpr) + self.mu)


class Policy(Settings):
    """
    No attack may find more than `max_tpr` of the members at a false-positive rate of `fpr`.

    Attributes:
        max_group_tpr: The same limit for each class and each `report.by` group, against its own
            non-members. By default it follows from `max_tpr`, and is 0.2 for 0.05.
        release: Whether the model's file is judged, or only its answers. By default the file,
            where the user gives one.
        basis: Whether the verdict rests on the model and its hold-out, or on retrained models.
            By default the model, where its hold-out is large enough.
        member_share: The share of members among the people whom an attacker would try.
    """

    max_tpr: float = Field(0.05, gt=0, lt=1)
    fpr: float = Field(0.01, ge=1e-6, lt=1)
    max_group_tpr: float | None = Field(None, gt=0, lt=1)
    release: Literal["file", "answers"] | None = None
    basis: Literal["model", "recipe"] | None = None
    member_share: float = Field(0.01, gt=0, lt=1)

    @model_validator(mode="after")
    def _attainable(self) -> Self:
        for name, limit in (("max_tpr", self.max_tpr), ("max_group_tpr", self.max_group_tpr)):
            if limit is not None and limit <= self.fpr:
                raise ValueError(
                    f"guessing already finds {self.fpr} of the members, so {name} must be above "
                    "fpr. Both are fractions: 5% is 0.05."
                )
        return self

    @property
    def curve(self) -> LimitCurve:
        """The limit at every FPR."""
        return LimitCurve.through(self.fpr, self.max_tpr)

    @property
    def group_curve(self) -> LimitCurve:
        """The limit at every FPR for one class or group."""
        if self.max_group_tpr is None:
            return LimitCurve(self.curve.mu + _GROUP_ALLOWANCE)
        return LimitCurve.through(self.fpr, self.max_group_tpr)

    @property
    def group_limit(self) -> float:
        """The limit at `fpr` for one class or group."""
        return self.max_group_tpr or float(self.group_curve.tpr_at(self.fpr))

    @property
    def non_members_needed(self) -> int:
        """How many non-members it takes for ten of them to lie above the threshold."""
        return int(np.ceil(round(10 / self.fpr, 6)))

    def can_judge(self, members: int, non_members: int) -> bool:
        """Whether so many are enough for a pass at `fpr`."""
        return members >= LEAST_MEMBERS and non_members >= self.non_members_needed
