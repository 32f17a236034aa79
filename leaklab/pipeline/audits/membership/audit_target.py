"""The model under audit, and how it is made if the pipeline trains it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from leaklab.attacks.membership.pool import MAX_POPULATION
from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.data.splits.membership import Split
from leaklab.data.tasks import Signals
from leaklab.defenses.defense import defend
from leaklab.hashing import derive_seed
from leaklab.models.external.provenance import Provenance
from leaklab.models.plan import Plan
from leaklab.models.recipe import Recipe, guarantee_of
from leaklab.models.store.cached_store import cached_target
from leaklab.models.store.request import Request
from leaklab.models.target import Target
from leaklab.pipeline.audits.base import AuditSetup


@dataclass(frozen=True, eq=False)
class AuditTarget:
    """
    The model under audit, and what the pipeline knows of it that an attacker does not.

    Attributes:
        target: What attacks query, before any output defense.
        recipe: The shadows' recipe, before any defense.
        population: How many auxiliary records it may be asked about.
        request: What trains it, if the pipeline does.
        limits: Why a pass cannot be given.
        anatomy: What its steps received in training, if its shadows are clones.
        provenance: What identifies a user's model.
    """

    target: Target
    split: Split
    recipe: Recipe
    population: int = 0
    fingerprint: str | None = None
    request: Request | None = None
    own_recipe: bool = True
    limits: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    anatomy: dict[str, Any] = field(default_factory=dict)
    provenance: Provenance | None = None

    @cached_property
    def queries(self) -> Records:
        """What it is asked about: the candidates, then any population."""
        return self.split.records[: len(self.split.is_member) + self.population]

    @cached_property
    def answers(self) -> Signals:
        """Its answers to those."""
        return self.target.query(self.queries)

    def without_hold_out(self) -> "AuditTarget":
        """The same with its members as the only candidates. It is not asked about them again."""
        split = self.split
        members = np.flatnonzero(split.is_member)
        kept = np.concatenate([members, np.arange(len(split.is_member), len(split.records))])
        asked = kept[: len(members) + self.population]
        known = split.records[asked].digest

        def query(records: Records) -> Signals:
            is_known = records.digest == known
            return self.answers.records(asked) if is_known else self.target.query(records)

        of_members = Split(
            split.records[kept], split.rows[kept], split.is_member[members], split.left_out
        )
        return replace(self, target=replace(self.target, query=query), split=of_members)


class TargetBuilder(ABC):
    """Makes the audit's target. `data` is the data set in the form that the target takes."""

    data: Data

    @abstractmethod
    def build(self, split: Split) -> AuditTarget:
        """The target, whose members are those of the split."""

    def previews(self, split: Split) -> Iterator[AuditTarget]:
        """What is known of a target before its answers are paid for, to check the attacks on."""
        yield from ()


class TrainedTargetBuilder(TargetBuilder):
    """Makes a target that the pipeline trains."""

    def __init__(self, recipe: Recipe, setup: AuditSetup, data: Data) -> None:
        self.recipe, self.setup = recipe, setup
        self.data = data.for_own_training(recipe.task)

    def build(self, split: Split) -> AuditTarget:
        setup, records = self.setup, split.records
        defended = defend(self.recipe, setup.defenses)
        plan = Plan(np.flatnonzero(split.is_member), derive_seed(setup.seed, "target"))
        request = Request(defended, records, [plan], records)
        defended.check(records)
        guarantee_of(defended, records, len(plan.rows))  # Raises if the budget cannot be met.
        setup.store.check([request])
        return AuditTarget(
            cached_target(setup.store, request),
            split,
            self.recipe,
            population=population_size(records),
            fingerprint=setup.store.keys(request)[0],
            request=request,
        )


def population_size(records: Records) -> int:
    """How many auxiliary records a target of this task may be asked about for nothing."""
    return MAX_POPULATION if records.task.has_cheap_queries else 0
