"""A user's torch module, and how its shadows are trained."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from leaklab.data.dataset import Data
from leaklab.data.records import LazyRows, Records
from leaklab.errors import SettingError, wrap_user_errors
from leaklab.hashing import digest
from leaklab.models.external.base import (
    KnownTraining,
    ObjectModel,
    OutputMapping,
    RawOutput,
    raw_features_of,
)
from leaklab.models.external.networks import forms
from leaklab.models.external.networks.loops import LightningLoop, SettingsLoop, has_training_step
from leaklab.models.external.networks.recipes import UserFunction, UserNetwork
from leaklab.models.external.train_function import TrainFunction
from leaklab.models.external.users_code import (
    IN_A_COMMAND,
    call_to_train,
    check_takes_weights,
    code_digest,
    required_parameters,
)
from leaklab.models.recipe import Recipe
from leaklab.models.torch_model import TorchModel
from leaklab.models.torch_recipe import resolved
from leaklab.sources import comes_from, source_digest, unknown_digest

_SAMPLE = 64
_LABEL_NAMES = ("labels", "label", "y", "targets", "target")
_GIVE_A_LOOP = f"""give the code that trained it as train_function, like this:
    def fit(module, inputs, labels):
        optimizer = ...  # and your own loop, on this fresh module
        return module
{IN_A_COMMAND}"""
_NO_TRAINING = (
    "Its shadows are stand-ins, as a module does not say how it was trained. For a pass, give "
    f"target.training.epochs, .batch_size and .lr, or {_GIVE_A_LOOP}"
)
_NO_SCHEDULE = (
    "Its shadows are stand-ins, as a LightningModule does not say for how long it was trained. "
    f"For a pass, give target.training.epochs and .batch_size, or {_GIVE_A_LOOP}"
)
_PRIVATE = f"Its shadows must be trained by Opacus too. For a pass, {_GIVE_A_LOOP}"


class TorchModuleModel(ObjectModel):
    """
    A torch module. Its shadows train by the user's function or settings, or by its own methods.

    Args:
        make: Builds a fresh module. Without it, a fresh one is a copy with its layers reset.
        arguments: What `make` builds it from, for the cache key.
    """

    takes_training_settings = True

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, nn.Module) and not comes_from(model, "keras")

    def __init__(
        self,
        model: nn.Module,
        data: Data,
        source: Any,
        make: Callable[[], nn.Module] | None = None,
        arguments: Any = None,
    ) -> None:
        super().__init__(forms.plain_copy(model), data, source)
        self.given_module, self.make, self.arguments = model, make, arguments
        self.is_lazy = isinstance(self.records.raw, LazyRows)
        self.takes_raw = self.records.raw is not None
        self.shows_weights = not self.takes_raw
        self.key = self._main_output()
        self.as_given = TorchModel(
            forms.OneOutput(self.model, self.key), None, "cpu", takes_raw=self.takes_raw
        )

    def records_for(self, data: Data) -> Records:
        """The array is the inputs if the module takes float32, and is otherwise kept in `raw`."""
        if data.records.is_sparse:
            raise SettingError(
                "A torch module takes dense numbers. Give the array that it was fed."
            )
        matrix = raw_features_of(data).matrix()
        if isinstance(matrix, LazyRows):
            return replace(data.records, raw=matrix)
        inputs = np.ascontiguousarray(matrix, _input_type(self.model, matrix))
        return replace(
            data.records,
            inputs=inputs.astype(np.float32, copy=False),
            raw=None if inputs.dtype == np.float32 else inputs,
            continuous=None,
            blocks=None,
        )

    def predict(self, records: Records) -> RawOutput:
        with _asking(), torch.no_grad():
            if self.is_lazy:
                outputs = [self.as_given.module(inputs) for inputs in records.raw.batches()]
                return RawOutput(torch.cat(outputs).numpy())
            return RawOutput(
                self.as_given.outputs(records.raw if self.takes_raw else records.inputs)
            )

    def fingerprint(self) -> str:
        weights = np.frombuffer(self.as_given.to_bytes(), np.uint8)
        return digest(weights, source_digest(type(self.model)))

    def network(self, mapping: OutputMapping | None) -> TorchModel:
        return TorchModel(self._adapter(mapping)(self.model), None, "cpu")

    def hands_itself_to(self, function: Callable[..., Any]) -> bool:
        """With a Dataset, `train(module, dataset)` and `train(dataset)` are understood too."""
        return self.is_lazy or len(required_parameters(function)) != 2

    def training(self, mapping: OutputMapping | None) -> KnownTraining:
        function, stated = self.source.function, self.source.training
        if function:
            check_takes_weights(function, self.data.weights)
            code = code_digest(
                function, isinstance(self.source.train_function, str) and bool(self.make)
            )
            return self._known(self._by_function(function, code, mapping))
        if forms.is_wrapped_by_opacus(self.given_module):
            if stated:
                raise SettingError(f"target.training cannot describe this model. {_PRIVATE}")
            return KnownTraining(unknown=_PRIVATE)
        loop: Any
        device_type = resolved(self.source.device)
        if has_training_step(self.model):
            if (loop := LightningLoop.of(self.given_module, stated, device_type)) is None:
                return KnownTraining(unknown=_NO_SCHEDULE)
        elif stated is None:
            return KnownTraining(unknown=_NO_TRAINING)
        elif stated.lr is None:
            raise SettingError(
                "A required setting is missing. Add target.training.lr=… to the command."
            )
        elif mapping and not self.is_lazy:
            loop = None
        else:
            loop = SettingsLoop(stated, self._adapter(mapping), device_type)
        if self.data.weights is not None:
            raise SettingError(
                f"Only a training function can use dataset.weight with a module, so {_GIVE_A_LOOP}"
            )
        if loop is None:
            schedule = {"epochs": stated.epochs, "batch_size": stated.batch_size}
            return self._known(UserNetwork(stated=stated, **schedule, **self._common(mapping)))
        # The attributes of a LightningModule in memory, such as its learning rate, are in no key.
        is_known = self.make or isinstance(loop, SettingsLoop)
        code = repr(loop) if is_known else unknown_digest()
        return self._known(
            self._by_function(loop, code, mapping, whole_labels=not self._has_one_output())
        )

    def _known(self, recipe: Recipe) -> KnownTraining:
        limits = list(self._limits()) if self._starts_from_a_copy() else []
        return KnownTraining(recipe, unknown=None, limits=limits, uses_weights=True)

    def _starts_from_a_copy(self) -> bool:
        function = self.source.function
        return not (function and self.is_lazy and not _takes_a_module(function))

    def _by_function(
        self, function: Any, code: str, mapping: OutputMapping | None, whole_labels: bool = True
    ) -> Recipe:
        if not self.is_lazy:
            if len(required_parameters(function)) not in (0, 3):
                raise SettingError(
                    f"The training function's arguments do not fit. Instead, {_GIVE_A_LOOP}"
                )
            common = self._common(mapping)
            return UserFunction(
                function=function, code=code, data=self.data, whole_labels=whole_labels, **common
            )
        return TrainFunction(
            function=_OnSubset(function, self.make or partial(forms.reset_copy, self.model)),
            code=unknown_digest(),  # No digest covers a Dataset's transforms.
            wrap=self.source.wrap_shadow,
            order=self.source.classes,
            audited=self.source.audited_object(),
            data=self.data,
            mapping=mapping,
            device=resolved(self.source.device),
        )

    def _common(self, mapping: OutputMapping | None) -> dict[str, Any]:
        return {
            "make": self.make or partial(forms.reset_copy, self.model),
            "adapt": self._adapter(mapping),
            "arguments": repr((self.arguments, self.key, mapping and mapping.output)),
            "device": self.source.device,
            "input_type": self.records.raw.dtype.name if self.takes_raw else "float32",
        }

    def _adapter(self, mapping: OutputMapping | None) -> Callable[[nn.Module], forms.OneOutput]:
        task = self.records.task
        return partial(forms.as_the_task_reads, key=self.key, mapping=mapping, task=task)

    def _has_one_output(self) -> bool:
        return self.predict(self.records[:2]).values.shape[1] == 1

    def _main_output(self) -> Any:
        """It is chosen on an even sample, as the rows may be sorted by class."""
        sample = self.records[:: max(1, len(self.records) // _SAMPLE)]
        with _asking(), torch.no_grad():
            if self.is_lazy:
                inputs = torch.cat(list(sample.raw.batches()))
            else:
                inputs = torch.tensor(sample.raw if self.takes_raw else sample.inputs)
            if isinstance(self.model(inputs[:2]), Tensor):
                return None
            return forms.main_output(self.model(inputs), sample)

    def _limits(self) -> Iterator[str]:
        if not all(parameter.requires_grad for parameter in self.model.parameters()):
            yield (
                "Some of its weights are frozen, so they were fitted beforehand on rows that the "
                "shadows cannot vary. For a pass, give a train_function that builds the module "
                "itself, from the same pretrained weights: fit(inputs, labels)."
            )
        with_weights = (
            layer for layer in self.model.modules() if list(layer.parameters(recurse=False))
        )
        if self.make is None and not all(map(forms.resetter, with_weights)):
            yield (
                "Some of its layers cannot be reset, so shadows start from trained weights. For a "
                "pass, give each layer that has weights a reset_parameters method, or give a "
                "train_function that builds the module itself: fit(inputs, labels)."
            )


@dataclass(frozen=True)
class _OnSubset:
    """A function that trains on a Dataset, in any of its forms, as `fit(inputs, labels)`."""

    function: Any
    make: Callable[[], nn.Module]

    def __call__(self, inputs: Any, labels: Tensor, sample_weight: Any, seed: int) -> Any:
        module = self.make() if _takes_a_module(self.function) else None
        arguments = (
            [inputs.subset(), labels] if module is None else [module, inputs.subset(), labels]
        )
        count = len(required_parameters(self.function)) or len(arguments)
        weights = None if sample_weight is None else torch.tensor(sample_weight).float()
        trained = call_to_train(self.function, *arguments[:count], weights=weights, seed=seed)
        return trained if module is None or isinstance(trained, nn.Module) else module


def _takes_a_module(function: Any) -> bool:
    """Two arguments are a module and a Dataset, unless the second is named like labels."""
    names = required_parameters(function)
    return len(names) != 1 and not (len(names) == 2 and names[1].lower() in _LABEL_NAMES)


def _asking() -> Any:
    cure = "Check the features, their order and shape. For images, see dataset.transform."
    return wrap_user_errors("The model rejects the inputs", cure)


def _input_type(module: nn.Module, matrix: np.ndarray) -> Any:
    """The type of the module's weights, or int64 if it takes whole numbers only as such."""
    is_double = any(parameter.dtype == torch.float64 for parameter in module.parameters())
    if not is_double:
        module.float()
    floats = np.float64 if is_double else np.float32
    if matrix.dtype.kind == "f" and not (matrix == np.round(matrix)).all():
        return floats
    # float32 would round whole numbers as large as some hashed ids are.
    kinds = (np.int64, floats) if np.abs(matrix).max() > 2**24 else (floats, np.int64)
    for kind in kinds:
        with suppress(Exception), torch.no_grad():
            module(torch.from_numpy(matrix[:2].astype(kind)))
            return kind
    return floats
