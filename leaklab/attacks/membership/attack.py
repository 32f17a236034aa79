"""What every membership attack is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from leaklab.attacks.membership.view import AttackerView
from leaklab.models.store.request import Request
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
        probabilities: Of membership, for an attack that is calibrated.
        controls: Scores from simpler sources, judged on the same records.
    """

    values: np.ndarray
    decisions: np.ndarray | None = None
    chosen: Mapping[str, float | str] = field(default_factory=dict)
    features: np.ndarray | None = None
    notes: Sequence[str] = ()
    probabilities: np.ndarray | None = None
    uncertainty: np.ndarray | None = None
    controls: Mapping[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Disclosure:
    """
    What an attack asks to be told, as the model's owner can.

    Attributes:
        known_share: Of the candidates, whose membership it learns. They are not scored.
        group_size: It scores groups that are known to be all members or all non-members.
    """

    known_share: float = 0.0
    group_size: int = 1


class MembershipAttack(Settings, ABC):
    needs: ClassVar[Access] = Access.PROBABILITIES

    @property
    def is_strong(self) -> bool:
        """Whether it calibrates each record on shadows with and without it."""
        return False

    def reads(self, view: AttackerView) -> Access:
        """What it needs, and what it uses besides where the target offers it."""
        return self.needs

    def disclosure(self, view: AttackerView) -> Disclosure:
        return Disclosure()

    def requests(self, view: AttackerView) -> Sequence[Request]:
        """
        The shadows that `score` will read, so that all attacks' shadows can train together.

        Called before any training. Raises `UnmetNeedError` if the attack cannot run.
        """
        return []

    def rehearse(self, view: AttackerView) -> np.ndarray | None:
        """
        The scores that it gives when each of `view.calibration().played` shadows is the target.

        Shaped (shadows, candidates), or None for an attack that cannot be tried on the shadows.
        """
        return None

    @abstractmethod
    def score(self, view: AttackerView) -> Scores: ...
