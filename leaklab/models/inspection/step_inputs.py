"""Watching what each step of a model receives while the model answers."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse

from leaklab.models.inspection.contents import Part
from leaklab.sources import comes_from

_METHODS = ("transform", "predict", "predict_proba", "predict_log_proba", "decision_function")


def watch_inputs(parts: Sequence[Part], ask: Callable[[], Any], rows: int) -> dict[Part, Any]:
    """
    By part, the table that it is given while `ask` puts so many rows to the model.

    No class needs to be known: pipelines, ensembles and users' wrappers all call their steps.
    """
    calls: dict[tuple[Part, str], list[Any]] = defaultdict(list)
    watched = [part for part in parts if _is_step(part)]
    if watched:
        # Steps in other processes could not be watched.
        with _recording(watched, calls), joblib.parallel_config(backend="sequential"):
            ask()
    inputs: dict[Part, Any] = {}
    for (part, _), chunks in calls.items():
        ends = np.cumsum([chunk.shape[0] for chunk in chunks]).tolist()
        if part not in inputs and rows in ends:
            inputs[part] = _joined(chunks[: ends.index(rows) + 1])
    return inputs


def _is_step(part: Part) -> bool:
    """An ensemble's many trees are left out, as they get what it gets."""
    if hasattr(part.value, "tree_") and part.owner and hasattr(part.owner.value, "estimators_"):
        return False
    return hasattr(part.value, "__dict__") and any(hasattr(part.value, m) for m in _METHODS)


@contextmanager
def _recording(parts: Sequence[Part], calls: dict[tuple[Part, str], list[Any]]) -> Iterator[None]:
    """Within this block an attribute of each object hides its method, and notes its argument."""

    def recorder(part: Part, name: str) -> Callable[..., Any]:
        method = getattr(part.value, name)

        @wraps(method)
        def record(*arguments: Any, **named: Any) -> Any:
            tables = filter(_is_table, [*arguments, *named.values()])
            if (table := next(tables, None)) is not None:
                calls[part, name].append(table)
            return method(*arguments, **named)

        return record

    hidden = []
    try:
        for part in parts:
            for name in _METHODS:
                if name not in vars(part.value) and callable(getattr(part.value, name, None)):
                    vars(part.value)[name] = recorder(part, name)
                    hidden.append((part.value, name))
        yield
    finally:
        for value, name in hidden:
            del vars(value)[name]


def _is_table(value: Any) -> bool:
    return len(getattr(value, "shape", ())) >= 2


def _joined(chunks: list[Any]) -> Any:
    if comes_from(chunks[0], "polars"):
        chunks = [chunk.to_pandas() for chunk in chunks]
    if len(chunks) == 1:
        return chunks[0]
    if isinstance(chunks[0], pd.DataFrame):
        return pd.concat(chunks)
    return sparse.vstack(chunks, "csr") if sparse.issparse(chunks[0]) else np.concatenate(chunks)
