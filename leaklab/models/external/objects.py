"""A user's model as a Python object, whether they hold it in memory or a file yields it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

import leaklab.models.external.estimators.estimator  # noqa: F401  (defines a kind of ObjectModel)
from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.errors import SettingError
from leaklab.models.external.base import (
    ExternalModel,
    ExternalSource,
    ObjectModel,
    RawOutput,
    Services,
    raw_features_of,
    wrap_user_errors,
)
from leaklab.models.external.torch_module import TrainingSettings
from leaklab.models.torch_recipe import Device
from leaklab.settings import subclasses_of

TRAINING_SETTINGS = ("training", "train_function")


class ObjectSource(ExternalSource):
    """
    A source of model objects, and what the user says of how the model was trained.

    Attributes:
        training: For a torch module, the settings that it was trained with.
        train_function: Or the function that trained it, `train(module, inputs, labels)`.
    """

    training: TrainingSettings | None = None
    train_function: Any = None
    device: Device = "auto"

    @model_validator(mode="before")
    @classmethod
    def _unset_training(cls, fields: Any) -> Any:
        if isinstance(given := fields.get("training"), Mapping):
            stated = {name: value for name, value in given.items() if value is not None}
            return fields | {"training": stated or None}
        return fields

    @model_validator(mode="after")
    def _one_way_to_train(self) -> Self:
        if self.training and self.train_function:
            raise ValueError("give target.training or target.train_function, but not both.")
        if self.stand_in and (self.training or self.train_function):
            raise ValueError("target.stand_in replaces the model's own training. Give only one.")
        return self

    def refuse_settings(self, names: Sequence[str], model: str) -> None:
        """Raise if any of these is set, since such a model cannot use it."""
        for name in names:
            if getattr(self, name, None) is not None:
                raise SettingError(f"target.{name} has no use with {model}. Unset it.")

    def wrap(self, model: Any, data: Data) -> ExternalModel:
        """The object as the first kind of model that accepts it, or else as a function."""
        kind = next((one for one in subclasses_of(ObjectModel) if one.accepts(model)), None)
        if kind is None or not kind.takes_training_settings:
            self.refuse_settings(TRAINING_SETTINGS, "a model that is not a torch module")
        return kind(model, data, self) if kind else FunctionModel(model, data)


class InMemoryModel(ObjectSource):
    """The model that `leaklab.audit` is given."""

    model: Any = Field(exclude=True)

    def connect(self, data: Data, services: Services) -> ExternalModel:
        return self.wrap(self.model, data)


class FunctionModel(ExternalModel):
    """Any function from rows to answers, or an object whose `predict` is one."""

    def __init__(self, model: Any, data: Data) -> None:
        self.function = getattr(model, "predict", model)
        if not callable(self.function):
            raise SettingError(
                f"A {type(model).__name__} is not a model. Give a fitted scikit-learn classifier "
                "or pipeline, a torch module, or a function from rows to answers."
            )
        super().__init__(replace(data.records, raw=raw_features_of(data).natural()))

    def predict(self, records: Records) -> RawOutput:
        cure = "Check that the table has the columns that the model was trained on."
        with wrap_user_errors("The model rejects the table", cure):
            values = self.function(records.raw.copy())
        is_named = isinstance(values, pd.DataFrame) and values.shape[1] > 1
        return RawOutput(np.asarray(values), list(values) if is_named else None)
