"""Adversary 2 of ML-Leaks: the shadow learns another data set."""

from dataclasses import replace
from typing import Annotated

from pydantic import PositiveInt

from leaklab.attacks.membership.attack import Scores
from leaklab.attacks.membership.ml_leaks.attack_model import TopProbabilitiesAttack
from leaklab.attacks.membership.pool import RecordPool
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.dataset import Dataset
from leaklab.data.splits.membership import Splitter
from leaklab.models.recipe import Recipe
from leaklab.models.store.request import Request
from leaklab.settings import Choice


class MlLeaks2(TopProbabilitiesAttack):
    """
    Adversary 2 of ML-Leaks (Salem et al., 2019): adversary 1, with a shadow on other data.

        score = g(the target's three largest probabilities)

    The shadow is the one that adversary 1 would train on `dataset`. It does not depend on the
    target, so one shadow serves every target of a sweep.
    """

    dataset: Annotated[Dataset, Choice("dataset", Dataset)]
    shadow: Annotated[Recipe, Choice("target", Recipe)]
    max_members: PositiveInt = 10_520

    def requests(self, view: AttackerView) -> list[Request]:
        data = replace(view.load(self.dataset), is_member=None)
        split = Splitter(max_members=self.max_members).split(data, view.shadows.seed)
        pool = RecordPool(split.records, len(split.is_member), int(split.is_member.sum()))
        return [replace(view.shadows, pool=pool).disjoint_request(0, self.shadow)]

    def score(self, view: AttackerView) -> Scores:
        note = f"its shadow learned {view.load(self.dataset).name}."
        return replace(super().score(view), notes=[note])
