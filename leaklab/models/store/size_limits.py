"""Refusing a job that cannot fit in memory, before it trains."""

from collections.abc import Sequence

from leaklab.memory import require_memory
from leaklab.models.store.request import Request
from leaklab.models.training.workers import cores


def check_memory(requests: Sequence[Request]) -> None:
    """Raise unless memory holds the data twice, each worker's models, and the answers."""
    sets = {id(request.records): request.records for request in requests}.values()
    data = sum(records.input_bytes for records in sets)
    sizes = [len(r.plans) * len(r.queries) * (8 * r.records.answer_width + 40) for r in requests]
    workers = min(cores(), sum(len(request.plans) for request in requests))
    kinds = {(r.recipe, id(r.records)): r for r in requests}.values()
    training = workers * max((r.recipe.memory_needed(r.records) for r in kinds), default=0)
    needed = 2 * data + training + max(sizes, default=0)
    cure = "Lower shadows.count, the rows or the model's size"
    fewer = ", or train fewer models at once with LOKY_MAX_CPU_COUNT=1" if workers > 1 else ""
    require_memory(needed, "This job", f"{cure}{fewer}.")
