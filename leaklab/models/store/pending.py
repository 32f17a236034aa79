"""A worker's part of the store: train one stack under its models' locks, and store the answers."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import numpy as np
from filelock import Timeout

from leaklab.data.records import Records
from leaklab.errors import TrainingError
from leaklab.hashing import digest
from leaklab.models.plan import Plan
from leaklab.models.recipe import EncodedModel, Model, Recipe, Storable
from leaklab.models.store.cache import Cache, TrainingRecord
from leaklab.models.store.request import Question
from leaklab.models.training.checkpoints import checkpointing
from leaklab.models.training.workers import Progress

_SAMPLE, _COSTLY_SAMPLE = 2000, 32


@dataclass
class PendingModel:
    """One model, and the questions that it is to answer, by their names."""

    key: str
    family: str
    recipe: Recipe
    records: Records
    plan: Plan
    questions: dict[str, Question] = field(default_factory=dict)
    keep: bool = False

    def is_stored(self, cache: Cache) -> bool:
        """Whether the model itself is in the cache, so that it can answer without training."""
        return cache.training(self.key) is not None and cache.has(self.key, "model")

    def is_done(self, cache: Cache) -> bool:
        """Whether the cache holds all that is wanted of it."""
        files = [*self.questions, "model"] if self.keep else list(self.questions)
        return cache.training(self.key) is not None and all(cache.has(self.key, f) for f in files)


def train_and_cache(
    cache: Cache, stack: Sequence[PendingModel], wait: bool, progress: Progress
) -> list[str]:
    """
    Fill the cache for one stack, and return the keys of the models that had to be trained.

    All jobs take the models' locks in one order, so that none of them stalls.
    """
    with ExitStack() as locks:
        try:
            for key in sorted(pending.key for pending in stack):
                locks.enter_context(cache.lock(key).acquire(timeout=-1 if wait else 0))
        except Timeout:
            return []
        missing = []
        for pending in stack:
            if pending.is_done(cache):
                continue
            if pending.is_stored(cache) and (content := cache.model(pending.key)):
                assert isinstance(pending.recipe, Storable)
                _answer(cache, pending, pending.recipe.load(content, pending.records))
            else:
                missing.append(pending)
        if missing:
            _train(cache, missing, progress)
        return [pending.key for pending in missing]


def _train(cache: Cache, stack: Sequence[PendingModel], progress: Progress) -> None:
    recipe, records = stack[0].recipe, stack[0].records
    start = time.perf_counter()
    with checkpointing(cache.file(stack[0].key, "checkpoint-" + digest([o.key for o in stack]))):
        models = recipe.fit(records, [pending.plan for pending in stack], progress)
    seconds = (time.perf_counter() - start) / len(stack)
    is_cheap = isinstance(recipe, Storable) and recipe.is_cheap_to_store(records)
    for pending, model in zip(stack, models, strict=True):
        _answer(cache, pending, model)
        if is_cheap or pending.keep:
            assert isinstance(model, EncodedModel)
            cache.put_model(pending.key, model.to_bytes())
        cache.put_training(pending.key, _training_record(pending, model, seconds))


def _training_record(pending: PendingModel, model: Model, seconds: float) -> TrainingRecord:
    """How the model trained, with its fit measured on an even sample of its training rows."""
    records, size = pending.records, len(pending.plan.rows)
    is_cheap = records.task.has_cheap_queries and not pending.recipe.is_costly
    most = _SAMPLE if is_cheap else _COSTLY_SAMPLE
    sample = pending.plan.part(np.arange(0, size, math.ceil(size / most)))
    seen = replace(records, columns=None)[sample.rows]
    signals = model.query(replace(seen, labels=sample.training_labels(records)))
    accuracy = signals.utility.get("accuracy")
    return TrainingRecord(
        seconds=seconds,
        train_accuracy=None if accuracy is None else float(accuracy.mean()),
        learned=signals.beats_a_constant,
        losses=list(model.losses),
        anatomy=model.anatomy(),
    )


def _answer(cache: Cache, pending: PendingModel, model: Model) -> None:
    for name, question in pending.questions.items():
        if not cache.has(pending.key, name):
            cache.put_outputs(pending.key, name, _answer_to(question, model, pending.plan))


def _answer_to(question: Question, model: Model, plan: Plan) -> np.ndarray:
    if question.probe:
        return question.probe.measure(model.opened(question.records), len(plan.rows))
    outputs = model.query(question.records).outputs
    if not np.isfinite(outputs.max(axis=1)).all():
        raise TrainingError(
            "A model gave outputs that are not finite. Lower target.lr, or look for extreme "
            "values in the data."
        )
    return outputs
