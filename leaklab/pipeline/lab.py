"""Trains what the cache lacks, all at once, and serves the answers."""

import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from tqdm import tqdm

from leaklab.data.records import Records
from leaklab.errors import InputError, LeaklabError, TrainingError
from leaklab.hashing import digest
from leaklab.models.lab import Request
from leaklab.models.parallel import Progress, Task, run_tasks
from leaklab.models.plan import Plan
from leaklab.models.recipe import Model, Recipe
from leaklab.models.signals import Signals
from leaklab.models.target import Access
from leaklab.pipeline.cache import FORMAT, Cache, Training

MAX_ANSWER_VALUES = 2**31
_ACCURACY_SAMPLE = 2000


@dataclass
class _Order:
    """One model, and the query sets that it has yet to answer."""

    key: str
    family: str
    recipe: Recipe
    records: Records
    plan: Plan
    queries: dict[str, Records] = field(default_factory=dict)
    keep: bool = False


class CachedLab:
    def __init__(self, cache: Cache) -> None:
        cache.check()
        self.cache = cache
        self.trained: set[str] = set()
        self._families: dict[tuple[Recipe, str], str] = {}
        self._signals: dict[tuple[str, ...], Signals] = {}

    def keys(self, request: Request) -> list[str]:
        return [digest(self._family(request), plan.digest) for plan in request.plans]

    def run(self, requests: Sequence[Request]) -> None:
        """Afterwards the cache holds every answer that the requests ask for."""
        orders = self._orders(requests)
        stored = [order for order in orders if self._is_stored(order.key)]
        missing = [order for order in orders if not self._is_stored(order.key)]
        tasks = [
            Task(partial(_answer_stored, self.cache, order), order.recipe.device_type, 0.02)
            for order in stored
        ]
        families = defaultdict(list)
        for order in missing:
            families[order.family].append(order)
        for family in families.values():
            recipe, records = family[0].recipe, family[0].records
            for stack in recipe.stacks(records, [order.plan for order in family]):
                work = partial(_train, self.cache, [family[i] for i in stack])
                tasks.append(Task(work, recipe.device_type, len(stack)))
        if tasks:
            with _progress_bar(len(missing)) as bar:
                run_tasks(tasks, lambda share: _advance(bar, share))
        self.trained.update(order.key for order in missing)

    def signals(self, request: Request) -> Signals:
        keys, queries = self.keys(request), request.queries
        if (memo := (queries.digest, *keys)) not in self._signals:
            self.run([request])
            answers = [self.cache.logits(key, queries.digest) for key in keys]
            logits = [request.recipe.publish(a) for a in answers if a is not None]
            if len(logits) < len(keys):
                raise LeaklabError("The cache was emptied during the job. Run the job again.")
            self._signals[memo] = Signals(np.stack(logits), queries.labels)
        return self._signals[memo]

    def trainings(self, requests: Sequence[Request]) -> dict[str, Training]:
        """How each of the requests' models trained, by key."""
        keys = [key for request in requests for key in self.keys(request)]
        return {key: training for key in keys if (training := self.cache.training(key))}

    def _family(self, request: Request) -> str:
        """Models of one family differ in their plans alone, and so can share a stack."""
        recipe, records = request.recipe.trained, request.records
        if (recipe, records.digest) not in self._families:
            recipe.check(records)
            family = digest(FORMAT, recipe.identity(records), records.digest)
            self._families[recipe, records.digest] = family
        return self._families[recipe, records.digest]

    def _is_stored(self, key: str) -> bool:
        return self.cache.has(key, "model") and self.cache.training(key) is not None

    def _orders(self, requests: Sequence[Request]) -> list[_Order]:
        orders: dict[str, _Order] = {}
        for request in requests:
            _check_size(request)
            family, queries = self._family(request), request.queries
            for key, plan in zip(self.keys(request), request.plans, strict=True):
                if not (self.cache.has(key, queries.digest) and self.cache.training(key)):
                    new = _Order(key, family, request.recipe.trained, request.records, plan)
                    order = orders.setdefault(key, new)
                    order.queries[queries.digest] = queries
                    order.keep |= request.keep
        return list(orders.values())


@dataclass(frozen=True, eq=False)
class LabTarget:
    """A target that the pipeline trains. Its answers are cached like any shadow's."""

    _lab: CachedLab
    _recipe: Recipe
    _records: Records
    _plan: Plan

    @property
    def offers(self) -> Access:
        return self._recipe.offers

    def request(self, queries: Records, keep: bool = False) -> Request:
        return Request(self._recipe, self._records, [self._plan], queries, keep)

    def query(self, records: Records) -> Signals:
        return self._lab.signals(self.request(records, keep=True)).model(0)


def _check_size(request: Request) -> None:
    sizes = len(request.plans), len(request.queries), len(request.records.classes)
    if np.prod(sizes) > MAX_ANSWER_VALUES:
        raise InputError(
            "{:,} models × {:,} records × {:,} classes is over the limit of {:,} answers. Lower "
            "shadows.count or the number of candidates.".format(*sizes, MAX_ANSWER_VALUES)
        )


def _progress_bar(models: int) -> tqdm:
    return tqdm(
        total=1000,
        desc=f"Training {models} model{'s' * (models != 1)}",
        bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left",
        mininterval=0.2 if sys.stderr.isatty() else 30,
        smoothing=0,
        disable=models == 0,
    )


def _advance(bar: tqdm, share: float) -> None:
    bar.update(round(1000 * share) - bar.n)


def _train(cache: Cache, orders: Sequence[_Order], progress: Progress) -> None:
    recipe, records = orders[0].recipe, orders[0].records
    start = time.perf_counter()
    models = recipe.fit(records, [order.plan for order in orders], progress)
    seconds = (time.perf_counter() - start) / len(orders)
    cheap = recipe.cheap_to_store(records)
    for order, model in zip(orders, models, strict=True):
        _answer(cache, order, model)
        if cheap or order.keep:
            cache.put_model(order.key, model.to_bytes())
        sample = slice(None, None, -(-len(order.plan.rows) // _ACCURACY_SAMPLE))
        labels = order.plan.training_labels(records)[sample]
        right = model.logits(records.inputs[order.plan.rows[sample]]).argmax(axis=1) == labels
        learned = bool(right.sum() > np.bincount(labels).max())
        cache.put_training(order.key, Training(seconds, right.mean(), learned, list(model.losses)))


def _answer_stored(cache: Cache, order: _Order, progress: Progress) -> None:
    if (content := cache.model(order.key)) is not None:
        _answer(cache, order, order.recipe.load(content, order.records))


def _answer(cache: Cache, order: _Order, model: Model) -> None:
    for name, queries in order.queries.items():
        logits = model.logits(queries.inputs)
        if not np.isfinite(logits.max(axis=1)).all():
            raise TrainingError(
                "A model gave outputs that are not finite. Lower target.lr, or look for "
                "extreme values in the data."
            )
        cache.put_logits(order.key, name, logits)
