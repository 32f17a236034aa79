"""A user's torch module, and shadows that train like it."""

import copy
import random
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.hashing import derive_seed, digest
from leaklab.models.parallel import Progress
from leaklab.models.plan import Plan
from leaklab.models.recipe import Recipe
from leaklab.models.supplied.base import Adapter, Answer, Reading, blamed, original_of
from leaklab.models.torch_model import TorchModel
from leaklab.models.torch_recipe import TorchRecipe, seeded
from leaklab.settings import Settings
from leaklab.sources import source_digest

TrainFunction = Callable[[nn.Module, Tensor, Tensor], Any]
"""Trains a fresh module on inputs and output numbers, in place or by returning it."""

_ABSENT = -1e4


class Training(Settings):
    """How the model was trained, with cross-entropy. A guess would weaken the audit unseen."""

    epochs: PositiveInt
    batch_size: PositiveInt
    lr: PositiveFloat
    weight_decay: NonNegativeFloat = 0.0
    optimizer: Literal["adam", "adamw", "sgd"] = "adam"
    momentum: NonNegativeFloat = 0.0


class AsLogits(nn.Module):
    """The user's module, giving one logit for each of the data's classes."""

    order: Tensor

    def __init__(self, module: nn.Module, reading: Reading) -> None:
        super().__init__()
        self.module, self.probabilities = module, reading.output == "probabilities"
        order = np.full(len(reading.classes), len(reading.columns))
        order[reading.columns] = np.arange(len(reading.columns))
        self.register_buffer("order", torch.from_numpy(order))

    def forward(self, inputs: Tensor) -> Tensor:
        values = self.module(inputs).reshape(inputs.shape[0], -1)
        if values.shape[1] == 1:
            values = torch.cat([1 - values if self.probabilities else 0 * values, values], 1)
        logits = values.clamp(min=1e-30).log() if self.probabilities else values
        return nn.functional.pad(logits, (0, 1), value=_ABSENT)[:, self.order]


class UserNetwork(TorchRecipe):
    make: Any = Field(exclude=True)
    reading: Any = Field(exclude=True)
    arguments: str
    rule: Literal["adam", "adamw", "sgd"] = "adam"
    momentum: float = 0.0

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        return AsLogits(self.make(), self.reading)

    def optimizer(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        if self.rule == "sgd":
            return torch.optim.SGD(
                parameters, self.lr, self.momentum, weight_decay=self.weight_decay
            )
        kind = torch.optim.AdamW if self.rule == "adamw" else torch.optim.Adam
        return kind(parameters, self.lr, weight_decay=self.weight_decay, fused=True)


class UserFunction(UserNetwork):
    function: Any = Field(exclude=True)
    code: str

    def training_bytes(self, records: Records) -> int:
        return super().training_bytes(records) + records.inputs.nbytes

    def divide(self, records: Records, plans: Sequence[Plan]) -> list[list[int]]:
        return [[position] for position in range(len(plans))]

    def fit(self, records: Records, plans: Sequence[Plan], progress: Progress) -> list[TorchModel]:
        (plan,) = plans
        wrapped: Any = self.start(records, plan.seed)
        outputs = wrapped.order[plan.training_labels(records)]
        known = outputs < len(self.reading.columns)
        seed, cure = (
            derive_seed(plan.seed, "global"),
            "It is called as train(module, inputs, labels).",
        )
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        with seeded(seed, self.device_type), blamed("The training function fails", cure):
            inputs = torch.from_numpy(records.inputs[plan.rows])
            trained = self.function(wrapped.module.train(), inputs[known], outputs[known])
        if isinstance(trained, nn.Module):
            wrapped.module = trained
        return [TorchModel(wrapped, None, self.device_type)]


def adapt_network(
    module: nn.Module,
    data: Data,
    make: Callable[[], nn.Module] | None,
    arguments: Any,
    training: Training | None,
    function: TrainFunction | None,
    device: Any,
) -> Adapter:
    """With no `make`, a fresh module is a copy with its layers reset."""
    inputs = np.ascontiguousarray(original_of(data).matrix(), np.float32)
    records = replace(data.records, inputs=inputs, continuous=None, blocks=None)
    own = TorchModel(copy.deepcopy(module).float(), None, "cpu")
    limits = []
    if not all(parameter.requires_grad for parameter in own.module.parameters()):
        limits.append("Some of its weights are frozen, so they were fitted beforehand.")
    if make is None and any(m._parameters and not _resetter(m) for m in own.module.modules()):
        limits.append("Some of its layers cannot be reset, so shadows start from trained weights.")

    def ask(asked: Records) -> Answer:
        with blamed("The model rejects the inputs", "Check the features, their order and shape."):
            return Answer(own.logits(asked.inputs))

    def recipe(reading: Reading) -> Recipe:
        common = {
            "make": make or (lambda: _reset(own.module)),
            "reading": reading,
            "arguments": repr((arguments, reading.output)),
            "device": device,
        }
        if training is None:
            # What a function in a notebook does can change with no trace in any file.
            code = source_digest(function) if make else uuid.uuid4().hex
            return UserFunction(function=function, code=f"{code} {function.__name__}", **common)  # type: ignore[union-attr]
        settings = training.model_dump()
        return UserNetwork(rule=settings.pop("optimizer"), **settings, **common)

    return Adapter(
        records,
        ask,
        digest(np.frombuffer(own.to_bytes(), np.uint8), source_digest(type(module))),
        recipe if training or function else None,
        limits,
        network=lambda reading: TorchModel(AsLogits(own.module, reading), None, "cpu"),
    )


def _resetter(layer: nn.Module) -> Any:
    return getattr(layer, "reset_parameters", getattr(layer, "_reset_parameters", None))


def _reset(module: nn.Module) -> nn.Module:
    fresh = copy.deepcopy(module).train()
    for layer in fresh.modules():
        if reset := _resetter(layer):
            reset()
    return fresh
