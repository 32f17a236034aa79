"""Asking for trained models' answers without caring whether they are cached."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from leaklab.data.records import Records
from leaklab.data.tasks import Signals
from leaklab.hashing import digest
from leaklab.models.inspection.opened import OpenedModel
from leaklab.models.plan import Plan
from leaklab.models.recipe import Model, Recipe

Measure = Callable[[OpenedModel, int], np.ndarray]


@dataclass(frozen=True, eq=False)
class Probe:
    """
    A measurement of a model's file, which is taken where the model is trained, and cached.

    Attributes:
        key: A digest of all that shapes it, other than the model and the records.
        measure: Gives one number per record, from the file and its number of training rows.
    """

    key: str
    measure: Measure


@dataclass(frozen=True, eq=False)
class Question:
    """What one model is asked about some records: its outputs, or a probe's measurements."""

    records: Records
    probe: Probe | None = None

    @property
    def name(self) -> str:
        """Of the answer in the cache."""
        return digest(self.records.digest, self.probe.key) if self.probe else self.records.digest


@dataclass(frozen=True, eq=False)
class Request:
    """
    Train `plans` on `records` by `recipe`, and put `queries` to each model.

    Attributes:
        keep: Store the models whatever that costs, because more queries will follow.
        probe: Tries the queries on each model's file, in place of asking the model.
    """

    recipe: Recipe
    records: Records
    plans: Sequence[Plan]
    queries: Records
    keep: bool = False
    probe: Probe | None = None

    @property
    def question(self) -> Question:
        """What each of its models is asked."""
        return Question(self.queries, self.probe)


class ModelStore(Protocol):
    """Serves requests for trained models and their answers."""

    def run(self, requests: Sequence[Request]) -> None:
        """Train together whatever these requests lack."""

    def signals(self, request: Request) -> Signals:
        """The models' answers, shaped (plans, queries, …)."""

    def measurements(self, request: Request) -> np.ndarray:
        """What the request's probe measures, shaped (plans, queries)."""

    def models(self, request: Request) -> list[Model]:
        """The models themselves, for attacks that read weights."""
