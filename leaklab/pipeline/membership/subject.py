"""The model under audit: one that the pipeline trains, or one that the user supplies."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from leaklab.attacks.membership.view import MAX_POPULATION
from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.data.split import Split
from leaklab.defenses.defense import Defense, defend
from leaklab.defenses.output import OutputDefense
from leaklab.errors import InputError
from leaklab.hashing import derive_seed, digest
from leaklab.models.architectures import Mlp
from leaklab.models.lab import Request
from leaklab.models.language import Gpt2
from leaklab.models.plan import Plan
from leaklab.models.recipe import Recipe
from leaklab.models.signals import Signals
from leaklab.models.supplied.base import Adapter, Reading, Supplied
from leaklab.models.supplied.reading import check_order, read, to_logits
from leaklab.models.target import Access, Target
from leaklab.pipeline.lab import CachedLab, LabTarget
from leaklab.pipeline.memory import check_memory

_STAND_INS = {
    "classes": Mlp(epochs=20),
    "tokens": Gpt2(layers=1, width=64, epochs=5, batch_size=16),
}


@dataclass(frozen=True, eq=False)
class Subject:
    """
    Attributes:
        recipe: The shadows' recipe, before any defense.
        population: How many auxiliary records it may be asked about.
        request: What trains it, if the pipeline does.
        limits: Why a pass cannot be given.
    """

    target: Target
    split: Split
    recipe: Recipe
    population: int
    identity: str | None
    request: Request | None = None
    own_recipe: bool = True
    limits: Sequence[str] = ()
    notes: Sequence[str] = ()


def _population(records: Records) -> int:
    return 0 if records.kind == "tokens" else MAX_POPULATION


def trained_subject(
    recipe: Recipe, defenses: Sequence[Defense], split: Split, lab: CachedLab, seed: int
) -> Subject:
    defended, records = defend(recipe, defenses), split.records
    plan = Plan(np.flatnonzero(split.is_member), derive_seed(seed, "target"))
    defended.check(records)
    defended.guarantee(records, len(plan.rows))
    target = LabTarget(lab, defended, records, plan)
    request = target.request(records)
    check_memory([request])
    return Subject(target, split, recipe, _population(records), lab.keys(request)[0], request)


@dataclass(eq=False)
class SuppliedTarget:
    """Its answers, in the data's classes and as any output defenses show them."""

    adapter: Adapter
    reading: Reading | None
    defenses: Sequence[OutputDefense]
    asked: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def offers(self) -> Access:
        offers = Access.black_box(self.adapter.records.kind)
        if self.reading and self.reading.output == "labels":
            offers = Access.LABELS | Access.NEW_INPUTS
        # Made-up inputs exist only in the encoded form.
        if self.adapter.records.raw is not None or self.adapter.reach == "candidates":
            offers &= ~Access.NEW_INPUTS
        offers |= Access.WEIGHTS if self.adapter.network else Access(0)
        for defense in self.defenses:
            offers &= ~defense.hides
        return offers

    def query(self, records: Records) -> Signals:
        if (logits := self.asked.get(records.digest)) is None:
            answer = self.adapter.ask(records)
            logits = to_logits(answer, self.reading) if self.reading else answer.values
        for defense in self.defenses:
            logits = defense.logits(logits)
        return Signals.of(logits, records)

    def reveal(self) -> Any:
        assert self.adapter.network
        assert self.reading
        return self.adapter.network(self.reading)


def check_supplied(data: Data, defenses: Sequence[Defense]) -> None:
    if data.is_member is None:
        raise InputError(
            "To audit your own model, say which rows it was trained on: use dataset=file with "
            "dataset.member=<column>."
        )
    if not all(isinstance(defense, OutputDefense) for defense in defenses):
        raise InputError(
            "Your model is already trained, so only top_k, rounding and label_only can defend it. "
            "To try other defenses, let leaklab train one: target=mlp."
        )


def supplied_subject(supplied: Supplied, adapter: Adapter, defenses: Any, split: Split) -> Subject:
    """Asks the model now, so that a wrong table is found before any shadow trains."""
    records, count = split.records, len(split.is_member)
    population = _population(records) if adapter.reach == "free" else 0
    answer = adapter.ask(records[: count + population])
    reading, logits = None, answer.values
    if len(logits) != len(records[: count + population]):
        raise InputError("The model does not give one answer per row. Check its output.")
    if records.kind == "classes":
        reading = read(answer, records.classes, supplied.classes, supplied.output)
        logits, records = to_logits(answer, reading), replace(records, classes=reading.classes)
        rows = np.flatnonzero(split.is_member)
        if supplied.classes is None:
            check_order(logits[rows], records.labels[rows], reading)
    target = SuppliedTarget(adapter, reading, defenses)
    target.asked[records[: count + population].digest] = logits

    limits, members = list(adapter.limits), int(split.is_member.sum())
    if (size := max(supplied.training_size or 0, adapter.training_size)) > members:
        limits.append(
            f"It was fitted on {size:,} rows and the table marks {members:,}, so the shadows are "
            "not like it. Mark all of its training rows."
        )
    own = adapter.recipe(reading) if adapter.recipe and reading and not supplied.stand_in else None
    if own is None:
        limits.append(
            "Its shadows follow a stand-in recipe. Give the estimator itself, or a torch module "
            "with its training settings."
        )
    return Subject(
        target,
        replace(split, records=records),
        own or supplied.stand_in or _STAND_INS[records.kind],
        population,
        adapter.identity and digest(adapter.identity, logits),
        own_recipe=own is not None,
        limits=limits,
        notes=adapter.notes,
    )
