"""The model under audit: one that the pipeline trains, or one that the user supplies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np

from leaklab.attacks.membership.view import MAX_POPULATION
from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.data.splits.membership import Split
from leaklab.defenses.defense import Defense, defend
from leaklab.defenses.output import OutputDefense
from leaklab.errors import SettingError
from leaklab.hashing import derive_seed, digest
from leaklab.models.architectures.gpt2 import Gpt2
from leaklab.models.architectures.networks import Mlp
from leaklab.models.external.base import ExternalModel, ExternalSource, OutputMapping
from leaklab.models.external.outputs import check_order, check_outputs, infer_mapping, to_logits
from leaklab.models.plan import Plan
from leaklab.models.recipe import Recipe
from leaklab.models.signals import Signals
from leaklab.models.store.cached_store import CachedStore, cached_target
from leaklab.models.store.request import Request
from leaklab.models.store.size_limits import check_memory
from leaklab.models.target import Access, QueryOnlyTarget, Target

_STAND_INS = {
    "classes": Mlp(epochs=20),
    "tokens": Gpt2(layers=1, width=64, epochs=5, batch_size=16),
}
_CHOSEN_STAND_IN = (
    "Its shadows are stand-ins, which can show a leak but not rule one out. For a pass, unset "
    "target.stand_in."
)


@dataclass(frozen=True, eq=False)
class AuditTarget:
    """
    The model under audit, and what the pipeline knows of it that an attacker does not.

    Attributes:
        recipe: The shadows' recipe, before any defense.
        population: How many auxiliary records it may be asked about.
        request: What trains it, if the pipeline does.
        limits: Why a pass cannot be given.
        anatomy: What its steps received in training, if its shadows are clones.
    """

    target: Target
    split: Split
    recipe: Recipe
    population: int
    fingerprint: str | None = None
    request: Request | None = None
    own_recipe: bool = True
    limits: Sequence[str] = ()
    notes: Sequence[str] = ()
    anatomy: Mapping[str, Any] = field(default_factory=dict)


def _population(records: Records) -> int:
    return 0 if records.kind == "tokens" else MAX_POPULATION


def trained_subject(
    recipe: Recipe, defenses: Sequence[Defense], split: Split, store: CachedStore, seed: int
) -> AuditTarget:
    defended, records = defend(recipe, defenses), split.records
    plan = Plan(np.flatnonzero(split.is_member), derive_seed(seed, "target"))
    defended.check(records)
    defended.guarantee(records, len(plan.rows))
    request = Request(defended, records, [plan], records)
    check_memory([request])
    target = cached_target(store, request)
    return AuditTarget(target, split, recipe, _population(records), store.keys(request)[0], request)


def check_supplied(data: Data, defenses: Sequence[Defense]) -> None:
    if data.is_member is None:
        raise SettingError(
            "To audit your own model, say which rows it was trained on: use dataset=file with "
            "dataset.member=<column>."
        )
    if not all(isinstance(defense, OutputDefense) for defense in defenses):
        raise SettingError(
            "Your model is already trained, so only top_k, rounding and label_only can defend it. "
            "To try other defenses, let leaklab train one: target=mlp."
        )


def unasked_subjects(
    supplied: ExternalSource, adapter: ExternalModel, defenses: Any, split: Split
) -> Iterator[AuditTarget]:
    """
    A model whose answers have a price, as far as it is known before all of them are bought.

    The first may offer anything. The second, if any, follows from one batch of answers.
    """

    def subject(gives_labels: bool) -> AuditTarget:
        offers = _offers(adapter, gives_labels, defenses)
        recipe = supplied.stand_in or _STAND_INS[split.records.kind]
        return AuditTarget(QueryOnlyTarget(offers, _too_early, _too_early), split, recipe, 0)

    yield subject(supplied.output == "labels")
    if adapter.peek:
        values = adapter.peek(split.records[: len(split.is_member)]).values
        if supplied.output == "auto" and values.dtype.kind != "f" and values.size == len(values):
            yield subject(gives_labels=True)


def supplied_subject(
    supplied: ExternalSource, adapter: ExternalModel, defenses: Any, split: Split
) -> AuditTarget:
    """Asks the model now, so that a wrong table is found before any shadow trains."""
    records, members = split.records, np.flatnonzero(split.is_member)
    population = _population(records) if adapter.reach == "free" else 0
    asked = slice(len(split.is_member) + population)
    answer = adapter.predict(records[asked])
    mapping, logits = None, answer.values
    if len(logits) != len(records.labels[asked]):
        raise SettingError("The model does not give one answer per row. Check its output.")
    if records.kind == "classes":
        mapping = infer_mapping(answer, records.classes, supplied.classes, supplied.output)
        logits, records = to_logits(answer, mapping), replace(records, classes=mapping.classes)
        check_outputs(records.labels[members], mapping)
        if supplied.classes is None:
            check_order(logits[members], records.labels[members], mapping)
    unknown = _CHOSEN_STAND_IN if supplied.stand_in and adapter.recipe else adapter.unknown_recipe
    limits = [unknown] if unknown else list(adapter.limits)
    if (size := max(supplied.training_size or 0, adapter.training_size)) > len(members):
        limits.append(
            f"It was fitted on {size:,} rows and the table marks {len(members):,}, so the shadows "
            "are not like it. Mark all of its training rows. If it was refitted on every row, "
            "audit the model from before that refit."
        )
    own = adapter.recipe(mapping) if adapter.recipe and mapping else None
    return AuditTarget(
        _supplied_target(adapter, mapping, defenses, {records[asked].digest: logits}),
        replace(split, records=records),
        supplied.stand_in or own or _STAND_INS[records.kind],
        population,
        adapter.fingerprint and digest(adapter.fingerprint, logits),
        own_recipe=unknown is None,
        limits=limits,
        notes=adapter.notes,
        anatomy={} if unknown else adapter.anatomy,
    )


def _supplied_target(
    adapter: ExternalModel,
    mapping: OutputMapping | None,
    defenses: Sequence[OutputDefense],
    answered: Mapping[str, np.ndarray],
) -> QueryOnlyTarget:
    """Its answers, in the data's classes and as any output defenses show them."""

    def query(records: Records) -> Signals:
        if (logits := answered.get(records.digest)) is None:
            answer = adapter.predict(records)
            logits = to_logits(answer, mapping) if mapping else answer.values
        for defense in defenses:
            logits = defense.logits(logits)
        return Signals.of(logits, records)

    def reveal() -> Any:
        assert adapter.network
        assert mapping
        return adapter.network(mapping)

    gives_labels = mapping is not None and mapping.output == "labels"
    return QueryOnlyTarget(_offers(adapter, gives_labels, defenses), query, reveal)


def _offers(
    adapter: ExternalModel, gives_labels: bool, defenses: Sequence[OutputDefense]
) -> Access:
    offers = Access.black_box(adapter.records.kind)
    if gives_labels:
        offers = Access.LABELS | Access.NEW_INPUTS
    # Made-up inputs exist only in the encoded form.
    if adapter.records.raw is not None or adapter.reach == "candidates":
        offers &= ~Access.NEW_INPUTS
    offers |= Access.WEIGHTS if adapter.network else Access(0)
    for defense in defenses:
        offers &= ~defense.hides
    return offers


def _too_early(*_: Any) -> NoReturn:
    raise RuntimeError("An attack may not ask the target before `score` is called.")
