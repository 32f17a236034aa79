"""All that the threat model grants a membership attacker."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from leaklab.attacks.membership.shadows import Calibration, ShadowSettings, block_size, shadow_masks
from leaklab.data.dataset import Data, Dataset
from leaklab.data.records import Records
from leaklab.errors import UnmetNeedError
from leaklab.hashing import derive_seed, stream
from leaklab.models.plan import Plan
from leaklab.models.recipe import Recipe
from leaklab.models.signals import Signals
from leaklab.models.store.request import ModelStore, Request
from leaklab.models.target import Target

MAX_POPULATION = 10_000
_MIN_SHADOW_OUT = 50
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class DeclaredMembers:
    """Candidates whose membership is declared to the attack."""

    rows: np.ndarray
    is_member: np.ndarray


@dataclass(frozen=True, eq=False)
class AttackerView:
    """
    Attributes:
        records: The shuffled candidates, then the auxiliary records.
        training_size: How many rows the target trained on, but not which.
        recipe: How the attacker trains shadows.
        population: The most auxiliary records that the target is asked about.
        defend: Adds to another recipe those of the target's defenses that it can take.
        load: Reads a data set of the attacker's own.
        known: Given only to an attack whose `disclosure` asks for it, as is `grouping`.
        memo: Where an attack that runs once per fold keeps what all its runs share.
    """

    target: Target
    records: Records
    candidate_count: int
    training_size: int
    recipe: Recipe
    store: ModelStore
    shadows: ShadowSettings
    seed: int
    population: int = MAX_POPULATION
    defend: Callable[[Recipe], Recipe] = lambda recipe: recipe
    load: Callable[[Dataset], Data] = lambda dataset: dataset.load(Path())
    known: DeclaredMembers | None = None
    grouping: np.ndarray | None = None
    memo: dict[Any, Any] = field(default_factory=dict)

    @property
    def groups(self) -> np.ndarray:
        """A number per candidate, equal within a group."""
        return np.arange(self.candidate_count) if self.grouping is None else self.grouping

    @property
    def has_disjoint_data(self) -> bool:
        return len(self.records) - self.candidate_count >= self._disjoint_size

    @property
    def _disjoint_size(self) -> int:
        return self.training_size + min(self.training_size, _MIN_SHADOW_OUT)

    @cached_property
    def candidates(self) -> Records:
        return self.records[: self.candidate_count]

    @cached_property
    def auxiliary(self) -> Records:
        return self.records[self.candidate_count :]

    @cached_property
    def queries(self) -> Records:
        """What all attacks ask about: the candidates and, where queries are cheap, a population."""
        return self.records[: self.candidate_count + self.population]

    @cached_property
    def answers(self) -> Signals:
        """The target's answers to `queries`."""
        return self.target.query(self.queries)

    @cached_property
    def signals(self) -> Signals:
        """The target's answers on the candidates."""
        return self.answers.records(slice(self.candidate_count))

    def remembered(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something once for this target and these shadows, however often it is asked."""
        if (place := (key, id(self.target), self.shadows)) not in self.memo:
            self.memo[place] = compute()
        return self.memo[place]

    @property
    def lab(self) -> ModelStore:
        """The model store, by the name that the manual gives it."""
        return self.store

    def generator(self, *purpose: str | int) -> np.random.Generator:
        return stream(self.seed, "attacker", *purpose)

    def calibration_request(self, count: int | None = None) -> Request:
        """The first `count` of the shadows that train on random sets of candidates."""
        plans = [
            Plan(np.flatnonzero(mask), derive_seed(self.seed, "shadow") + index)
            for index, mask in enumerate(self._masks(count))
        ]
        return Request(self.recipe, self.records, plans, self.queries)

    def calibration(self, count: int | None = None) -> Calibration:
        signals = self.store.signals(self.calibration_request(count))
        return Calibration(signals, self._masks(count), self.block)

    def disjoint_request(self, index: int = 0, recipe: Recipe | None = None) -> Request:
        """
        A shadow that trains on auxiliary records alone.

        Its queries are its `training_size` members, then up to as many non-members.
        """
        size, available = self.training_size, len(self.auxiliary)
        if available < (needed := self._disjoint_size):
            raise UnmetNeedError(
                f"it needs {needed:,} auxiliary records apart from the candidates, and there are "
                f"{available:,}. Lower split.members and split.non_members, give dataset.aux_path "
                "with dataset.member, or use adversary=lira."
            )
        order = self.generator("disjoint", index).permutation(available)
        rows = self.candidate_count + order[: 2 * size]
        plan = Plan(rows[:size], derive_seed(self.seed, "disjoint") + index)
        recipe = self.defend(recipe) if recipe else self.recipe
        return Request(recipe, self.records, [plan], self.records[rows])

    @property
    def block(self) -> int:
        return block_size(self.candidate_count, self.training_size)

    def _masks(self, count: int | None) -> np.ndarray:
        count = count or self.shadows.count_for(self.block)
        return shadow_masks(self.candidate_count, self.training_size, count, self.seed)
