"""Refusing a job that cannot fit in memory, before it trains."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from leaklab.errors import InputError
from leaklab.models.lab import Request
from leaklab.models.parallel import cores

_BASE = 500 << 20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> int:
    limits = [psutil.virtual_memory().total]
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return min(limits)


def check_memory(requests: Sequence[Request]) -> None:
    """Counts the data twice, each worker's models, and the answers with their statistics."""
    sets = {id(request.records): request.records for request in requests}.values()
    data = sum((own.inputs.data if own.is_sparse else own.inputs).nbytes for own in sets)
    sizes = [len(r.plans) * len(r.queries) * (8 * r.records.answer_width + 40) for r in requests]
    workers = min(cores(), sum(len(request.plans) for request in requests))
    kinds = {(r.recipe, id(r.records)): r for r in requests}.values()
    training = workers * max((r.recipe.training_bytes(r.records) for r in kinds), default=0)
    if (needed := _BASE + 2 * data + training + max(sizes, default=0)) > memory_limit():
        raise InputError(
            f"This job needs about {needed / 1e9:,.1f} GB of memory, and there are "
            f"{memory_limit() / 1e9:,.1f} GB. Lower shadows.count, the rows or the model's size."
        )
