"""A user's torch module."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from leaklab.data.dataset import Data
from leaklab.data.records import LazyRows, Records
from leaklab.errors import SettingError, wrap_user_errors
from leaklab.hashing import digest, stream
from leaklab.models.external.base import (
    KnownTraining,
    ObjectModel,
    OutputMapping,
    RawOutput,
    raw_features_of,
)
from leaklab.models.external.networks import forms
from leaklab.models.external.networks.shadow_training import ShadowTraining
from leaklab.models.external.users_code import (
    required_parameters,
)
from leaklab.models.torch_model import TorchModel
from leaklab.sources import comes_from, source_digest

_SAMPLE = 64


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
        input_type = None
        if not self.is_lazy:
            input_type = self.records.raw.dtype.name if self.takes_raw else "float32"
        return ShadowTraining(
            module=self.given_module,
            source=self.source,
            data=self.data,
            mapping=mapping,
            make=self.make or partial(forms.reset_copy, self.model),
            is_from_file=self.make is not None,
            adapt=self._adapter(mapping),
            described=repr((self.arguments, self.key, mapping and mapping.output)),
            input_type=input_type,
            has_one_output=self.predict(self.records[:2]).values.shape[1] == 1,
        ).known()

    def _adapter(self, mapping: OutputMapping | None) -> Callable[[nn.Module], forms.OneOutput]:
        task = self.records.task
        return partial(forms.as_the_task_reads, key=self.key, mapping=mapping, task=task)

    def _main_output(self) -> Any:
        """It is chosen on a random sample, as the rows may be in the order of their classes."""
        sample = self.records[stream(0, "main output").permutation(len(self.records))[:_SAMPLE]]
        with _asking(), torch.no_grad():
            if self.is_lazy:
                inputs = torch.cat(list(sample.raw.batches()))
            else:
                inputs = torch.tensor(sample.raw if self.takes_raw else sample.inputs)
            if isinstance(self.model(inputs[:2]), Tensor):
                return None
            return forms.main_output(self.model(inputs), sample)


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
