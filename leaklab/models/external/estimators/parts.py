"""The fitted steps within an estimator: which of them read the table, and what each received."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer

from leaklab.models.external.boosters.kinds import booster_of

_DEEPEST = 12
_LONGEST_LIST = 30
"""A longer list of estimators is an ensemble of one kind, for which its first stands."""
_ROW_COUNTS = ("n_samples_seen_", "_n_samples", "n_samples_fit_")


@dataclass(frozen=True, eq=False)
class Reader:
    """A step that gets these columns as the table has them. If it `hands_on`, it routes them."""

    step: Any
    columns: list[str]
    hands_on: bool = False


def fitted_parts(part: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The estimator and every fitted one within it, each with the path that leads to it."""
    path = f"{path}{type(part).__name__}"
    yield path, part
    for name, child in _children(part) if depth < _DEEPEST else ():
        yield from fitted_parts(child, f"{path}.{name}:", depth + 1)


def table_readers(part: Any, columns: list[str]) -> Iterator[Reader]:
    """The steps that meet the table, through any pipelines, column transformers and ensembles."""
    inner: list[tuple[Any, list[str]]] = []
    if hasattr(part, "steps"):
        for step in (step for _, step in part.steps if hasattr(step, "fit")):
            inner.append((step, columns))
            keeps_the_columns = isinstance(step, SimpleImputer) and not step.add_indicator
            if not (keeps_the_columns or hasattr(step, "fit_resample")):
                break
    elif hasattr(part, "transformers_"):
        inner = [
            (step, chosen_columns(columns, chosen))
            for _, step, chosen in part.transformers_
            if step != "drop"
        ]
    else:
        children = (child for _, child in _children(part))
        inner = [(child, columns) for child in children if are_same_names(names_of(child), columns)]
    yield Reader(part, columns, hands_on=bool(inner) and not getattr(part, "passthrough", False))
    for step, step_columns in inner:
        yield from table_readers(step, step_columns)


def chosen_columns(columns: list[str], chosen: Any) -> list[str]:
    """The names behind a column transformer's choice: names, positions, a mask or a slice."""
    names = pd.Series(columns, index=columns, dtype=object)
    if isinstance(chosen, slice):
        by_name = isinstance(chosen.start, str) or isinstance(chosen.stop, str)
    else:
        chosen = [chosen] if np.isscalar(chosen) else list(chosen)
        by_name = any(isinstance(one, str) for one in chosen)
    return list(names.loc[chosen] if by_name else names.iloc[chosen])


def recorded_training_size(estimator: Any) -> int:
    """The most rows that any step says it was fitted on, or 0."""
    parts = [part for _, part in fitted_parts(estimator)]
    if any(hasattr(part, "fit_resample") for part in parts):
        return 0  # The steps after a sampler count the rows that it made.
    return max((_row_count(part) or 0 for part in parts), default=0)


def anatomy(estimator: Any, table_columns: Collection[str]) -> dict[str, dict[str, Any]]:
    """By step, what it records of its training: its features, columns, rows and trees."""
    described = {}
    for path, part in fitted_parts(estimator):
        facts: dict[str, Any] = {"features": feature_count(part), "rows": _row_count(part)}
        if (names := names_of(part)) and set(names) <= set(table_columns):
            facts["columns"] = sorted(names)
        if hasattr(part, "tree_") and hasattr(part.tree_, "weighted_n_node_samples"):
            facts["weight"] = part.tree_.weighted_n_node_samples[0]
        if booster := booster_of(part):
            facts |= booster.facts()
        described[path] = {
            name: value if isinstance(value, list) else float(value)
            for name, value in facts.items()
            if value is not None
        }
    return described


def first_step(estimator: Any) -> Any:
    """The step that gets the table, within any pipelines and searches."""
    if hasattr(estimator, "steps"):
        steps = [step for _, step in estimator.steps if hasattr(step, "fit")]
        return first_step(steps[0]) if steps else estimator
    best = getattr(estimator, "best_estimator_", None)
    return estimator if best is None else first_step(best)


def names_of(part: Any) -> list[str]:
    """The columns that it was fitted on, or none if it got an array."""
    step = first_step(getattr(part, "estimator", None) if not hasattr(part, "fit") else part)
    names = getattr(step, "feature_names_in_", getattr(step, "feature_names_", None))
    names = [] if names is None else list(names)
    # LightGBM and CatBoost make up names for an array's columns.
    return [] if names[:1] == ["Column_0"] or names == [*map(str, range(len(names)))] else names


def are_same_names(first: list[str], second: list[str]) -> bool:
    """Whether they are equal but for spaces, for which LightGBM writes underscores."""
    return [name.replace(" ", "_") for name in first] == [name.replace(" ", "_") for name in second]


def feature_count(estimator: Any) -> int | None:
    """How many features it takes, if it says. A CatBoost file only lists their names."""
    step = first_step(estimator)
    names = getattr(step, "feature_names_", None) or ()
    return getattr(step, "n_features_in_", None) or len(names) or None


def _row_count(part: Any) -> int | None:
    """Scalers, trees, forests and neighbours store how many rows they saw."""
    for name in _ROW_COUNTS:
        if name in vars(part):
            return int(np.max(vars(part)[name]))
    if hasattr(vars(part).get("tree_"), "n_node_samples"):
        return int(part.tree_.n_node_samples[0])
    if predictors := vars(part).get("_predictors"):
        return int(predictors[0][0].nodes["count"][0])
    booster = booster_of(part)
    return booster.facts().get("rows") if booster else None


def _children(part: Any) -> Iterator[tuple[str, Any]]:
    seen = set()
    for name, value in getattr(part, "__dict__", {}).items():
        items = list(value.ravel()[:1]) if isinstance(value, np.ndarray) else value
        if not isinstance(items, list | tuple):
            items = [items]
        for place, item in enumerate(items if len(items) <= _LONGEST_LIST else items[:1]):
            # Pipelines and their like hold (name, step, …) tuples.
            child = item[1] if isinstance(item, tuple) and len(item) > 1 else item
            if _is_fitted_step(child) and id(child) not in seen:
                seen.add(id(child))
                yield f"{name}[{place}]", child


def _is_fitted_step(thing: Any) -> bool:
    is_step = hasattr(thing, "fit") or type(thing).__name__ == "_CalibratedClassifier"
    if not is_step or isinstance(thing, type) or not hasattr(thing, "__dict__"):
        return False
    has_learned = any(name.endswith("_") and not name.startswith("__") for name in vars(thing))
    return has_learned or any(True for _ in _children(thing))
