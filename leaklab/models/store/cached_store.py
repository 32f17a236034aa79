"""Trains what the cache lacks, all at once, and serves the answers."""

import json
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from leaklab.data.tasks import Signals
from leaklab.errors import SettingError, StorageError
from leaklab.hashing import digest
from leaklab.models.recipe import Model, Recipe, Storable, plan_stacks
from leaklab.models.store.cache import FORMAT, Cache, TrainingRecord
from leaklab.models.store.pending import PendingModel, train_and_cache
from leaklab.models.store.progress import progress_bar
from leaklab.models.store.request import Request
from leaklab.models.store.size_limits import check_memory
from leaklab.models.target import Target
from leaklab.models.training.workers import WorkItem, run_all
from leaklab.sources import UNKNOWN

MAX_ANSWER_VALUES = 2**31
_EMPTIED = "The cache was emptied during the job. Run the job again."


class CachedStore:
    """
    A `ModelStore` that trains only what its cache lacks.

    Attributes:
        used: The keys of all models asked for. `trained` holds those that this store trained.
        seconds: Wall time spent training and querying.
        reuses_all: False once a recipe has code that cannot be read, and so is never reused.
    """

    def __init__(self, cache: Cache) -> None:
        cache.check()
        self.cache = cache
        self.used: set[str] = set()
        self.trained: set[str] = set()
        self.seconds = 0.0
        self.reuses_all = True
        self._families: dict[tuple[Recipe, str], str] = {}
        self._signals: dict[tuple[object, ...], Signals] = {}

    def keys(self, request: Request) -> list[str]:
        """The cache key of each of the request's models."""
        family = self._family(request)
        return [digest(family, plan.digest) for plan in request.plans]

    def check(self, requests: Sequence[Request]) -> None:
        """Raise if the requests are too large, or a recipe does not suit its records."""
        for request in requests:
            _check_size(request)
        if not self.used:
            check_memory(requests)
        for request in requests:
            self._family(request)

    def run(self, requests: Sequence[Request]) -> None:
        """
        Train and query until the cache holds every answer that the requests ask for.

        The first pass leaves out what other jobs are training, and the second waits for them.
        """
        start = time.perf_counter()
        self.check(requests)
        pending = self._pending(requests)
        for wait in (False, True):
            if pending := [model for model in pending if not model.is_done(self.cache)]:
                self._train_missing(pending, wait)
        self.seconds += time.perf_counter() - start

    def signals(self, request: Request) -> Signals:
        """The models' answers, shaped (plans, queries, …)."""
        keys, queries = self.keys(request), request.queries
        if (memo := (request.recipe, queries.digest, *keys)) not in self._signals:
            self._signals[memo] = queries.signals(self.measurements(request))
        return self._signals[memo]

    def measurements(self, request: Request) -> np.ndarray:
        """Each model's outputs or, if the request has a probe, what that measures."""
        self.run([request])
        answers = [self.cache.outputs(key, request.question.name) for key in self.keys(request)]
        found = [answer for answer in answers if answer is not None]
        if len(found) < len(answers):
            raise StorageError(_EMPTIED)
        return np.stack(found)

    def models(self, request: Request) -> list[Model]:
        """The models themselves."""
        assert isinstance(request.recipe, Storable)
        self.run([replace(request, keep=True)])
        stored = [self.cache.model(key) for key in self.keys(request)]
        if None in stored:
            raise StorageError(_EMPTIED)
        return [request.recipe.load(content, request.records) for content in stored if content]

    def trainings(self, requests: Sequence[Request]) -> dict[str, TrainingRecord]:
        """How each of the requests' models trained, by key."""
        keys = [key for request in requests for key in self.keys(request)]
        return {key: training for key in keys if (training := self.cache.training(key))}

    def _train_missing(self, pending: Sequence[PendingModel], wait: bool) -> None:
        def work_item(batch: list[PendingModel], weight: float) -> WorkItem:
            work = partial(train_and_cache, self.cache, batch, wait)
            recipe = batch[0].recipe
            return WorkItem(
                work,
                recipe.device_type,
                weight * len(batch),
                recipe.survives_a_fork,
                recipe.threads,
            )

        work, families = [], defaultdict(list)
        for model in pending:
            if model.is_stored(self.cache):
                work.append(work_item([model], 0.02))
            else:
                families[model.family].append(model)
        for family in families.values():
            stacks = plan_stacks(
                family[0].recipe, family[0].records, [model.plan for model in family]
            )
            work += [work_item([family[i] for i in stack], 1) for stack in stacks]
        count = sum(map(len, families.values()))
        title = "Training 1 model" if count == 1 else f"Training {count} models"
        # Some attacks train in many short rounds, so later bars show only if they take a while.
        with progress_bar(title, delay=2 if self.trained else 0, is_shown=count > 0) as progress:
            for keys in run_all(work, progress):
                self.trained.update(keys)

    def _family(self, request: Request) -> str:
        """Models of one family differ in their plans alone, and so can share a stack."""
        recipe, records = request.recipe, request.records
        if (recipe, records.digest) not in self._families:
            recipe.check(records)
            fingerprint = recipe.fingerprint(records)
            self.reuses_all &= UNKNOWN not in json.dumps(fingerprint)
            family = digest(FORMAT, fingerprint, records.digest)
            self._families[recipe, records.digest] = family
        return self._families[recipe, records.digest]

    def _pending(self, requests: Sequence[Request]) -> list[PendingModel]:
        pending: dict[str, PendingModel] = {}
        for request in requests:
            family, question = self._family(request), request.question
            for key, plan in zip(self.keys(request), request.plans, strict=True):
                new = PendingModel(key, family, request.recipe, request.records, plan)
                model = pending.setdefault(key, new)
                model.questions[question.name] = question
                model.keep |= request.keep
        for key in pending.keys() - self.used:
            self.cache.mark_used(key)
        self.used.update(pending)
        return list(pending.values())


def cached_target(store: CachedStore, request: Request) -> Target:
    """The one model of a request as a target. Its answers are cached like any shadow's."""

    def model() -> Model:
        return store.models(replace(request, queries=request.records[:1]))[0]

    is_stored = isinstance(request.recipe, Storable)
    return Target(
        request.recipe.offers,
        query=lambda records: store.signals(replace(request, queries=records)).model(0),
        reveal=model,
        open_file=(lambda records: model().opened(records)) if is_stored else None,
    )


def _check_size(request: Request) -> None:
    sizes = len(request.plans), len(request.queries), request.records.answer_width
    if np.prod(sizes) > MAX_ANSWER_VALUES:
        raise SettingError(
            "{:,} models × {:,} records × {:,} classes is over the limit of {:,} answers. Lower "
            "shadows.count or the number of candidates.".format(*sizes, MAX_ANSWER_VALUES)
        )
