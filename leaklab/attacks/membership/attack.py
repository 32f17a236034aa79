"""What every membership attack is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from leaklab.attacks.membership.view import AttackerView
from leaklab.models.lab import Request
from leaklab.models.target import Access
from leaklab.settings import Settings


@dataclass(frozen=True, eq=False)
class Scores:
    """
    Attributes:
        values: One float64 per candidate. Higher means member, and NaN means not scored.
        decisions: The attack's own member calls, if it makes any.
        chosen: What the attack tuned, and to which values.
        features: What an attack model saw of each candidate, shaped (candidates, features).
        notes: What the reader of the result should know.
    """

    values: np.ndarray
    decisions: np.ndarray | None = None
    chosen: Mapping[str, float | str] = field(default_factory=dict)
    features: np.ndarray | None = None
    notes: Sequence[str] = ()


class MembershipAttack(Settings, ABC):
    needs: ClassVar[Access] = Access.PROBABILITIES

    def requests(self, view: AttackerView) -> Sequence[Request]:
        """
        The shadows that `score` will read, so that all attacks' shadows can train together.

        Called before any training. Raises `UnmetNeedError` if the attack cannot run.
        """
        return []

    @abstractmethod
    def score(self, view: AttackerView) -> Scores: ...
