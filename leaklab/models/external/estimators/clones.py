"""Shadows that are reseeded clones of a user's estimator."""

import copy
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from pydantic import Field
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from leaklab.data.records import Records
from leaklab.data.tasks import Signals
from leaklab.data.user.raw_features import unchanged
from leaklab.errors import wrap_user_errors
from leaklab.hashing import derive_seed
from leaklab.models.external.base import OutputMapping, RawOutput, as_trained
from leaklab.models.external.boosters.base import NativeBooster
from leaklab.models.external.boosters.kinds import unfitted_booster
from leaklab.models.external.estimators.asking import ask_estimator
from leaklab.models.external.estimators.parts import anatomy
from leaklab.models.external.outputs import read_outputs
from leaklab.models.external.user_recipe import UserRecipe, content_digest
from leaklab.models.external.users_code import (
    GIVE_A_FUNCTION,
    has_threads_that_forks_lose,
    quiet_and_seeded,
)
from leaklab.models.inspection.opened import OpenedModel
from leaklab.models.plan import Plan
from leaklab.models.recipe import Model
from leaklab.models.training.workers import Progress
from leaklab.sources import is_users, library_version, source_digest

_SEEDS = ("random_state", "seed", "random_seed")
_THREADS = ("n_jobs", "nthread", "nthreads", "num_thread", "num_threads", "thread_count")


@dataclass
class _ClonesTo:
    """Stands in for a part whose clone is known."""

    unfitted: Any

    def __sklearn_clone__(self) -> Any:
        return self.unfitted


def template_of(estimator: Any) -> Any:
    """An unfitted copy, whose boosters grow as many trees as the fitted ones did."""
    boosters = {id(part): unfitted_booster(part) for part in _settings(estimator).values()}
    stand_ins = {key: _ClonesTo(fresh) for key, fresh in boosters.items() if fresh is not None}
    # deepcopy takes the stand-ins for copies that it has already made.
    return clone(copy.deepcopy(estimator, stand_ins) if stand_ins else estimator)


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
    mapping: OutputMapping | None
    recipe: "Cloned"
    table_columns: Sequence[str] = ()

    def query(self, records: Records) -> Signals:
        if self.estimator is None:
            answer = RawOutput(np.zeros(len(records), int))
        else:
            with sklearn.config_context(**dict(self.recipe.config)):
                answer = ask_estimator(self.estimator, records, self.recipe.form)
            if self.mapping and self.mapping.output == "labels":
                answer = RawOutput(pd.Index(self.estimator.classes_).get_indexer(answer.values))
        return records.signals(read_outputs(answer, self.mapping, records))

    def anatomy(self) -> dict[str, Any]:
        return {} if self.estimator is None else anatomy(self.estimator, self.table_columns)

    def opened(self, records: Records) -> OpenedModel:
        classes = self.mapping.columns if self.mapping else None
        opened = OpenedModel(self.estimator, records, partial(self.query, records), classes)
        return as_trained(opened, self.recipe.data)


class Cloned(UserRecipe):
    """
    Fits clones of `template` on the records' raw rows.

    Attributes:
        names: The model's own values for its classes, in the order of its outputs.
        config: scikit-learn's global settings, which a spawned worker would not inherit.
        fit_settings: Further arguments of `fit`.
        weight_name: The argument of `fit` that takes the sample weights, if there are any.
    """

    template: Any = Field(exclude=True)
    names: Any = Field(exclude=True)
    config: Any = Field(default_factory=lambda: tuple(sklearn.get_config().items()))
    fit_settings: dict[str, Any] = Field(default_factory=dict)
    weight_name: str | None = None

    @property
    def form(self) -> Any:
        """Turns rows into the user's own type."""
        return self.data.raw_features.form

    @property
    def survives_a_fork(self) -> bool:
        return self.form is unchanged or not has_threads_that_forks_lose()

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
        parts = self.template, self.names
        return super().fingerprint(records) | {"model": content_digest(parts), "code": sorted(code)}

    def fit(self, records: Records, plans: Sequence[Plan], progress: Progress) -> list[Model]:
        return [self._fit_one(records, plan) for plan in plans]

    def _fit_one(self, records: Records, plan: Plan) -> Model:
        table_columns = getattr(records.raw, "columns", ())
        if self.mapping is None:
            labels = self.data.training_labels(self.rows_of(records, plan))
            return _Clone(self._fitted(records, plan, labels, 0), None, self, table_columns)
        present, dense = np.unique(plan.training_labels(records), return_inverse=True)
        if len(present) == 1:
            return _Clone(None, OutputMapping("labels", present, self.mapping.classes), self)
        name_of_class = dict(zip(self.mapping.columns, self.names, strict=False))
        # XGBoost's estimator insists on classes numbered without a gap.
        counted = list(self.names) == list(range(len(self.names)))
        allows_gaps = not counted or isinstance(self.template, NativeBooster)
        if all(label in name_of_class for label in present) and (
            allows_gaps or len(present) == len(name_of_class)
        ):
            names = np.array([name_of_class[label] for label in present])
        else:
            names = np.arange(len(present))
        estimator = self._fitted(records, plan, names[dense], len(present))
        if isinstance(estimator, NativeBooster):
            return _Clone(estimator, self.mapping, self, table_columns)
        columns = present[pd.Index(names).get_indexer(estimator.classes_)]
        return _Clone(estimator, replace(self.mapping, columns=columns), self, table_columns)

    def _fitted(self, records: Records, plan: Plan, labels: Any, classes: int) -> Any:
        estimator, arguments = self._reseeded(plan.seed, classes), dict(self.fit_settings)
        if self.weight_name:
            arguments[self.weight_name] = self.data.training_weights(self.rows_of(records, plan))
        cure = f"If fitting takes more than rows and labels, {GIVE_A_FUNCTION}"
        with (
            wrap_user_errors("A clone of the model cannot be fitted", cure),
            quiet_and_seeded(derive_seed(plan.seed, "numpy")),
            sklearn.config_context(**dict(self.config)),
        ):
            estimator.fit(self.form(records.raw_rows(plan.rows)), labels, **arguments)
        return estimator

    def _reseeded(self, seed: int, classes: int) -> Any:
        """On one core, and able to answer for a category that its own rows lacked."""
        estimator, changes = copy.deepcopy(self.template), dict[str, Any]()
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
