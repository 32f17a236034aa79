"""What every membership attack is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from leaklab.access import Access
from leaklab.attacks.base import Attack
from leaklab.attacks.membership.view import AttackerView
from leaklab.models.store.request import Request


@dataclass(frozen=True, eq=False)
class Control:
    """Scores to compare an attack's with. One that `is_blind` cannot know who is a member."""

    title: str
    values: np.ndarray
    is_blind: bool = False


@dataclass(frozen=True)
class ReportSection:
    """
    An attack's own part of the report. It is shared, so it must hold no ids and no cells.

    Attributes:
        table: A header, and then rows.
        plots_features: Whether to draw the attack's `features` in two dimensions.
    """

    text: str = ""
    table: Sequence[Sequence[str]] = ()
    plots_features: bool = False


@dataclass(frozen=True, eq=False)
class Scores:
    """
    What a membership attack makes of the candidates.

    Attributes:
        values: One float64 per candidate. Higher means member, and NaN means not scored.
        decisions: The attack's own member calls, if it makes any.
        chosen: What the attack tuned, and to which values.
        features: What an attack model saw of each candidate, shaped (candidates, features).
        notes: What the reader of the result should know.
        probabilities: Of membership, for an attack that is calibrated.
        uncertainty: Of each probability.
        controls: By name, scores from simpler sources, to be judged on the same records.
        section: What else the attack has to show in the report.
    """

    values: np.ndarray
    decisions: np.ndarray | None = None
    chosen: Mapping[str, float | str] = field(default_factory=dict)
    features: np.ndarray | None = None
    notes: Sequence[str] = ()
    probabilities: np.ndarray | None = None
    uncertainty: np.ndarray | None = None
    controls: Mapping[str, Control] = field(default_factory=dict)
    section: ReportSection | None = None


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


class MembershipAttack(Attack, ABC):
    """
    An attack that scores each candidate: the higher, the likelier that it is a member.

    Attributes:
        scores_people: Whether it gives all the rows of a person that person's score. The scores
            of any other attack are summed by person for it.
    """

    fallback = "lira"
    scores_people: ClassVar[bool] = False

    @property
    def can_rehearse(self) -> bool:
        """Whether it can be tried on the shadows."""
        return type(self).rehearse is not MembershipAttack.rehearse

    @property
    def is_strong(self) -> bool:
        """Whether it calibrates each record on shadows with and without it."""
        return False

    def reads(self, view: AttackerView) -> Access:
        """What it needs, and what it uses besides where the target offers it."""
        return self.needs

    def disclosure(self, view: AttackerView) -> Disclosure:
        """What it asks to be told about the candidates. By default, nothing."""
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
    def score(self, view: AttackerView) -> Scores:
        """One score per candidate, in the order of `view.candidates`."""
