"""A user's model, from a file or from MLflow."""

import inspect
import pickle
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
import safetensors.torch
import torch
from torch import nn

from leaklab.data.dataset import Data
from leaklab.errors import SettingError, wrap_user_errors
from leaklab.files import require_file
from leaklab.models.external.base import (
    ExternalModel,
    Services,
)
from leaklab.models.external.boosters.catboost_models import load_catboost
from leaklab.models.external.boosters.lightgbm_models import load_lightgbm
from leaklab.models.external.boosters.xgboost_models import load_xgboost
from leaklab.models.external.keras_model import load_keras
from leaklab.models.external.networks.module_model import TorchModuleModel
from leaklab.models.external.objects import ObjectSource
from leaklab.models.external.onnx_model import OnnxModel
from leaklab.models.external.provenance import sha256_of
from leaklab.sources import allow_imports_from, import_named, source_digest

_PICKLES = (".joblib", ".pkl", ".pickle", ".sav", ".gz", ".z")
_TORCH = (".pt", ".pth", ".ckpt", ".bin")
_KERAS = (".keras", ".h5")
_BOOSTERS = {
    **dict.fromkeys((".json", ".ubj", ".xgb", ".bst", ".model"), load_xgboost),
    **dict.fromkeys((".txt", ".lgb"), load_lightgbm),
    ".cbm": load_catboost,
}
_FOR_WEIGHTS = ("module", "arguments")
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


class ModelFile(ObjectSource):
    """
    A model in a file, a folder of MLflow's, or MLflow's store.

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
            logged = services.load_mlflow(self.path)
            model = self.wrap(logged.model, data)
            model.saved_beside = {"input_example": logged.input_example}
            model.provenance = replace(
                model.provenance,
                model_sha256=logged.provenance.model_sha256,
                registry_version=logged.provenance.registry_version,
            )
            return model
        require_file(path)
        model = self._from_file(path, data)
        model.provenance = replace(model.provenance, model_sha256=sha256_of(path))
        return model

    def _from_file(self, path: Path, data: Data) -> ExternalModel:
        if path.suffix.lower() == ".onnx":
            self.refuse_settings(["training", *_FOR_WEIGHTS], "an ONNX model")
            return OnnxModel(path, data)
        cure = (
            "Check that it is whole, and that its libraries and your own modules can be imported."
        )
        with wrap_user_errors(f"Cannot load {path}", cure):
            loaded = self._load(path)
        if isinstance(loaded, Mapping) and path.suffix.lower() not in _PICKLES:
            return self._from_state(loaded, data)
        self.refuse_settings(_FOR_WEIGHTS, "a file that holds a whole model")
        return self.wrap(loaded, data)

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
        if kind in _KERAS:
            self._need_trust("a Keras model")
            return load_keras(path)
        if kind in _BOOSTERS:
            return _BOOSTERS[kind](path)
        raise SettingError(
            f"{path} has no known ending. Use .joblib, .pkl, .skops, .onnx, .pt, .ckpt, "
            ".safetensors or .keras; .json or .ubj for XGBoost, .txt for LightGBM, or .cbm."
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
        model = TorchModuleModel(module, data, self, make, described)
        if state is not saved:
            model.saved_beside = {key: one for key, one in saved.items() if one is not state}
        return model
