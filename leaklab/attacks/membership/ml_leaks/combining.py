"""ML-Leaks' combining attack, for a target of unknown type."""

from typing import Annotated

from pydantic import Field

from leaklab.attacks.membership.ml_leaks.attack_model import TopProbabilitiesAttack
from leaklab.attacks.membership.view import AttackerView
from leaklab.models.recipe import Recipe
from leaklab.models.store.request import Request
from leaklab.settings import Choice


class MlLeaksCombining(TopProbabilitiesAttack):
    """
    The combining attack of ML-Leaks (Salem et al., 2019), for a target of unknown type.

        score = g(the target's three largest probabilities)

    One shadow of each type trains on the same rows, and their examples are pooled.
    """

    types: Annotated[tuple[Recipe, ...], Choice("target", Recipe), Field(min_length=1)]

    def requests(self, view: AttackerView) -> list[Request]:
        return [view.disjoint_request(0, recipe) for recipe in self.types]
