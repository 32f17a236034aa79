"""A user's torch module, and shadows that train like it."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.errors import SettingError
from leaklab.hashing import derive_seed, digest, seeded_globals
from leaklab.models.external.base import (
    KnownTraining,
    ObjectModel,
    OutputMapping,
    RawOutput,
    raw_features_of,
    wrap_user_errors,
)
from leaklab.models.plan import Plan
from leaklab.models.recipe import Recipe
from leaklab.models.torch_model import TorchModel
from leaklab.models.torch_recipe import TorchRecipe, seeded
from leaklab.models.training.workers import Progress
from leaklab.settings import Settings
from leaklab.sources import import_named, source_digest, unknown_digest

_ABSENT = -1e4
_NO_TRAINING = (
    "Its shadows are stand-ins, as a module does not say how it was trained. For a pass, give "
    "target.train_function, or target.training.epochs, .batch_size and .lr."
)


class TrainingSettings(Settings):
    """How the model was trained, with cross-entropy. A guess would weaken the audit unseen."""

    epochs: PositiveInt
    batch_size: PositiveInt
    lr: PositiveFloat
    weight_decay: NonNegativeFloat = 0.0
    optimizer: Literal["adam", "adamw", "sgd"] = "adam"
    momentum: NonNegativeFloat = 0.0

    @model_validator(mode="after")
    def _momentum_is_used(self) -> Self:
        if self.momentum and self.optimizer != "sgd":
            raise ValueError("only optimizer=sgd has a momentum")
        return self


class AsLogits(nn.Module):
    """The user's module, giving one logit for each of the data's classes."""

    order: Tensor

    def __init__(self, module: nn.Module, mapping: OutputMapping) -> None:
        super().__init__()
        self.module, self.probabilities = module, mapping.output != "logits"
        self.scale = 100 if mapping.output == "percentages" else 1
        order = np.full(len(mapping.classes), len(mapping.columns))
        order[mapping.columns] = np.arange(len(mapping.columns))
        self.register_buffer("order", torch.from_numpy(order))

    def forward(self, inputs: Tensor) -> Tensor:
        values = self.module(inputs).reshape(inputs.shape[0], -1) / self.scale
        if values.shape[1] == 1:
            other_class = 1 - values if self.probabilities else torch.zeros_like(values)
            values = torch.cat([other_class, values], 1)
        logits = values.clamp(min=1e-30).log() if self.probabilities else values
        return nn.functional.pad(logits, (0, 1), value=_ABSENT)[:, self.order]


class UserNetwork(TorchRecipe):
    """Trains fresh copies of a user's module by the settings that they state."""

    make: Any = Field(exclude=True)
    mapping: Any = Field(exclude=True)
    arguments: str
    optimizer_name: Literal["adam", "adamw", "sgd"] = "adam"
    momentum: float = 0.0
    input_type: str = "float32"

    @property
    def takes_raw(self) -> bool:
        return self.input_type != "float32"

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        return AsLogits(self.make(), self.mapping)

    def optimizer(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        if self.optimizer_name == "sgd":
            return torch.optim.SGD(
                parameters, self.lr, self.momentum, weight_decay=self.weight_decay
            )
        kind = torch.optim.AdamW if self.optimizer_name == "adamw" else torch.optim.Adam
        return kind(parameters, self.lr, weight_decay=self.weight_decay, fused=True)


class UserFunction(UserNetwork):
    """Trains them by `function(module, inputs, labels)`, which may also return the module."""

    function: Any = Field(exclude=True)
    code: str

    def memory_needed(self, records: Records) -> int:
        return super().memory_needed(records) + records.inputs.nbytes

    def divide(self, records: Records, plans: Sequence[Plan]) -> list[list[int]]:
        return [[position] for position in range(len(plans))]

    def fit(self, records: Records, plans: Sequence[Plan], progress: Progress) -> list[TorchModel]:
        (plan,) = plans
        wrapped: Any = self.start(records, plan.seed)
        outputs = wrapped.order[plan.training_labels(records)]
        has_output = outputs < len(self.mapping.columns)
        seed = derive_seed(plan.seed, "global")
        with (
            seeded(seed, self.device_type),
            seeded_globals(seed),
            wrap_user_errors(
                "The training function fails", "It is called as train(module, inputs, labels)."
            ),
        ):
            array = records.raw if self.takes_raw else records.inputs
            inputs = torch.from_numpy(array[plan.rows])
            trained = self.function(wrapped.module.train(), inputs[has_output], outputs[has_output])
        if isinstance(trained, nn.Module):
            wrapped.module = trained
        return [TorchModel(wrapped, None, self.device_type, takes_raw=self.takes_raw)]


class TorchModuleModel(ObjectModel):
    """
    A torch module. Its shadows are trained by the settings or the function that the user gives.

    Args:
        make: Builds a fresh module. Without it, a fresh one is a copy with its layers reset.
        arguments: What `make` builds it from, for the cache key.
    """

    takes_training_settings = True

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, nn.Module)

    def __init__(
        self,
        model: nn.Module,
        data: Data,
        source: Any,
        make: Callable[[], nn.Module] | None = None,
        arguments: Any = None,
    ) -> None:
        super().__init__(copy.deepcopy(model).cpu().eval(), data, source)
        self.make, self.arguments, self.function = make, arguments, source.train_function
        if isinstance(self.function, str):
            self.function = import_named(self.function, "target.train_function")
        takes_raw = self.records.raw is not None
        self.input_type = self.records.raw.dtype.name if takes_raw else "float32"
        self.shows_weights = not takes_raw
        self.as_given = TorchModel(self.model, None, "cpu", takes_raw=takes_raw)

    def records_for(self, data: Data) -> Records:
        """The array is the inputs if the module takes float32, and is otherwise kept in `raw`."""
        if data.records.is_sparse:
            raise SettingError(
                "A torch module takes dense numbers. Give the array that it was fed."
            )
        matrix = raw_features_of(data).matrix()
        inputs = np.ascontiguousarray(matrix, _input_type(self.model, matrix))
        return replace(
            data.records,
            inputs=inputs.astype(np.float32, copy=False),
            raw=None if inputs.dtype == np.float32 else inputs,
            continuous=None,
            blocks=None,
        )

    def predict(self, records: Records) -> RawOutput:
        cure = "Check the features, their order and shape."
        with wrap_user_errors("The model rejects the inputs", cure):
            return RawOutput(self.as_given.query(records).outputs)

    def fingerprint(self) -> str:
        weights = np.frombuffer(self.as_given.to_bytes(), np.uint8)
        return digest(weights, source_digest(type(self.model)))

    def network(self, mapping: OutputMapping | None) -> TorchModel:
        assert mapping
        return TorchModel(AsLogits(self.model, mapping), None, "cpu")

    def training(self, mapping: OutputMapping | None) -> KnownTraining:
        if mapping is None or not (self.source.training or self.function):
            return KnownTraining(unknown=_NO_TRAINING)
        return KnownTraining(self._recipe(mapping), unknown=None, limits=list(self._limits()))

    def _recipe(self, mapping: OutputMapping) -> Recipe:
        common = {
            "make": self.make or partial(_reset, self.model),
            "mapping": mapping,
            "arguments": repr((self.arguments, mapping.output)),
            "device": self.source.device,
            "input_type": self.input_type,
        }
        if self.source.training:
            settings = self.source.training.model_dump()
            return UserNetwork(optimizer_name=settings.pop("optimizer"), **settings, **common)
        # What a function in a notebook does can change with no trace in any file.
        code = source_digest(self.function) if self.make else unknown_digest()
        name = getattr(getattr(self.function, "func", self.function), "__qualname__", "")
        return UserFunction(function=self.function, code=f"{code} {name}", **common)

    def _limits(self) -> Iterator[str]:
        if not all(parameter.requires_grad for parameter in self.model.parameters()):
            yield (
                "Some of its weights are frozen, so they were fitted beforehand on rows that the "
                "shadows cannot vary. For a pass, audit the trained layers as a module of their "
                "own, with the frozen part's outputs as the table."
            )
        with_weights = (
            layer for layer in self.model.modules() if list(layer.parameters(recurse=False))
        )
        if self.make is None and not all(map(_resetter, with_weights)):
            yield (
                "Some of its layers cannot be reset, so shadows start from trained weights. For a "
                "pass, give each layer that has weights a reset_parameters method."
            )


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


def _resetter(layer: nn.Module) -> Any:
    return getattr(layer, "reset_parameters", getattr(layer, "_reset_parameters", None))


def _reset(module: nn.Module) -> nn.Module:
    fresh = copy.deepcopy(module).train()
    for layer in fresh.modules():
        if reset := _resetter(layer):
            reset()
    return fresh
