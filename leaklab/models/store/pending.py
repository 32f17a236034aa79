"""A worker's part of the lab: train one stack under its models' locks, and store the answers."""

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
from leaklab.models.recipe import Model, Recipe
from leaklab.models.store.cache import Cache, TrainingRecord
from leaklab.models.training.checkpoints import checkpointing
from leaklab.models.training.workers import Progress

_ACCURACY_SAMPLE = {"classes": 2000, "numbers": 2000, "tokens": 32}


@dataclass
class PendingModel:
    """One model, and the query sets that it is to answer, by their digests."""

    key: str
    family: str
    recipe: Recipe
    records: Records
    plan: Plan
    queries: dict[str, Records] = field(default_factory=dict)
    keep: bool = False

    def is_stored(self, cache: Cache) -> bool:
        return cache.training(self.key) is not None and cache.has(self.key, "model")

    def is_done(self, cache: Cache) -> bool:
        files = [*self.queries, *["model"] * self.keep]
        return cache.training(self.key) is not None and all(cache.has(self.key, f) for f in files)


def train_and_cache(
    cache: Cache, orders: Sequence[PendingModel], wait: bool, progress: Progress
) -> list[str]:
    """Returns the keys of the models that it trained. All jobs lock in one order, so none stall."""
    with ExitStack() as locks:
        try:
            for key in sorted(order.key for order in orders):
                locks.enter_context(cache.lock(key).acquire(timeout=-1 if wait else 0))
        except Timeout:
            return []
        missing = []
        for order in orders:
            if order.is_done(cache):
                continue
            if order.is_stored(cache) and (content := cache.model(order.key)):
                _answer(cache, order, order.recipe.load(content, order.records))
            else:
                missing.append(order)
        if missing:
            _train(cache, missing, progress)
        return [order.key for order in missing]


def _train(cache: Cache, orders: Sequence[PendingModel], progress: Progress) -> None:
    recipe, records = orders[0].recipe, orders[0].records
    start = time.perf_counter()
    with checkpointing(cache.file(orders[0].key, "checkpoint-" + digest([o.key for o in orders]))):
        models = recipe.fit(records, [order.plan for order in orders], progress)
    seconds = (time.perf_counter() - start) / len(orders)
    cheap = recipe.cheap_to_store(records)
    for order, model in zip(orders, models, strict=True):
        _answer(cache, order, model)
        if cheap or order.keep:
            cache.put_model(order.key, model.to_bytes())
        every = -(-len(order.plan.rows) // _ACCURACY_SAMPLE[records.kind])
        sample = order.plan.part(np.arange(0, len(order.plan.rows), every))
        seen = replace(records, columns=None)[sample.rows]
        own = model.query(replace(seen, labels=sample.training_labels(records)))
        accuracy = float(own.utility["accuracy"].mean()) if "accuracy" in own.utility else None
        training = TrainingRecord(
            seconds, accuracy, own.beats_a_constant, list(model.losses), model.anatomy()
        )
        cache.put_training(order.key, training)


def _answer(cache: Cache, order: PendingModel, model: Model) -> None:
    for name, queries in order.queries.items():
        if not cache.has(order.key, name):
            logits = model.query(queries).logits
            if not np.isfinite(logits.max(axis=1)).all():
                raise TrainingError(
                    "A model gave outputs that are not finite. Lower target.lr, or look for "
                    "extreme values in the data."
                )
            cache.put_logits(order.key, name, logits)
