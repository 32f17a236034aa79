"""Shadows that are reseeded clones of a user's estimator."""

import copy
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
import sklearn
from pydantic import Field
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from leaklab.data.records import Records
from leaklab.data.tasks import Signals
from leaklab.hashing import derive_seed, seeded_globals
from leaklab.models.external.base import OutputMapping, RawOutput, wrap_user_errors
from leaklab.models.external.estimators import boosters
from leaklab.models.external.estimators.parts import anatomy
from leaklab.models.external.outputs import to_logits
from leaklab.models.plan import Plan
from leaklab.models.recipe import Model, Recipe
from leaklab.models.training.workers import Progress
from leaklab.sources import is_users, library_version, source_digest, unknown_digest

_CHUNK = 50_000
_SEEDS = ("random_state", "seed", "random_seed")
_THREADS = ("n_jobs", "nthread", "nthreads", "num_thread", "num_threads", "thread_count")


def content_digest(thing: Any) -> str:
    """A digest of an object. One that cannot be pickled gets a digest that never recurs."""
    try:
        return joblib.hash(thing, "sha1")
    except Exception:
        return unknown_digest()


def without_users_warnings() -> warnings.catch_warnings:
    """Silence a user's estimator. Each shadow would repeat its warnings, which may quote cells."""
    return warnings.catch_warnings(action="ignore")


def ask_estimator(estimator: Any, records: Records) -> RawOutput:
    """Its finest kind of answer on the records' raw rows."""
    forms = {"predict_proba": "probabilities", "decision_function": "logits", "predict": "labels"}
    method = next(name for name in forms if hasattr(estimator, name))
    cure = "Check that the table has the columns and values that the model was trained on."
    with wrap_user_errors("The model rejects the table", cure), without_users_warnings():
        parts = [
            records.raw_rows(slice(start, start + _CHUNK))
            for start in range(0, len(records), _CHUNK)
        ]
        values = np.concatenate([getattr(estimator, method)(copy.copy(part)) for part in parts])
    return RawOutput(values, list(estimator.classes_), forms[method])  # type: ignore[arg-type]


def template_of(estimator: Any) -> Any:
    """An unfitted copy, whose boosters grow as many trees as the fitted ones did."""
    template = clone(estimator)
    unfitted = _settings(template)
    for name, part in _settings(estimator).items():
        if changes := boosters.settings_as_trained(part):
            unfitted[name].set_params(**changes)
    return template


def prefitted_steps(template: Any) -> Iterator[str]:
    """The names of the parts that a clone does not fit afresh."""
    for name, value in _settings(template).items():
        last = name.rpartition("__")[2]
        owner = getattr(value, "__self__", None) if last in ("func", "inverse_func") else value
        kept = hasattr(owner, "get_params") and any(
            key.endswith("_") and not key.startswith("_") for key in vars(owner)
        )
        declared = (last == "prefit" and value is True) or (last == "cv" and value == "prefit")
        if kept or declared or isinstance(value, FrozenEstimator):
            yield name


@dataclass
class _Clone(Model):
    """`estimator` is None where the rows held one class only."""

    estimator: Any
    mapping: OutputMapping
    config: dict[str, Any]
    table_columns: Sequence[str] = ()

    def query(self, records: Records) -> Signals:
        if self.estimator is None:
            answer = RawOutput(np.zeros(len(records), int))
        else:
            with sklearn.config_context(**self.config):
                answer = ask_estimator(self.estimator, records)
            if self.mapping.output == "labels":
                answer = RawOutput(pd.Index(self.estimator.classes_).get_indexer(answer.values))
        return records.signals(to_logits(answer, self.mapping))

    def anatomy(self) -> dict[str, Any]:
        return {} if self.estimator is None else anatomy(self.estimator, self.table_columns)


class Cloned(Recipe):
    """
    Fits clones of `template` on the records' raw rows.

    Attributes:
        names: The model's own values for its classes, in the order of its outputs.
        config: scikit-learn's global settings, which a spawned worker would not inherit.
    """

    template: Any = Field(exclude=True)
    names: Any = Field(exclude=True)
    mapping: Any = Field(exclude=True)
    config: Any = Field(default_factory=lambda: tuple(sklearn.get_config().items()))

    def fingerprint(self, records: Records) -> dict[str, Any]:
        code = set()
        for value in _settings(self.template).values():
            thing = value if callable(value) and not hasattr(value, "fit") else type(value)
            thing = getattr(thing, "func", thing)
            if module := sys.modules.get(getattr(thing, "__module__", None) or ""):
                is_users_code = is_users(module)
                code.add(
                    source_digest(thing) if is_users_code else library_version(module.__name__)
                )
        parts = self.template, self.names, self.mapping.columns, self.mapping.output
        return super().fingerprint(records) | {"model": content_digest(parts), "code": sorted(code)}

    def fit(self, records: Records, plans: Sequence[Plan], progress: Progress) -> list[Model]:
        return [self._fit_one(records, plan) for plan in plans]

    def _fit_one(self, records: Records, plan: Plan) -> Model:
        config = dict(self.config)
        present, dense = np.unique(plan.training_labels(records), return_inverse=True)
        if len(present) == 1:
            return _Clone(None, OutputMapping("labels", present, self.mapping.classes), config)
        name_of_class = dict(zip(self.mapping.columns, self.names, strict=False))
        # XGBoost insists on classes numbered without a gap.
        counted = list(self.names) == list(range(len(self.names)))
        if all(label in name_of_class for label in present) and (
            not counted or len(present) == len(name_of_class)
        ):
            names = np.array([name_of_class[label] for label in present])
        else:
            names = np.arange(len(present))
        estimator = self._reseeded(plan.seed, len(present))
        cure = "If fitting takes more than rows and labels, set target.stand_in=mlp."
        with (
            wrap_user_errors("A clone of the model cannot be fitted", cure),
            without_users_warnings(),
            seeded_globals(derive_seed(plan.seed, "numpy")),
            sklearn.config_context(**config),
        ):
            estimator.fit(records.raw_rows(plan.rows), names[dense])
        columns = present[pd.Index(names).get_indexer(estimator.classes_)]
        mapping = replace(self.mapping, columns=columns)
        return _Clone(estimator, mapping, config, getattr(records.raw, "columns", ()))

    def _reseeded(self, seed: int, classes: int) -> Any:
        """On one core, and able to answer for a category that its own rows lacked."""
        estimator, changes = clone(self.template), dict[str, Any]()
        for name, value in _settings(estimator).items():
            last = name.rpartition("__")[2]
            if last in _SEEDS:
                changes[name] = derive_seed(seed, name) % 2**31
            elif last in _THREADS and (value is not None or not _is_sklearns(estimator, name)):
                changes[name] = 1
            elif last == "objective" and classes == 2 and str(value).startswith("multi:"):
                changes[name] = "binary:logistic"  # XGBoost keeps the objective of its first fit.
            elif isinstance(value, OneHotEncoder) and value.handle_unknown == "error":
                value.set_params(handle_unknown="ignore")
            elif isinstance(value, OrdinalEncoder) and value.handle_unknown == "error":
                value.set_params(handle_unknown="use_encoded_value", unknown_value=-1)
        return estimator.set_params(**changes)


def _settings(template: Any) -> dict[str, Any]:
    return {"itself": template} | template.get_params(deep=True)


def _is_sklearns(estimator: Any, setting: str) -> bool:
    """Its `n_jobs=None` is one core. For boosting libraries that means all."""
    owner = _settings(estimator)[setting.rpartition("__")[0] or "itself"]
    return type(owner).__module__.startswith("sklearn.")
