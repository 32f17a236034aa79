"""All that the threat model grants a membership attacker."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from leaklab.attacks.membership.calibration import Calibration
from leaklab.attacks.membership.pool import RecordPool
from leaklab.attacks.membership.shadow_models import ShadowModels
from leaklab.data.dataset import Data, Dataset
from leaklab.data.records import Records
from leaklab.data.tasks import Signals
from leaklab.hashing import stream
from leaklab.models.inspection.opened import OpenedModel
from leaklab.models.recipe import Recipe
from leaklab.models.store.request import ModelStore, Request
from leaklab.models.target import Target

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Disclosed:
    """
    What an attack is told because its `disclosure` asks for it.

    Attributes:
        rows: The candidates whose membership is declared, in `is_member`.
        groups: A number per candidate, equal within a group that is scored as one.
    """

    rows: np.ndarray
    is_member: np.ndarray
    groups: np.ndarray


@dataclass(frozen=True, eq=False)
class AttackerView:
    """
    A target to query, and shadows to compare it with. The truth about the target is not here.

    Attributes:
        load: Reads a data set of the attacker's own.
        memo: Where an attack that runs more than once keeps what its runs share.
    """

    target: Target
    shadows: ShadowModels
    load: Callable[[Dataset], Data] = lambda dataset: dataset.load(Path())
    disclosed: Disclosed | None = None
    memo: dict[Any, Any] = field(default_factory=dict)

    @property
    def pool(self) -> RecordPool:
        """All the records, and how many of them are candidates and members."""
        return self.shadows.pool

    @property
    def candidates(self) -> Records:
        """The records to be scored."""
        return self.pool.candidates

    @property
    def auxiliary(self) -> Records:
        """The attacker's own records, none of which is a member."""
        return self.pool.auxiliary

    @cached_property
    def answers(self) -> Signals:
        """The target's answers on the candidates and then the population."""
        return self.target.query(self.pool.queries)

    @cached_property
    def signals(self) -> Signals:
        """The target's answers on the candidates."""
        return self.answers.records(slice(self.pool.candidate_count))

    @cached_property
    def base_signals(self) -> Signals:
        """The answers of the target's base on the candidates. They need `Access.BASE_MODEL`."""
        assert self.target.query_base
        return self.target.query_base(self.candidates)

    @cached_property
    def file(self) -> OpenedModel:
        """The target's file, with the candidates to try on it. It needs `Access.FILE`."""
        assert self.target.open_file
        return self.target.open_file(self.candidates)

    @property
    def lab(self) -> ModelStore:
        """The store that serves the shadows' answers: `shadows.store`."""
        return self.shadows.store

    def calibration_request(self, count: int | None = None) -> Request:
        """The shadows that train on random sets of candidates."""
        return self.shadows.calibration_request(count)

    def calibration(self, count: int | None = None) -> Calibration:
        """Those shadows' answers, and which candidates each trained on."""
        return self.shadows.calibration(count)

    def disjoint_request(self, index: int = 0, recipe: Recipe | None = None) -> Request:
        """A shadow that trains on auxiliary records alone."""
        return self.shadows.disjoint_request(index, recipe)

    def generator(self, *purpose: str | int) -> np.random.Generator:
        """Random numbers that no other attack disturbs."""
        return stream(self.shadows.seed, "attacker", *purpose)

    def remembered(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something once for this target and these shadows, however often it is asked."""
        if (place := (key, self.target, self.shadows)) not in self.memo:
            self.memo[place] = compute()
        return self.memo[place]
