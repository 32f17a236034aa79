"""A user's model as a Python object, whether they hold it in memory or a file yields it."""

import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

import leaklab.models.external.estimators.estimator  # (each of these defines a kind of ObjectModel)
import leaklab.models.external.keras_model
import leaklab.models.external.networks.module_model  # noqa: F401
from leaklab.data.dataset import Data
from leaklab.data.records import LazyRows, Records
from leaklab.errors import SettingError, wrap_user_errors
from leaklab.models.external.base import (
    ExternalModel,
    ExternalSource,
    ObjectModel,
    OutputMapping,
    RawOutput,
    Services,
    raw_features_of,
)
from leaklab.models.external.networks.loops import TrainingSettings
from leaklab.models.external.train_function import AuditedObject, TrainFunction
from leaklab.models.external.users_code import code_digest, quietly
from leaklab.models.torch_recipe import Device
from leaklab.settings import subclasses_of
from leaklab.sources import comes_from


class ObjectSource(ExternalSource):
    """
    A source of model objects, and what the user says of how the model was trained.

    Attributes:
        training: For a torch module, the settings that it was trained with.
    """

    training: TrainingSettings | None = None
    device: Device = "auto"

    def refuse_settings(self, names: Sequence[str], model: str) -> None:
        """Raise if any of these is set, since such a model cannot use it."""
        for name in names:
            if getattr(self, name, None) is not None:
                raise SettingError(f"target.{name} has no use with {model}. Unset it.")

    def wrap(self, model: Any, data: Data) -> ExternalModel:
        """The object as the first kind of model that accepts it, or else as a function."""
        kind = next(
            (one for one in subclasses_of(ObjectModel) if one.accepts(model)), FunctionModel
        )
        if not kind.takes_training_settings:
            self.refuse_settings(["training"], "a model that is not a torch module")
            if isinstance(raw_features_of(data).cells, LazyRows):
                raise SettingError("Only a torch module can take a Dataset. Give an array.")
        return kind(model, data, self)

    @staticmethod
    def wrap_shadow(model: Any, data: Data) -> ExternalModel:
        """What a training function returned, as a model."""
        return InMemoryModel(model=model).wrap(model, data)

    def audited_object(self) -> AuditedObject:
        """The user's own object, if a training function could reach it."""
        return AuditedObject()


class InMemoryModel(ObjectSource):
    """The model that `leaklab.audit` is given."""

    model: Any = Field(exclude=True)

    def connect(self, data: Data, services: Services) -> ExternalModel:
        return self.wrap(self.model, data)

    def audited_object(self) -> AuditedObject:
        return AuditedObject.of(self.model)


class FunctionModel(ObjectModel):
    """Any function from rows to answers, or an object whose `predict_proba` or `predict` is one."""

    @classmethod
    def accepts(cls, model: Any) -> bool:
        """Never by itself: it takes what no other kind does."""
        return False

    def __init__(self, model: Any, data: Data, source: Any) -> None:
        self.function = getattr(model, "predict_proba", None) or getattr(model, "predict", model)
        if not callable(self.function):
            raise SettingError(
                f"A {type(model).__name__} is not a model, as it predicts nothing. Give a fitted "
                "classifier or regressor, a torch module, or a function from rows to answers."
            )
        super().__init__(model, data, source)
        self.form = raw_features_of(data).form
        self.has_file = not (inspect.isroutine(model) or isinstance(model, partial))

    def predict(self, records: Records) -> RawOutput:
        cure = "Check that the table has the columns that the model was trained on."
        with wrap_user_errors("The model rejects the table", cure), quietly():
            values = self.function(self.form(records.raw.copy()))
            if comes_from(values, "torch"):
                values = values.numpy(force=True)
            answers = np.asarray(values)
        if isinstance(values, pd.DataFrame) and values.shape[1] > 1:
            return RawOutput(answers, list(values))
        if hasattr(self.model, "predict_proba") and hasattr(self.model, "classes_"):
            return RawOutput(answers, list(self.model.classes_))
        return RawOutput(answers)


def recipe_of_function(
    source: ExternalSource, data: Data, mapping: OutputMapping | None
) -> TrainFunction:
    """The recipe that calls the source's `fit(inputs, labels)`."""
    return TrainFunction(
        function=source.function,
        code=code_digest(source.function, isinstance(source.train_function, str)),
        wrap=ObjectSource.wrap_shadow,
        order=source.classes or (data.labels.order if data.labels else None),
        audited=source.audited_object() if isinstance(source, ObjectSource) else AuditedObject(),
        data=data,
        mapping=mapping,
    )
