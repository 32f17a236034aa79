"""Asking for trained models' answers without caring whether they are cached."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from leaklab.data.records import Records
from leaklab.data.tasks import Signals
from leaklab.models.plan import Plan
from leaklab.models.recipe import Model, Recipe


@dataclass(frozen=True, eq=False)
class Request:
    """
    Train `plans` on `records` by `recipe`, and put `queries` to each model.

    Attributes:
        keep: Store the models whatever that costs, because more queries will follow.
    """

    recipe: Recipe
    records: Records
    plans: Sequence[Plan]
    queries: Records
    keep: bool = False


class ModelStore(Protocol):
    """Serves requests for trained models and their answers."""

    def run(self, requests: Sequence[Request]) -> None:
        """Train together whatever these requests lack."""

    def signals(self, request: Request) -> Signals:
        """The models' answers, shaped (plans, queries, …)."""

    def models(self, request: Request) -> list[Model]:
        """The models themselves, for attacks that read weights."""
