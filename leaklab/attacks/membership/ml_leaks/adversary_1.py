"""Adversary 1 of ML-Leaks (Salem et al., 2019): a shadow on data like the target's."""

from typing import Annotated

from pydantic import Field

from leaklab.attacks.membership.ml_leaks.attack_model import TopProbabilitiesAttack
from leaklab.attacks.membership.view import AttackerView
from leaklab.models.recipe import Recipe
from leaklab.models.store.request import Request
from leaklab.settings import Choice


class MlLeaks1(TopProbabilitiesAttack):
    """
    Adversary 1 of ML-Leaks (Salem et al., 2019): a shadow on data like the target's.

        score = g(the target's three largest probabilities)

    g is a network that learned the log-odds of membership from the shadow's members and
    non-members. `shadow` is the shadows' recipe, by default the target's.
    """

    shadows: int = Field(1, ge=1, le=1024)
    shadow: Annotated[Recipe | None, Choice("target", Recipe)] = None

    def requests(self, view: AttackerView) -> list[Request]:
        return [view.disjoint_request(index, self.shadow) for index in range(self.shadows)]
