"""What every property attack is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from leaklab.attacks.base import Attack
from leaklab.attacks.property.view import Poison, PropertyView, Subgroup
from leaklab.data.tasks import Signals
from leaklab.models.store.request import Request


@dataclass(frozen=True, eq=False)
class Campaign:
    """
    What an attack decides before the target is trained.

    Attributes:
        queries: The rows to ask each target about.
        shadows: What `PropertyAttack.guesser` will read. They train together with the targets.
    """

    group: Subgroup
    poison: Poison
    queries: np.ndarray
    shadows: Sequence[Request]
    chosen: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Guesser:
    """
    What an attack makes of its shadows: a rule to apply to each target.

    Attributes:
        guess: From one target's answers to its world, 0 or 1, or to the property's share.
        predicted: By world, the signals that theory expects.
    """

    guess: Callable[[Signals], float]
    chosen: Mapping[str, Any] = field(default_factory=dict)
    predicted: Mapping[int, np.ndarray] = field(default_factory=dict)


class PropertyAttack(Attack, ABC):
    """An attack that poisons the training data, and then guesses how common a property is."""

    fallback = "snap_label_only"
    guesses_world: ClassVar[bool] = True
    """If not, it estimates the share."""

    queries: int = Field(1000, ge=1, le=100_000)

    def check(self, view: PropertyView) -> None:
        """Raise `InputError` before any training if the attack cannot run."""
        view.subgroup().poison(round((view.rate or 0) * view.size))

    @abstractmethod
    def campaign(self, view: PropertyView) -> Campaign:
        """Choose the poison, the queries and the shadows, before any target is trained."""

    @abstractmethod
    def guesser(self, view: PropertyView, campaign: Campaign) -> Guesser:
        """Read the campaign's trained shadows, and give the rule for guessing."""
