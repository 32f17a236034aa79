"""Shadows that the user's own function trains: `fit(inputs, labels)` returns a fitted model."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import Field

from leaklab.data.records import Records, take_rows
from leaklab.data.tasks import Signals
from leaklab.errors import SettingError, wrap_user_errors
from leaklab.models.external.base import ExternalModel, OutputMapping, raw_features_of
from leaklab.models.external.outputs import check_order, only_labels, read_outputs, shadow_mapping
from leaklab.models.external.user_recipe import UserRecipe, content_digest
from leaklab.models.external.users_code import (
    GIVE_A_FUNCTION,
    call_to_train,
    check_takes_weights,
    has_threads_that_forks_lose,
    quiet_and_seeded,
    required_parameters,
)
from leaklab.models.inspection.opened import OpenedModel
from leaklab.models.plan import Plan
from leaklab.models.recipe import Model
from leaklab.models.training.workers import Progress
from leaklab.sources import UNKNOWN

_CALLED_AS = (
    "It is called as fit(inputs, labels), on some of the table's rows, with every column that is "
    "a feature."
)


@dataclass(frozen=True, eq=False)
class AuditedObject:
    """The user's model in memory, and a copy to restore it from if their function refits it."""

    model: Any = None
    backup: Any = None

    @classmethod
    def of(cls, model: Any) -> Self:
        """Only an object that can be fitted, or that has weights, needs the copy."""
        model = getattr(model, "__self__", model)  # It may be a model's method.
        if hasattr(model, "fit") or hasattr(model, "state_dict"):
            with suppress(Exception):
                return cls(model, copy.deepcopy(model))
        return cls(model)

    def refuse_as_shadow(self, fitted: Any) -> None:
        """Raise if the function gave back the audited model itself."""
        if getattr(fitted, "__self__", fitted) is self.model:
            if self.backup is not None:
                vars(self.model).update(vars(copy.deepcopy(self.backup)))
            raise SettingError(
                "The training function returns the very model that is audited. It must build a "
                "new one each time, as sklearn.base.clone does."
            )


class TrainFunction(UserRecipe):
    """
    Calls the user's function on each shadow's rows, and asks what it returns like any model.

    Attributes:
        code: A digest of the function.
        wrap: Makes an `ExternalModel` of what the function returns.
        order: The classes of unnamed outputs, if they are not in sorted order.
    """

    function: Any = Field(exclude=True)
    wrap: Any = Field(exclude=True)
    audited: Any = Field(default_factory=AuditedObject, exclude=True)
    code: str
    order: tuple[str, ...] | None = None
    device: str = "cpu"

    @property
    def device_type(self) -> str:
        return self.device

    @property
    def survives_a_fork(self) -> bool:
        return not has_threads_that_forks_lose()

    def check(self, records: Records) -> None:
        if len(names := required_parameters(self.function)) > 2:
            raise SettingError(
                f"The training function needs {', '.join(names)}, but only a torch module's "
                f"takes more than the inputs and the labels. For this model, {GIVE_A_FUNCTION}"
            )
        if len(names) == 1:
            raise SettingError(
                f"The training function must take the inputs and the labels, so {GIVE_A_FUNCTION}"
            )
        check_takes_weights(self.function, self.data.weights)

    def fingerprint(self, records: Records) -> dict[str, Any]:
        """The function gets every column, also those that the audited model does not read."""
        is_reused = UNKNOWN not in self.code
        features = content_digest(raw_features_of(self.data).natural()) if is_reused else None
        return super().fingerprint(records) | {"features": features}

    def fit(self, records: Records, plans: Sequence[Plan], progress: Progress) -> list[Model]:
        return [self._fit_one(records, plan) for plan in plans]

    def _fit_one(self, records: Records, plan: Plan) -> Model:
        data, rows = self.data, self.rows_of(records, plan)
        features = raw_features_of(data)
        inputs = features.form(take_rows(features.natural(), rows))
        with (
            wrap_user_errors("The training function fails", _CALLED_AS),
            quiet_and_seeded(plan.seed, self.device),
        ):
            labels, weights = data.training_labels(rows), data.training_weights(rows)
            fitted = call_to_train(self.function, inputs, labels, weights=weights, seed=plan.seed)
        if fitted is None:
            raise SettingError("The training function returns nothing. Return the fitted model.")
        self.audited.refuse_as_shadow(fitted)
        is_member = np.isin(np.arange(len(data.records)), rows)
        return _Shadow(self.wrap(fitted, replace(data, is_member=is_member)), is_member, self)


@dataclass(eq=False)
class _Shadow(Model):
    """Its outputs need not be like the target's, so it has a mapping of its own."""

    model: ExternalModel
    is_member: np.ndarray
    recipe: TrainFunction
    mapping: OutputMapping | None = None

    def query(self, records: Records) -> Signals:
        assert records.source_rows is not None
        answer = self.model.predict(self.model.records[records.source_rows])
        of_target = self.recipe.mapping
        if of_target is None:
            return records.signals(read_outputs(answer, None, records))
        is_first = self.mapping is None
        if self.mapping is None:
            trained_on = self.model.records.labels[self.is_member]
            self.mapping = shadow_mapping(answer, of_target.classes, trained_on, self.recipe.order)
        logits, members = (
            read_outputs(answer, self.mapping, records),
            self.is_member[records.source_rows],
        )
        if is_first and members.any():
            check_order(logits[members], records.labels[members], self.mapping, "A shadow")
        return records.signals(only_labels(logits) if of_target.output == "labels" else logits)

    def anatomy(self) -> dict[str, Any]:
        return dict(self.model.anatomy())

    def opened(self, records: Records) -> OpenedModel:
        assert records.source_rows is not None
        if self.mapping is None:
            self.query(records)  # Its first answers show which output is which class.
        return self.model.opened(self.model.records[records.source_rows], self.mapping)
