"""Anything with scikit-learn's interface, and shadows that are its clones."""

import copy
import sys
import uuid
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from leaklab.data.dataset import Data
from leaklab.data.records import Inputs, Records
from leaklab.errors import InputError
from leaklab.hashing import derive_seed
from leaklab.models.parallel import Progress
from leaklab.models.plan import Plan
from leaklab.models.recipe import Model, Recipe
from leaklab.models.signals import Signals
from leaklab.models.supplied.base import Adapter, Answer, Reading, blamed
from leaklab.models.supplied.columns import as_the_model_sees
from leaklab.models.supplied.reading import to_logits
from leaklab.sources import is_users, source_digest

_CHUNK = 50_000


def adapt_estimator(estimator: Any, data: Data) -> Adapter:
    if not hasattr(estimator, "classes_"):
        raise InputError(
            f"The {type(estimator).__name__} is not a fitted classifier. Save it after calling fit."
        )
    parts = list(_fitted_parts(estimator))
    records = as_the_model_sees(estimator, parts, data)
    with blamed("The model cannot be cloned", "Set target.stand_in=mlp."):
        template = clone(estimator) if hasattr(estimator, "get_params") else None
    limits = [
        f"Its step {name} was fitted beforehand, on rows that the shadows cannot vary."
        for name in (_prefitted(template) if template is not None else ())
    ]
    sizes = [
        np.max(vars(p)[k]) for p in parts for k in ("n_samples_seen_", "_n_samples") if k in vars(p)
    ]

    def recipe(reading: Reading) -> Recipe:
        return Cloned(template=template, names=tuple(estimator.classes_), reading=reading)

    return Adapter(
        records,
        lambda asked: _ask(estimator, asked),
        content_digest(estimator),
        recipe if template is not None else None,
        limits,
        training_size=int(max(sizes, default=0)),
    )


def content_digest(thing: Any) -> str:
    """Something that cannot be pickled gets a value that never recurs."""
    try:
        return joblib.hash(thing, "sha1")
    except Exception:
        return uuid.uuid4().hex


def _ask(estimator: Any, records: Records) -> Answer:
    forms = {"predict_proba": "probabilities", "decision_function": "logits", "predict": "labels"}
    method = next(name for name in forms if hasattr(estimator, name))
    cure = "Check that the table has the columns and values that the model was trained on."
    with blamed("The model rejects the table", cure), warnings.catch_warnings(action="ignore"):
        parts = [
            records.raw_rows(slice(start, start + _CHUNK))
            for start in range(0, len(records), _CHUNK)
        ]
        values = np.concatenate([getattr(estimator, method)(copy.copy(part)) for part in parts])
    return Answer(values, list(estimator.classes_), forms[method])  # type: ignore[arg-type]


def _fitted_parts(thing: Any, depth: int = 0) -> Iterator[Any]:
    """The estimator and those within it, other than the members of an ensemble."""
    if isinstance(thing, list | tuple):
        for item in thing[:200]:
            yield from _fitted_parts(item, depth)
    elif hasattr(thing, "fit") and hasattr(thing, "__dict__") and depth < 10:
        yield thing
        for name in ("steps", "transformers_", "transformer_list", "best_estimator_", "estimator_"):
            yield from _fitted_parts(vars(thing).get(name), depth + 1)
        if isinstance(thing, FrozenEstimator):
            yield from _fitted_parts(thing.estimator, depth + 1)


def _settings(template: Any) -> dict[str, Any]:
    return {"itself": template} | template.get_params(deep=True)


def _prefitted(template: Any) -> Iterator[str]:
    """The parts that a clone does not fit afresh."""
    for name, value in _settings(template).items():
        last = name.rpartition("__")[2]
        owner = getattr(value, "__self__", None) if last in ("func", "inverse_func") else value
        kept = hasattr(owner, "get_params") and any(
            key.endswith("_") and not key.startswith("_") for key in vars(owner)
        )
        declared = (last == "prefit" and value is True) or (last == "cv" and value == "prefit")
        if kept or declared or isinstance(value, FrozenEstimator):
            yield f"'{name}'"


@dataclass
class _Clone(Model):
    """`estimator` is None where the rows held one class only."""

    estimator: Any
    reading: Reading

    def query(self, records: Records) -> Signals:
        if self.estimator is None:
            answer = Answer(np.zeros(len(records), int))
        else:
            answer = _ask(self.estimator, records)
            if self.reading.output == "labels":
                answer = Answer(pd.Index(self.estimator.classes_).get_indexer(answer.values))
        return Signals(to_logits(answer, self.reading), records.labels)

    def logits(self, inputs: Inputs) -> np.ndarray:
        raise NotImplementedError("A clone takes raw columns.")

    def to_bytes(self) -> bytes:
        raise NotImplementedError("A clone is never stored, as that could take a pickle.")


class Cloned(Recipe):
    """`names` are the model's own values for its classes, in the order of its outputs."""

    template: Any = Field(exclude=True)
    names: Any = Field(exclude=True)
    reading: Any = Field(exclude=True)

    def identity(self, records: Records) -> dict[str, Any]:
        things = [
            v if callable(v) and hasattr(v, "__name__") else type(v)
            for v in _settings(self.template).values()
        ]
        code = set()
        for thing in things:
            if module := sys.modules.get(getattr(thing, "__module__", None) or ""):
                library = sys.modules[module.__name__.partition(".")[0]]
                version = f"{library.__name__} {vars(library).get('__version__')}"
                code.add(source_digest(thing) if is_users(module) else version)
        parts = self.template, self.names, self.reading.columns, self.reading.output
        return super().identity(records) | {"model": content_digest(parts), "code": sorted(code)}

    def fit(self, records: Records, plans: Sequence[Plan], progress: Progress) -> list[Model]:
        return [self._fit_one(records, plan) for plan in plans]

    def load(self, content: bytes, records: Records) -> Model:
        raise NotImplementedError("A clone is never stored.")

    def _fit_one(self, records: Records, plan: Plan) -> Model:
        present, dense = np.unique(plan.training_labels(records), return_inverse=True)
        if len(present) == 1:
            return _Clone(None, Reading("labels", present, self.reading.classes))
        own = dict(zip(self.reading.columns, self.names, strict=False))
        # XGBoost insists on classes numbered without a gap.
        counted = list(self.names) == list(range(len(self.names)))
        if all(label in own for label in present) and (not counted or len(present) == len(own)):
            names = np.array([own[label] for label in present])
        else:
            names = np.arange(len(present))
        estimator = self._reseeded(plan.seed, len(present))
        cure = "If fitting takes more than rows and labels, set target.stand_in=mlp."
        with (
            blamed("A clone of the model cannot be fitted", cure),
            warnings.catch_warnings(action="ignore"),
        ):
            estimator.fit(records.raw_rows(plan.rows), names[dense])
        columns = present[pd.Index(names).get_indexer(estimator.classes_)]
        return _Clone(estimator, replace(self.reading, columns=columns))

    def _reseeded(self, seed: int, classes: int) -> Any:
        """On one core, and able to answer for a category that its own rows lacked."""
        estimator, changes = clone(self.template), dict[str, Any]()
        for name, value in _settings(estimator).items():
            last = name.rpartition("__")[2]
            if last in ("random_state", "seed", "random_seed"):
                changes[name] = derive_seed(seed, name) % 2**31
            elif last == "n_jobs" and (value is not None or not _is_sklearns(estimator, name)):
                changes[name] = 1
            elif last == "objective" and classes == 2 and str(value).startswith("multi:"):
                changes[name] = "binary:logistic"  # XGBoost keeps the objective of its first fit.
            elif isinstance(value, OneHotEncoder) and value.handle_unknown == "error":
                value.set_params(handle_unknown="ignore")
            elif isinstance(value, OrdinalEncoder) and value.handle_unknown == "error":
                value.set_params(handle_unknown="use_encoded_value", unknown_value=-1)
        np.random.seed(derive_seed(seed, "numpy") % 2**32)  # noqa: NPY002
        return estimator.set_params(**changes)


def _is_sklearns(estimator: Any, setting: str) -> bool:
    """Its `n_jobs=None` is one core. For boosting libraries that means all."""
    owner = _settings(estimator)[setting.rpartition("__")[0] or "itself"]
    return type(owner).__module__.startswith("sklearn.")
