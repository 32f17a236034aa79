"""Making the audit's target from a model that the user supplies."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from leaklab.access import Access
from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.data.splits.membership import Split
from leaklab.data.tasks import Signals
from leaklab.defenses.output import OutputDefense
from leaklab.errors import SettingError
from leaklab.hashing import digest
from leaklab.models.external.base import ExternalSource, KnownTraining, OutputMapping, Services
from leaklab.models.external.objects import recipe_of_function
from leaklab.models.external.outputs import (
    check_order,
    check_outputs,
    infer_mapping,
    look_like_predicted_numbers,
    read_outputs,
)
from leaklab.models.external.users_code import GIVE_A_FUNCTION
from leaklab.models.inspection.opened import OpenedModel
from leaklab.models.recipe import Recipe, UnknownRecipe
from leaklab.models.target import Target
from leaklab.pipeline.audits.base import AuditSetup
from leaklab.pipeline.audits.membership.audit_target import (
    AuditTarget,
    TargetBuilder,
    population_size,
)
from leaklab.sources import import_named

_CHOSEN_STAND_IN = (
    "Its shadows are stand-ins, which can show a leak but not rule one out. For a pass, unset "
    "target.stand_in."
)
_PROBED_ROWS = 64


class ExternalTargetBuilder(TargetBuilder):
    """Loads or reaches a user's model, asks it, and finds out how its shadows are to be trained."""

    def __init__(self, source: ExternalSource, setup: AuditSetup, data: Data) -> None:
        if data.is_member is None:
            data = replace(data, is_member=np.ones(len(data.records), bool))
        if not all(isinstance(defense, OutputDefense) for defense in setup.defenses):
            raise SettingError(
                "Your model is already trained, so only top_k, rounding and label_only can defend "
                "it. To try other defenses, let leaklab train one: target=mlp."
            )
        data = replace(
            data, records=replace(data.records, source_rows=np.arange(len(data.records)))
        )
        self.source, self.function = source, source.function
        self.model = source.connect(
            data, Services(setup.store.cache.locked_folder, setup.load_mlflow)
        )
        seen = replace(data, records=self.model.records)
        seen = seen.predicting(numbers=self._predicts_a_number(data))
        self.model.records = seen.records
        self.as_given = replace(data, records=data.records.labelled_like(seen.records))
        if not seen.records.class_names and (source.classes or source.output != "auto"):
            raise SettingError(
                "target.classes and target.output are for classifiers. Unset them, or set "
                "dataset.task=classification."
            )
        if setup.defenses and not seen.records.class_names:
            raise SettingError("A defense of the output needs a classifier. Unset defense.")
        # A model with raw columns never sees the encoding that these notes are on.
        notes = data.encoding_notes if seen.records.raw is None else ()
        self.data = replace(seen, encoding_notes=notes, raw_features=None)

    def previews(self, split: Split) -> Iterator[AuditTarget]:
        """The first may offer anything. The second, if any, follows from one batch of answers."""
        if self.model.query_cost != "paid":
            return
        split = self._narrowed(split)

        def preview(gives_labels: bool) -> AuditTarget:
            target = Target(self._offers(gives_labels), _too_early, _too_early, self._opener(None))
            training = self._training(None)
            recipe, is_own = self._recipe(training, split.records), not self._unknown(training)
            return AuditTarget(target, split, recipe, own_recipe=is_own)

        yield preview(gives_labels=self.source.output == "labels")
        first = self.model.peek(split.records[: len(split.is_member)])
        is_classifier = bool(split.records.class_names)
        if first and is_classifier and self.source.output == "auto" and first.is_plainly_labels:
            yield preview(gives_labels=True)

    def build(self, split: Split) -> AuditTarget:
        """Asks the model now, so that a wrong table is found before any shadow trains."""
        source, model, split = self.source, self.model, self._narrowed(split)
        members, marked = np.flatnonzero(split.is_member), int(split.stated[1].sum())
        population = population_size(split.records) if model.query_cost == "free" else 0
        asked = split.records[: len(split.is_member) + population]
        outputs, mapping = self._first_outputs(asked, members)
        classes = mapping.classes if mapping else asked.classes
        task = asked.task.scaled_to(asked.signals(outputs))
        split = replace(split, records=replace(split.records, classes=classes, task=task))
        answered = replace(asked, classes=classes).digest
        training = self._training(mapping)
        unknown = self._unknown(training)
        limits = [unknown] if unknown else list(training.limits)
        if (size := max(source.training_size or 0, training.size)) > marked:
            limits.append(
                f"It was fitted on {size:,} rows and the table marks {marked:,}, so the "
                "shadows are not like it. Mark all of its training rows. If it was refitted on "
                "every row, mark them all. If its rows were resampled, "
                f"{GIVE_A_FUNCTION}"
            )

        def query(records: Records) -> Signals:
            if records.digest == answered:
                return records.signals(outputs)
            return records.signals(read_outputs(model.predict(records), mapping, records))

        def query_base(records: Records) -> Signals:
            return records.signals(model.predict_by_base(records).values)

        gives_labels = bool(mapping and mapping.output == "labels")
        fingerprint = model.fingerprint()
        return AuditTarget(
            Target(
                self._offers(gives_labels),
                query,
                lambda: model.network(mapping),
                self._opener(mapping),
                query_base if model.has_base else None,
            ),
            split,
            self._recipe(training, split.records),
            population=population,
            fingerprint=fingerprint and digest(fingerprint, outputs),
            own_recipe=unknown is None,
            limits=tuple(limits),
            notes=tuple(model.notes),
            anatomy={} if unknown else dict(model.anatomy()),
            provenance=model.provenance,
        )

    def _narrowed(self, split: Split) -> Split:
        """Without what cannot be scored. Few shadows suffice only if the sides are even."""
        can_score = self.model.can_score(split.candidates)
        if can_score.mean() < 0.5:
            raise SettingError(
                f"{(~can_score).sum():,} of the {len(can_score):,} texts have no token to score: "
                "they are empty, or their prompts fill target.max_length. Set that as in training."
            )
        split = split.scoring_only(can_score)
        return (
            split.balanced()
            if self.model.has_costly_shadows and not split.people_on_both_sides
            else split
        )

    def _predicts_a_number(self, data: Data) -> bool | None:
        """What the model says or, where the labels could be either, what a few answers show."""
        model, labels = self.model, data.labels
        if model.predicts_a_number is not None or labels is None or labels.stated is not None:
            return model.predicts_a_number
        if self.source.classes or self.source.output != "auto":
            return False
        is_open = len(data.records.class_names) != 2 and labels.numbers is not None
        if not is_open or model.query_cost != "free":
            return None
        answer = model.predict(model.records[:_PROBED_ROWS])
        if data.records.class_names:
            return look_like_predicted_numbers(answer, data.records.classes)
        return False if answer.names else None

    def _training(self, mapping: OutputMapping | None) -> KnownTraining:
        if self.function and not self.model.hands_itself_to(self.function):
            recipe = recipe_of_function(self.source, self.as_given, mapping)
            return KnownTraining(recipe, unknown=None, uses_weights=True)
        training = self.model.training(mapping)
        if self.data.weights is not None and (self.source.stand_in or not training.uses_weights):
            raise SettingError(
                "Stand-in shadows take no sample weights. Unset dataset.weight and list its "
                f"column in dataset.drop, or {GIVE_A_FUNCTION}"
            )
        return training

    def _unknown(self, training: KnownTraining) -> str | None:
        """Why the shadows are not trained as the model was, if they are not."""
        return _CHOSEN_STAND_IN if self.source.stand_in and training.recipe else training.unknown

    def _opener(self, mapping: OutputMapping | None) -> Callable[[Records], OpenedModel] | None:
        return partial(self.model.opened, mapping=mapping) if self.model.has_file else None

    def _recipe(self, training: KnownTraining, records: Records) -> Recipe:
        return self.source.stand_in or training.recipe or _stand_in(records, str(training.unknown))

    def _first_outputs(
        self, asked: Records, members: np.ndarray
    ) -> tuple[np.ndarray, OutputMapping | None]:
        """The model's outputs and, where they stand for classes, which stands for which."""
        source, raw = self.source, self.model.predict(asked)
        if not asked.class_names or len(raw.values) != len(asked):
            return read_outputs(raw, None, asked), None
        usual_order = self.data.labels.order if self.data.labels else None
        mapping = infer_mapping(raw, asked.classes, source.classes, source.output, usual_order)
        outputs = read_outputs(raw, mapping, asked)
        check_outputs(asked.labels[members], mapping)
        if source.classes is None:
            check_order(outputs[members], asked.labels[members], mapping)
        return outputs, mapping

    def _offers(self, gives_labels: bool) -> Access:
        model = self.model
        offers = Access.LABELS | Access.NEW_INPUTS if gives_labels else model.records.task.offers
        # Made-up inputs exist only in the encoded form.
        if model.records.raw is not None or model.query_cost == "candidates only":
            offers &= ~Access.NEW_INPUTS
        if model.has_base:
            offers |= Access.BASE_MODEL
        return offers | Access.WEIGHTS if model.shows_weights else offers


def _stand_in(records: Records, why_unknown: str) -> Recipe:
    if records.task.stand_in is None:
        return UnknownRecipe(reason=why_unknown)
    name, settings = records.task.stand_in
    return import_named(name, "the task's stand_in")(**settings)


def _too_early(*_: Any) -> NoReturn:
    raise RuntimeError("An attack may not ask the target before `score` is called.")
