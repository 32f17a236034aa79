"""A user's model, from a file, from MLflow or from memory."""

import inspect
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
import safetensors.torch
import torch
from pydantic import Field, model_validator
from torch import nn

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.errors import SettingError
from leaklab.files import require_file
from leaklab.models.external.base import (
    ExternalModel,
    ExternalSource,
    RawOutput,
    Services,
    raw_features_of,
    wrap_user_errors,
)
from leaklab.models.external.estimators.estimator import adapt_estimator
from leaklab.models.external.onnx_model import adapt_onnx
from leaklab.models.external.torch_module import TrainingSettings, adapt_network
from leaklab.models.torch_recipe import Device
from leaklab.sources import allow_imports_from, import_named, source_digest

_PICKLES = (".joblib", ".pkl", ".pickle", ".sav", ".gz", ".z")
_TORCH = (".pt", ".pth", ".ckpt", ".bin")
_FOR_TORCH, _FOR_WEIGHTS = ("training", "train_function"), ("module", "arguments")
_DATA_ONLY = (
    "numpy.dtype",
    "sklearn._loss.",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.neural_network._stochastic_optimizers.",
)
"""
Types that skops does not list as trusted, though they only hold values. Trees are not among them:
compiled code follows the positions that they store, unchecked.
"""


class OwnModel(ExternalSource):
    """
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
            return fields | {"training": {k: v for k, v in given.items() if v is not None} or None}
        return fields

    @model_validator(mode="after")
    def _one_way_to_train(self) -> Self:
        if self.training and self.train_function:
            raise ValueError("give target.training or target.train_function, but not both.")
        if self.stand_in and (self.training or self.train_function):
            raise ValueError("target.stand_in replaces the model's own training. Give only one.")
        return self

    def refuse_settings(self, names: Sequence[str], model: str) -> None:
        """A setting that this kind of model cannot use must not be ignored."""
        for name in names:
            if getattr(self, name, None) is not None:
                raise SettingError(f"target.{name} has no use with {model}. Unset it.")

    def adapt(
        self, model: Any, data: Data, make: Any = None, arguments: Any = None
    ) -> ExternalModel:
        if isinstance(model, nn.Module):
            function = self.train_function
            if isinstance(function, str):
                function = import_named(function, "target.train_function")
            return adapt_network(model, data, make, arguments, self.training, function, self.device)
        self.refuse_settings(_FOR_TORCH, "a model that is not a torch module")
        if hasattr(model, "fit") and hasattr(model, "predict"):
            return adapt_estimator(model, data)
        if not callable(function := getattr(model, "predict", model)):
            raise SettingError(
                f"A {type(model).__name__} is not a model. Give a fitted scikit-learn classifier "
                "or pipeline, a torch module, or a function from rows to answers."
            )
        raw = raw_features_of(data).natural()

        def predict(records: Records) -> RawOutput:
            cure = "Check that the table has the columns that the model was trained on."
            with wrap_user_errors("The model rejects the table", cure):
                values = function(records.raw.copy())
            wide = isinstance(values, pd.DataFrame) and values.shape[1] > 1
            return RawOutput(np.asarray(values), list(values) if wide else None)

        return ExternalModel(replace(data.records, raw=raw), predict, None)


class InMemoryModel(OwnModel):
    model: Any = Field(exclude=True)

    def connect(self, data: Data, services: Services) -> ExternalModel:
        return self.adapt(self.model, data)


class ModelFile(OwnModel):
    """
    Attributes:
        trusted: Allows formats that run code when they are loaded.
        module: The class for a torch state dict or Lightning checkpoint.
        arguments: Its constructor's. A checkpoint's hyperparameters are the default.
    """

    path: str
    trusted: bool = False
    module: str | None = None
    arguments: dict[str, Any] | None = None

    def connect(self, data: Data, services: Services) -> ExternalModel:
        path = Path(self.path).expanduser()
        if self.path.startswith(("runs:/", "models:/")) or (path / "MLmodel").is_file():
            self._need_trust("an MLflow model")
            self.refuse_settings(_FOR_WEIGHTS, "an MLflow model")
            return self.adapt(services.load_mlflow(self.path), data)
        require_file(path)
        if path.suffix.lower() == ".onnx":
            self.refuse_settings(_FOR_TORCH + _FOR_WEIGHTS, "an ONNX model")
            return adapt_onnx(path, data)
        cure = (
            "Check that it is whole, and that its libraries and your own modules can be imported."
        )
        with wrap_user_errors(f"Cannot load {path}", cure):
            loaded = self._load(path)
        if isinstance(loaded, Mapping) and path.suffix.lower() not in _PICKLES:
            return self._from_state(loaded, data)
        self.refuse_settings(_FOR_WEIGHTS, "a file that holds a whole model")
        return self.adapt(loaded, data)

    def _need_trust(self, what: str) -> None:
        if not self.trusted:
            raise SettingError(
                f"{self.path} is {what}, which a crafted file can use to run code or crash the "
                "process. If you trust where it came from, add target.trusted=true."
            )
        allow_imports_from(".")

    def _load(self, path: Path) -> Any:
        kind = path.suffix.lower()
        if kind == ".safetensors":
            return safetensors.torch.load_file(path)
        if kind == ".skops":
            import skops.io

            types = skops.io.get_untrusted_types(file=path)
            if strange := [name for name in types if not name.startswith(_DATA_ONLY)]:
                self._need_trust(f"a skops file with {', '.join(strange[:5])}")
            return skops.io.load(path, trusted=types)
        if kind in _TORCH:
            try:
                return torch.load(path, "cpu", weights_only=True)
            except pickle.UnpicklingError:
                self._need_trust("more than weights")
                return torch.load(path, "cpu", weights_only=False)
        if kind in _PICKLES:
            self._need_trust("a pickle")
            return joblib.load(path)
        raise SettingError(
            f"{path} has no known ending. Use .joblib, .pkl, .skops, .onnx, .pt, .ckpt or "
            ".safetensors."
        )

    def _from_state(self, saved: Mapping[str, Any], data: Data) -> ExternalModel:
        if self.module is None:
            raise SettingError(
                f"{self.path} holds only weights. Name their class: target.module=…."
            )
        kind = import_named(self.module, "target.module")
        accepted = inspect.signature(kind).parameters
        arguments = {k: v for k, v in saved.get("hyper_parameters", {}).items() if k in accepted}
        arguments |= self.arguments or {}
        keys = ("state_dict", "model_state_dict", "model")
        state = next((saved[key] for key in keys if isinstance(saved.get(key), Mapping)), saved)
        is_double = any(
            getattr(state[key], "dtype", None) == torch.float64
            for key in state
            if key.endswith("weight")
        )

        def make() -> nn.Module:
            return kind(**arguments).double() if is_double else kind(**arguments)

        with wrap_user_errors(f"The weights do not fit {self.module}", "Check target.arguments."):
            module = make()
            # A wrapper, such as a LightningModule, puts its attribute's name before each key.
            first = next(iter(module.state_dict()))
            prefix = min(
                (k.removesuffix(first) for k in state if k.endswith(first)), key=len, default=""
            )
            module.load_state_dict(
                {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
            )
        described = source_digest(kind), sorted(arguments.items())
        return self.adapt(module, data, make, described)
