"""The model under audit: one that the pipeline trains, or one that the user supplies."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np

from leaklab.access import Access
from leaklab.attacks.membership.pool import MAX_POPULATION
from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.data.splits.membership import Split
from leaklab.data.tasks import Signals
from leaklab.defenses.defense import defend
from leaklab.defenses.output import OutputDefense
from leaklab.errors import SettingError
from leaklab.hashing import derive_seed, digest
from leaklab.models.external.base import ExternalSource, OutputMapping, RawOutput, Services
from leaklab.models.external.outputs import check_order, check_outputs, infer_mapping, to_logits
from leaklab.models.plan import Plan
from leaklab.models.recipe import Recipe, guarantee_of
from leaklab.models.store.cached_store import cached_target
from leaklab.models.store.request import Request
from leaklab.models.target import Target
from leaklab.pipeline.audits.base import AuditSetup
from leaklab.sources import import_named

_CHOSEN_STAND_IN = (
    "Its shadows are stand-ins, which can show a leak but not rule one out. For a pass, unset "
    "target.stand_in."
)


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


class TargetBuilder(ABC):
    """Makes the audit's target. `data` is the data set in the form that the target takes."""

    data: Data

    @abstractmethod
    def build(self, split: Split) -> AuditTarget:
        """The target, whose members are those of the split."""

    def previews(self, split: Split) -> Iterator[AuditTarget]:
        """What is known of a target before its answers are paid for, to check the attacks on."""
        yield from ()


def target_builder(setup: AuditSetup, data: Data) -> TargetBuilder:
    """The builder for the job's kind of target."""
    if isinstance(setup.target, Recipe):
        return _TrainedTargetBuilder(setup.target, setup, data)
    return _ExternalTargetBuilder(setup.target, setup, data)


@dataclass(eq=False)
class _TrainedTargetBuilder(TargetBuilder):
    recipe: Recipe
    setup: AuditSetup
    data: Data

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
            population=_population(records),
            fingerprint=setup.store.keys(request)[0],
            request=request,
        )


class _ExternalTargetBuilder(TargetBuilder):
    def __init__(self, source: ExternalSource, setup: AuditSetup, data: Data) -> None:
        if data.is_member is None:
            raise SettingError(
                "To audit your own model, say which rows it was trained on: use dataset=file with "
                "dataset.member=<column>."
            )
        if not all(isinstance(defense, OutputDefense) for defense in setup.defenses):
            raise SettingError(
                "Your model is already trained, so only top_k, rounding and label_only can defend "
                "it. To try other defenses, let leaklab train one: target=mlp."
            )
        self.source = source
        self.model = source.connect(
            data, Services(setup.store.cache.locked_folder, setup.load_mlflow)
        )
        # A model with raw columns never sees the encoding that these notes are on.
        notes = data.encoding_notes if self.model.records.raw is None else ()
        self.data = replace(
            data, records=self.model.records, encoding_notes=notes, raw_features=None
        )

    def previews(self, split: Split) -> Iterator[AuditTarget]:
        """The first may offer anything. The second, if any, follows from one batch of answers."""
        if self.model.query_cost != "paid":
            return

        def preview(gives_labels: bool) -> AuditTarget:
            target = Target(self._offers(gives_labels), _too_early, _too_early)
            return AuditTarget(target, split, self.source.stand_in or _stand_in(split.records))

        yield preview(gives_labels=self.source.output == "labels")
        first = self.model.peek(split.records[: len(split.is_member)])
        if first and self.source.output == "auto" and first.is_plainly_labels:
            yield preview(gives_labels=True)

    def build(self, split: Split) -> AuditTarget:
        """Asks the model now, so that a wrong table is found before any shadow trains."""
        source, model, members = self.source, self.model, np.flatnonzero(split.is_member)
        population = _population(split.records) if model.query_cost == "free" else 0
        asked = split.records[: len(split.is_member) + population]
        outputs, mapping = self._first_outputs(asked, members)
        if mapping:
            split = replace(split, records=replace(split.records, classes=mapping.classes))
            asked = replace(asked, classes=mapping.classes)
        training = model.training(mapping)
        unknown = _CHOSEN_STAND_IN if source.stand_in and training.recipe else training.unknown
        limits = [unknown] if unknown else list(training.limits)
        if (size := max(source.training_size or 0, training.size)) > len(members):
            limits.append(
                f"It was fitted on {size:,} rows and the table marks {len(members):,}, so the "
                "shadows are not like it. Mark all of its training rows. If it was refitted on "
                "every row, audit the model from before that refit."
            )
        answered = asked.digest

        def query(records: Records) -> Signals:
            is_answered = records.digest == answered
            return records.signals(
                outputs if is_answered else _mapped(model.predict(records), mapping)
            )

        gives_labels = bool(mapping and mapping.output == "labels")
        fingerprint = model.fingerprint()
        return AuditTarget(
            Target(self._offers(gives_labels), query, lambda: model.network(mapping)),
            split,
            source.stand_in or training.recipe or _stand_in(split.records),
            population=population,
            fingerprint=fingerprint and digest(fingerprint, outputs),
            own_recipe=unknown is None,
            limits=tuple(limits),
            notes=tuple(model.notes),
            anatomy={} if unknown else dict(training.anatomy),
        )

    def _first_outputs(
        self, asked: Records, members: np.ndarray
    ) -> tuple[np.ndarray, OutputMapping | None]:
        """The model's outputs and, where they stand for classes, which stands for which."""
        raw = self.model.predict(asked)
        if len(raw.values) != len(asked):
            raise SettingError("The model does not give one answer per row. Check its output.")
        if not asked.class_names:
            return _mapped(raw, None), None
        mapping = infer_mapping(raw, asked.classes, self.source.classes, self.source.output)
        outputs = _mapped(raw, mapping)
        check_outputs(asked.labels[members], mapping)
        if self.source.classes is None:
            check_order(outputs[members], asked.labels[members], mapping)
        return outputs, mapping

    def _offers(self, gives_labels: bool) -> Access:
        model = self.model
        offers = Access.LABELS | Access.NEW_INPUTS if gives_labels else model.records.task.offers
        # Made-up inputs exist only in the encoded form.
        if model.records.raw is not None or model.query_cost == "candidates only":
            offers &= ~Access.NEW_INPUTS
        return offers | Access.WEIGHTS if model.shows_weights else offers


def _mapped(raw: RawOutput, mapping: OutputMapping | None) -> np.ndarray:
    return to_logits(raw, mapping) if mapping else raw.values.reshape(len(raw.values), -1)


def _population(records: Records) -> int:
    return MAX_POPULATION if records.task.has_cheap_queries else 0


def _stand_in(records: Records) -> Recipe:
    if records.task.stand_in is None:
        raise SettingError(f"Shadows for {records.task.name} need a recipe. Set target.stand_in.")
    name, settings = records.task.stand_in
    return import_named(name, "the task's stand_in")(**settings)


def _too_early(*_: Any) -> NoReturn:
    raise RuntimeError("An attack may not ask the target before `score` is called.")
