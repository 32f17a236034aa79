"""What every defense is, and the order in which defenses compose."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from enum import IntEnum, auto
from typing import ClassVar

from leaklab.access import Access
from leaklab.errors import SettingError
from leaklab.models.recipe import Recipe
from leaklab.settings import Settings


class Stage(IntEnum):
    """The order of wrapping. A defense of the rows acts first, so it wraps all the training."""

    ARCHITECTURE = auto()
    OPTIMISER = auto()
    GRADIENTS = auto()
    ENSEMBLE = auto()
    ROWS = auto()
    OUTPUT = auto()


class UnsupportedError(SettingError):
    """This defense cannot act on this recipe."""


class Defense(Settings, ABC):
    """A change to how a model is trained or what it shows. `stage` says when it acts."""

    stage: ClassVar[Stage]

    @abstractmethod
    def apply(self, recipe: Recipe) -> Recipe:
        """The defended recipe. Raises `UnsupportedError` before any training."""


def require_classifier(recipe: Recipe, name: str) -> None:
    """Raise `UnsupportedError` unless the recipe's models predict classes."""
    if Access.LABELS not in recipe.offers:
        raise UnsupportedError(f"{name} needs a classifier. Try defense=l2 or defense=dp_sgd.")


def defend(recipe: Recipe, defenses: Iterable[Defense], skip_unfit: bool = False) -> Recipe:
    """Apply the defenses stage by stage, and within a stage in the order given."""
    for defense in sorted(defenses, key=lambda defense: defense.stage):
        try:
            recipe = defense.apply(recipe)
        except UnsupportedError:
            if not skip_unfit:
                raise
    return recipe
