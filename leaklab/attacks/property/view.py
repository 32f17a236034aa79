"""All that the threat model grants a property attacker."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from leaklab.data.records import Records
from leaklab.data.splits.worlds import Pool, Share
from leaklab.data.tasks import Signals
from leaklab.data.tasks.base import LOG_FLOOR
from leaklab.errors import InputError
from leaklab.hashing import derive_seed, stream
from leaklab.models.plan import Plan
from leaklab.models.recipe import Recipe
from leaklab.models.store.request import ModelStore, Request
from leaklab.settings import Settings

MAX_REPEATS = 20
_CLEAN_SHADOWS = 2
_CLEAN_QUERIES = 1000
_SUB_SHARES = (0.01, 0.04)


class PoisonSettings(Settings):
    """
    The `poison.*` settings: a share of the training rows, or a number of them.

    With neither given, the property's usual amount is taken, or else the planner's.
    """

    rate: Share | Literal["auto"] | None = None
    count: int | None = Field(None, ge=0, le=1_000_000)


@dataclass(frozen=True, eq=False)
class Poison:
    """Rows of the attacker's choice, all relabelled `label`."""

    rows: np.ndarray
    label: int

    def upper_world(self, levels: Sequence[float]) -> int:
        """
        The world with the higher signals.

        Poison sways the smaller share more, whatever a few noisy shadows show. Without poison, only
        the shadows' `levels` can tell.
        """
        return 0 if len(self.rows) else int(levels[1] > levels[0])

    def plan(self, records: Records, clean: np.ndarray, seed: int) -> Plan:
        """The plan of a model that trains on these clean rows and on the poison."""
        labels = np.concatenate([records.labels[clean], np.full(len(self.rows), self.label)])
        return Plan(np.concatenate([clean, self.rows]), seed, labels)


NO_POISON = Poison(np.zeros(0, int), 0)


@dataclass(frozen=True, eq=False)
class Subgroup:
    """
    The records that an attack poisons and queries: the property's, or some of them.

    Attributes:
        victim: The majority label v. The poison carries the other.
        victim_share: π.
        part: ρ, the subgroup's share of the property.
        rows: Its fresh rows with the victim label. Poison comes off the front, queries off the end.
    """

    name: str
    victim: int
    victim_share: float
    part: float
    rows: np.ndarray

    def poison(self, count: int) -> Poison:
        """So many rows of poison. At least half of the subgroup's rows are kept for queries."""
        source = self.rows[: len(self.rows) // 2]
        if count > MAX_REPEATS * len(source):
            raise InputError(
                f"{count:,} poison rows are too many for the {len(source):,} records of "
                f"{self.name} that the attacker has. Lower poison.rate or game.rows."
            )
        return Poison(np.resize(source, count), 1 - self.victim)

    def queries(self, poison: Poison, count: int) -> np.ndarray:
        """Up to so many of its rows that are not in the poison."""
        return self.rows[~np.isin(self.rows, poison.rows)][::-1][:count]

    def signals(self, answers: Signals) -> np.ndarray:
        """φ for the poison's label, shaped like the answers without their class axis."""
        logits = answers.logits.astype(np.float64)
        signals = logits[..., 1 - self.victim] - logits[..., self.victim]
        return np.nan_to_num(signals, neginf=LOG_FLOOR, posinf=-LOG_FLOOR)


@dataclass(frozen=True, eq=False)
class PropertyView:
    """
    The attacker's records and shadows, and what it knows of the game. The world is not here.

    Attributes:
        pool: The attacker's rows of `records`, for shadows.
        fresh: Rows that no model trains on, except as poison.
        in_sub: Marks the records that meet the property's narrower condition, if it has one.
        size: The number of rows that the target trains on, poison included.
        rate: The share of poison that the user or the property names. None leaves it to theory.
        rate_is_given: Whether it was the user.
        shadows: Per world.
        budget: The most queries that the target answers.
        store: Serves the shadows' answers, behind any output defenses that the attacker knows of.
    """

    records: Records
    pool: Pool
    fresh: np.ndarray
    has_property: np.ndarray
    in_sub: np.ndarray | None
    shares: tuple[float, float]
    size: int
    rate: float | None
    rate_is_given: bool
    shadows: int
    budget: int | None
    recipe: Recipe
    store: ModelStore
    unfiltered_store: ModelStore
    seed: int

    @property
    def lab(self) -> ModelStore:
        """The store that serves the shadows' answers: `store`."""
        return self.store

    def generator(self, *purpose: str | int) -> np.random.Generator:
        """Random numbers that no other attack disturbs."""
        return stream(self.seed, "attacker", *purpose)

    def allowed(self, queries: int) -> int:
        """How many of so many queries the budget allows."""
        return min(queries, self.budget or queries)

    def subgroup(self, narrow: bool = False) -> Subgroup:
        """
        The records with the property or, if `narrow`, those with a sub-property if there is one.
        """
        if narrow and self._narrower is not None:
            name, mask = self._narrower
            return self.group_of(name, self.has_property & mask)
        return self.group_of("the property", self.has_property)

    def group_of(self, name: str, mask: np.ndarray) -> Subgroup:
        """The subgroup of the records that `mask` marks."""
        labels = self.records.labels
        held = np.concatenate([self.pool.having, self.pool.lacking, self.fresh])
        counts = np.bincount(labels[held[mask[held]]], minlength=2)
        victim = int(counts.argmax())
        rows = self.fresh[mask[self.fresh] & (labels[self.fresh] == victim)]
        if len(rows) < 2:
            raise InputError(
                f"The attacker has {len(rows)} fresh records of {name} to poison and query, and "
                "needs at least 2. Widen property.where or property.sub."
            )
        part = counts.sum() / self.has_property[held].sum()
        return Subgroup(name, victim, counts[victim] / counts.sum(), part, rows)

    def shadows_at(
        self, share: float, poison: Poison, queries: np.ndarray, count: int, size: int | None = None
    ) -> Request:
        """So many poisoned shadows, in whose clean rows the property has this share."""
        plans, clean = [], (size or self.size) - len(poison.rows)
        first = derive_seed(self.seed, "shadow", str(share))
        for index in range(count):
            rows = self.pool.draw(share, clean, self.generator("shadow", str(share), index))
            plans.append(poison.plan(self.records, rows, first + index))
        return Request(self.recipe, self.records, plans, self.records[queries])

    def both_worlds(
        self, poison: Poison, queries: np.ndarray, count: int | None = None
    ) -> list[Request]:
        """The poisoned shadows of World 0, and those of World 1."""
        return [self.shadows_at(t, poison, queries, count or self.shadows) for t in self.shares]

    def clean_request(self, group: Subgroup) -> Request:
        """Unpoisoned shadows of World 0, from which theory predicts the poisoned signals."""
        queries = group.queries(NO_POISON, _CLEAN_QUERIES)
        return self.shadows_at(self.shares[0], NO_POISON, queries, _CLEAN_SHADOWS)

    def clean_signals(self, group: Subgroup) -> np.ndarray:
        """The unpoisoned shadows' signals. They show logits, whatever the target hides."""
        return group.signals(self.unfiltered_store.signals(self.clean_request(group)))

    @cached_property
    def _narrower(self) -> tuple[str, np.ndarray] | None:
        """
        The given sub-property or, for a large property, the one value of one column that leaves
        1 to 4% of World 0 with the clearest majority label.
        """
        if self.in_sub is not None:
            return "the sub-property", self.in_sub
        columns, having = self.records.columns, self.pool.having
        if columns is None or self.shares[0] <= _SUB_SHARES[1]:
            return None
        options = []
        for name, column in columns.select_dtypes(exclude="number").items():
            groups = pd.Series(self.records.labels[having]).groupby(column.iloc[having].to_numpy())
            for value, (count, mean) in groups.agg(["size", "mean"]).iterrows():
                if _SUB_SHARES[0] <= self.shares[0] * count / len(having) <= _SUB_SHARES[1]:
                    options.append((abs(mean - 0.5), count, name, value))
        if not options:
            return None
        *_, name, value = max(options)
        mask = (columns[name] == value).to_numpy(bool, na_value=False)
        return f"the sub-property {name}={value}", mask
