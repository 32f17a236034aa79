"""Training any `nn.Module` in stacks."""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any, Literal

import numpy as np
import pytorch_lightning as pl
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from leaklab.access import Access
from leaklab.data.records import Records
from leaklab.errors import SettingError, TrainingError
from leaklab.hashing import derive_seed, digest
from leaklab.models.plan import Plan
from leaklab.models.recipe import Recipe
from leaklab.models.torch_model import TorchModel
from leaklab.models.training.batches import Batches
from leaklab.models.training.preprocessing import Preprocessing, Vocabulary, fit_preprocessing
from leaklab.models.training.sparse_input import with_sparse_input
from leaklab.models.training.stacks import DenseStack, MappedStack, SingleStack, Stack
from leaklab.models.training.trainer import StackTraining, train_stack
from leaklab.models.training.workers import Progress, cores
from leaklab.sources import source_digest

Device = Literal["auto", "cpu", "cuda"]
TrainingFactory = Callable[..., StackTraining]

_CPU_STACK_BYTES = 12 << 20
"""About one core's share of the last-level cache."""
_MAX_STORED_PARAMETERS = 8 << 20
_CONVOLUTIONS = (
    *(nn.Conv1d, nn.Conv2d, nn.Conv3d),
    *(nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d),
)


@dataclass(frozen=True)
class StackLayout:
    """
    How a recipe's models are stacked: by which kind of stack, and how many in each.

    Attributes:
        slotted: Whether a model always takes place `seed % width` of a full stack. Rounding
            depends on a stack's shape and a model's place in it, so this keeps its bits
            independent of which others were left to train. Consecutive seeds waste no place.
    """

    kind: type[Stack]
    width: int
    slotted: bool


class TorchRecipe(Recipe):
    """Trains networks with Adam on their task's loss. A subclass supplies `build`."""

    epochs: PositiveInt = Field(50, le=100_000)
    batch_size: PositiveInt = 100
    lr: PositiveFloat = 0.001
    weight_decay: NonNegativeFloat = 2e-7
    """Coupled, so twice the λ of a penalty λ·Σw²."""
    stack_size: PositiveInt | None = Field(None, le=1024)
    device: Device = "auto"
    precision: Literal["float32", "bfloat16"] = "float32"
    """Of the products in training. Weights and queries always use float32."""

    @abstractmethod
    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        """A fresh module from inputs of `shape` to logits, drawn from torch's global generator."""

    def micro_batches(self, records: Records) -> int:
        """In how many pieces a batch's gradient is summed. Only rounding may depend on it."""
        return 1

    def optimizer(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        """The optimiser. It must treat each value on its own, or stacked models would interact."""
        return torch.optim.Adam(parameters, self.lr, weight_decay=self.weight_decay, fused=True)

    @property
    def takes_raw(self) -> bool:
        """Whether the module takes the records' raw array, in its own type, in place of inputs."""
        return False

    @property
    def offers(self) -> Access:
        return super().offers | Access.WEIGHTS

    @property
    def device_type(self) -> str:
        return resolved(self.device)

    def check(self, records: Records) -> None:
        super().check(records)
        self.check_device()
        if records.is_sparse and not DenseStack.accepts(self.build((1,), len(records.classes))):
            raise SettingError("Sparse inputs need a fully connected network. Use target=mlp.")

    def check_device(self) -> None:
        """Raise if it is to train on a device that is not there."""
        if self.device == "cuda" and not torch.cuda.is_available():
            raise SettingError("device=cuda, but torch finds no CUDA device. Use device=auto.")

    def start(self, records: Records, seed: int, fitted: Preprocessing = None) -> nn.Module:
        """The untrained module of a plan. For sparse inputs its size follows the vocabulary."""
        with seeded(derive_seed(seed, "start"), "cpu"):
            if not records.is_sparse:
                return self.build(records.shape, len(records.classes))
            mean = fitted.mean if isinstance(fitted, Vocabulary) else np.zeros(1, np.float32)
            return with_sparse_input(self.build(mean.shape, len(records.classes)), mean)

    def fingerprint(self, records: Records) -> dict[str, Any]:
        module = self.start(records, 0)
        classes: set[Any] = {type(part) for part in module.modules()}
        custom = [cls for cls in classes if not cls.__module__.startswith("torch.")]
        fingerprint = super().fingerprint(records)
        del fingerprint["settings"]["device"]
        return fingerprint | {
            "module": [repr(module), *sorted(map(source_digest, custom))],
            "start": digest(*(value.numpy() for value in module.state_dict().values())),
            "torch": torch.__version__,
            "lightning": pl.__version__,
        }

    def layout(self, records: Records) -> StackLayout:
        """How to stack its models. That follows from it, the data's shape and the hardware."""
        if records.is_sparse or self.takes_raw or records.task.input_type != "float32":
            return StackLayout(SingleStack, 1, slotted=False)
        module = self.start(records, 0)
        batch = torch.zeros(2, *records.shape)
        on_cpu = self.device_type == "cpu"
        width = self.stack_size or self._fitting_width(module, batch)
        if DenseStack.accepts(module):
            return StackLayout(DenseStack, width, slotted=not on_cpu)
        if width > 1 and MappedStack.accepts(module.train(), batch):
            return StackLayout(
                MappedStack, self.stack_size or min(width, 4 if on_cpu else 32), True
            )
        return StackLayout(SingleStack, 1, slotted=False)

    def divide(self, records: Records, plans: Sequence[Plan]) -> list[list[int]]:
        """Positions in `plans`, grouped into stacks."""
        layout = self.layout(records)
        if not layout.slotted:
            # As many stacks for each core, so that all finish together.
            rounds = math.ceil(len(plans) / (layout.width * cores()))
            count = min(len(plans), cores() * rounds)
            return [part.tolist() for part in np.array_split(np.arange(len(plans)), count)]
        slots = defaultdict(list)
        for position, plan in enumerate(plans):
            slots[plan.seed % layout.width].append(position)
        return [[i for i in stack if i is not None] for stack in zip_longest(*slots.values())]

    def size(self, records: Records) -> int:
        """The number of parameters, with the whole vocabulary if the inputs are sparse."""
        return sum(p.numel() for p in self.build_for_counting(records).parameters())

    def build_for_counting(self, records: Records) -> nn.Module:
        """A module whose parameters `size` counts."""
        return self.start(records, 0)

    def memory_needed(self, records: Records) -> int:
        """The bytes of the weights, their gradients, two moments and the stacked copy."""
        return 20 * self.size(records) * (self.stack_size or 1)

    def is_cheap_to_store(self, records: Records) -> bool:
        """Whether the network is small, and takes dense inputs."""
        return self.size(records) < _MAX_STORED_PARAMETERS and not records.is_sparse

    def fit(self, records: Records, plans: Sequence[Plan], progress: Progress) -> list[TorchModel]:
        return self._fit(records, plans, progress, self.layout(records), StackTraining)

    def fit_alone(
        self, records: Records, plan: Plan, progress: Progress, training: TrainingFactory
    ) -> list[TorchModel]:
        """Train one module as it is, by another rule."""
        return self._fit(records, [plan], progress, StackLayout(SingleStack, 1, False), training)

    def untrained(self, records: Records, plan: Plan) -> TorchModel:
        """The plan's model as it is before its first step."""
        fitted = fit_preprocessing(records, plan.rows)
        module = self.start(records, plan.seed, fitted)
        return TorchModel(module, fitted, self.device_type, takes_raw=self.takes_raw)

    def _fit(
        self,
        records: Records,
        plans: Sequence[Plan],
        progress: Progress,
        layout: StackLayout,
        make_training: TrainingFactory,
    ) -> list[TorchModel]:
        places = [plan.seed % layout.width if layout.slotted else i for i, plan in enumerate(plans)]
        taken = dict(zip(places, plans, strict=True))
        assert len(taken) == len(plans), "the plans must be one of the groups from `divide`"
        size = layout.width if layout.slotted else len(plans)
        filled = [taken.get(place, plans[0]) for place in range(size)]
        fitted = [fit_preprocessing(records, plan.rows) for plan in filled]
        stack = layout.kind(
            [self.start(records, p.seed, f) for p, f in zip(filled, fitted, strict=True)]
        )
        device = torch.device(self.device_type)
        batches = Batches(records, filled, fitted, self.batch_size, device, self.takes_raw)
        # Only a module that trains alone can draw from the global generator.
        with seeded(derive_seed(plans[0].seed, "global"), self.device_type):
            training = make_training(
                stack,
                batches,
                self.optimizer,
                progress,
                self.precision == "bfloat16",
                self.micro_batches(records),
            )
            losses = train_stack(training, filled, self.epochs)
        if not all(parameter.isfinite().all() for parameter in stack.parameters()):
            raise TrainingError("Training diverged: weights are not finite. Lower target.lr.")
        modules = stack.unstack()
        return [
            TorchModel(modules[i], fitted[i], self.device_type, losses[i].tolist(), self.takes_raw)
            for i in places
        ]

    def load(self, content: bytes, records: Records) -> TorchModel:
        """Load a model from the content that its `to_bytes` gave."""
        return TorchModel.from_bytes(
            content, partial(self.start, records, 0), self.device_type, self.takes_raw
        )

    def _fitting_width(self, module: nn.Module, batch: Tensor) -> int:
        """As many models as keep weights, optimiser state and activations within the budget."""
        convolves = any(isinstance(part, _CONVOLUTIONS) for part in module.modules())
        if convolves and self.device_type == "cpu":
            return 1  # Stacked, they become grouped convolutions, which a CPU runs slower.
        sizes = [batch.numel()]

        def count(_: nn.Module, __: Any, output: Any) -> None:
            sizes.append(2 * output.numel() if isinstance(output, Tensor) else 0)

        weighted = [part for part in module.modules() if list(part.parameters(recurse=False))]
        hooks = [part.register_forward_hook(count) for part in weighted]
        with torch.no_grad(), seeded(0, "cpu"):
            module.eval()(batch)
        for hook in hooks:
            hook.remove()
        weights = sum(parameter.numel() for parameter in module.parameters())
        model_bytes = 4 * (4 * weights + self.batch_size * sum(sizes) // len(batch))
        if self.device_type == "cpu":
            return max(1, min(32, _CPU_STACK_BYTES // model_bytes))
        return max(
            1, min(128, torch.cuda.get_device_properties(0).total_memory // 8 // model_bytes)
        )


def resolved(device: Device) -> str:
    """The device to use, with `auto` replaced by `cuda` if there is one and otherwise `cpu`."""
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    return device


@contextmanager
def seeded(seed: int, device_type: str) -> Iterator[None]:
    """Seed torch's global generator, and restore it afterwards."""
    with torch.random.fork_rng(devices=[0] if device_type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device_type == "cuda":
            torch.cuda.manual_seed(seed)
        yield
