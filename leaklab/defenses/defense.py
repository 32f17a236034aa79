"""What every defense is, and the order in which defenses compose."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from enum import IntEnum, auto
from typing import ClassVar

from leaklab.errors import InputError
from leaklab.models.recipe import Recipe
from leaklab.settings import Settings


class Stage(IntEnum):
    ROWS = auto()
    ARCHITECTURE = auto()
    OPTIMISER = auto()
    ENSEMBLE = auto()
    OUTPUT = auto()


class UnsupportedError(InputError):
    """This defense cannot act on this recipe."""


class Defense(Settings, ABC):
    stage: ClassVar[Stage]

    @abstractmethod
    def apply(self, recipe: Recipe) -> Recipe:
        """The defended recipe. Raises `UnsupportedError` before any training."""


def defend(recipe: Recipe, defenses: Iterable[Defense], skip_unfit: bool = False) -> Recipe:
    """Apply the defenses stage by stage, and within a stage in the order given."""
    for defense in sorted(defenses, key=lambda defense: defense.stage):
        try:
            recipe = defense.apply(recipe)
        except UnsupportedError:
            if not skip_unfit:
                raise
    return recipe
