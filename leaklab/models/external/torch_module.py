"""A user's torch module, and shadows that train like it."""

import copy
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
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
    ExternalModel,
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
from leaklab.sources import source_digest, unknown_digest

TrainFunction = Callable[[nn.Module, Tensor, Tensor], Any]
"""Trains a fresh module on inputs and output numbers, in place or by returning it."""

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
            values = torch.cat([1 - values if self.probabilities else 0 * values, values], 1)
        logits = values.clamp(min=1e-30).log() if self.probabilities else values
        return nn.functional.pad(logits, (0, 1), value=_ABSENT)[:, self.order]


class UserNetwork(TorchRecipe):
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
        known = outputs < len(self.mapping.columns)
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
            trained = self.function(wrapped.module.train(), inputs[known], outputs[known])
        if isinstance(trained, nn.Module):
            wrapped.module = trained
        return [TorchModel(wrapped, None, self.device_type, takes_raw=self.takes_raw)]


def adapt_network(
    module: nn.Module,
    data: Data,
    make: Callable[[], nn.Module] | None,
    arguments: Any,
    training: TrainingSettings | None,
    function: TrainFunction | None,
    device: Any,
) -> ExternalModel:
    """With no `make`, a fresh module is a copy with its layers reset."""
    if data.records.is_sparse:
        raise SettingError("A torch module takes dense numbers. Give the array that it was fed.")
    copied, matrix = copy.deepcopy(module).cpu().eval(), raw_features_of(data).matrix()
    inputs = np.ascontiguousarray(matrix, _input_type(copied, matrix))
    takes_raw = inputs.dtype != np.float32
    records = replace(
        data.records,
        inputs=inputs.astype(np.float32, copy=False),
        raw=inputs if takes_raw else None,
        continuous=None,
        blocks=None,
    )
    own = TorchModel(copied, None, "cpu", takes_raw=takes_raw)
    limits = []
    if not all(parameter.requires_grad for parameter in own.module.parameters()):
        limits.append(
            "Some of its weights are frozen, so they were fitted beforehand on rows that the "
            "shadows cannot vary. For a pass, audit the trained layers as a module of their own, "
            "with the frozen part's outputs as the table."
        )
    if make is None and any(m._parameters and not _resetter(m) for m in own.module.modules()):
        limits.append(
            "Some of its layers cannot be reset, so shadows start from trained weights. For a "
            "pass, give each layer that has weights a reset_parameters method."
        )

    def predict(asked: Records) -> RawOutput:
        with wrap_user_errors(
            "The model rejects the inputs", "Check the features, their order and shape."
        ):
            return RawOutput(own.query(asked).logits)

    def recipe(mapping: OutputMapping) -> Recipe:
        common = {
            "make": make or (lambda: _reset(own.module)),
            "reading": mapping,
            "arguments": repr((arguments, mapping.output)),
            "device": device,
            "input_type": inputs.dtype.name,
        }
        if training is None:
            # What a function in a notebook does can change with no trace in any file.
            code = source_digest(function) if make else unknown_digest()
            name = getattr(getattr(function, "func", function), "__qualname__", "")
            return UserFunction(function=function, code=f"{code} {name}", **common)
        settings = training.model_dump()
        return UserNetwork(optimizer_name=settings.pop("optimizer"), **settings, **common)

    def network(mapping: OutputMapping) -> TorchModel:
        return TorchModel(AsLogits(own.module, mapping), None, "cpu")

    return ExternalModel(
        records,
        predict,
        digest(np.frombuffer(own.to_bytes(), np.uint8), source_digest(type(module))),
        recipe=recipe if training or function else None,
        unknown_recipe=None if training or function else _NO_TRAINING,
        limits=limits,
        network=None if takes_raw else network,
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
