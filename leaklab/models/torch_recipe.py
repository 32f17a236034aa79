"""Training any `nn.Module` in stacks."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import pytorch_lightning as pl
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from leaklab.data.records import Records
from leaklab.errors import InputError, TrainingError
from leaklab.hashing import derive_seed, digest
from leaklab.models.parallel import Progress
from leaklab.models.plan import Plan
from leaklab.models.recipe import Recipe, source_digest
from leaklab.models.scaling import Scaler
from leaklab.models.stack_training import Batches, StackTraining, train_stack
from leaklab.models.stacks import DenseStack, MappedStack, SingleStack, Stack
from leaklab.models.target import Access
from leaklab.models.torch_model import TorchModel

Device = Literal["auto", "cpu", "cuda"]

_CPU_STACK_BYTES = 12 << 20
"""About one core's share of the last-level cache."""
_MAX_STORED_PARAMETERS = 8 << 20


@dataclass(frozen=True)
class Layout:
    """
    Attributes:
        padded: Whether short stacks are filled up to `width`. Kernels are chosen by shape, so
            this keeps a model's bits independent of how many others were left to train.
    """

    kind: type[Stack]
    width: int
    padded: bool


class TorchRecipe(Recipe):
    """Cross-entropy and Adam. A subclass supplies `build`."""

    epochs: PositiveInt = Field(50, le=100_000)
    batch_size: PositiveInt = 100
    lr: PositiveFloat = 0.001
    weight_decay: NonNegativeFloat = 2e-7
    """Coupled, so twice the λ of a penalty λ·Σw²."""
    stack_size: PositiveInt | None = Field(None, le=1024)
    device: Device = "auto"

    @abstractmethod
    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        """A fresh module from inputs of `shape` to logits, drawn from torch's global generator."""

    def optimizer(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        """Must treat each value on its own, or stacked models would affect each other."""
        return torch.optim.Adam(parameters, self.lr, weight_decay=self.weight_decay, fused=True)

    @property
    def offers(self) -> Access:
        return TorchModel.offers

    @property
    def device_type(self) -> str:
        if self.device == "auto":
            return "cuda" if torch.cuda.is_available() else "cpu"
        return self.device

    def check(self, records: Records) -> None:
        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError("device=cuda, but torch finds no CUDA device. Use device=auto.")

    def start(self, records: Records, seed: int) -> nn.Module:
        """The untrained module of a plan with this seed."""
        with _seeded(derive_seed(seed, "start"), "cpu"):
            return self.build(records.shape, len(records.classes))

    def identity(self, records: Records) -> dict[str, Any]:
        module = self.start(records, 0)
        own = {type(m) for m in module.modules() if not type(m).__module__.startswith("torch.")}
        identity = super().identity(records)
        del identity["settings"]["device"]
        return identity | {
            "module": [repr(module), *sorted(map(source_digest, own))],
            "start": digest(*(value.numpy() for value in module.state_dict().values())),
            "precision": "float32",
            "torch": torch.__version__,
            "lightning": pl.__version__,
        }

    def layout(self, records: Records) -> Layout:
        """Follows from the recipe, the shape of the data and the hardware alone."""
        module = self.start(records, 0)
        batch = torch.zeros(2, *records.shape)
        on_cpu = self.device_type == "cpu"
        width = self.stack_size or self._fitting_width(module, batch)
        if DenseStack.accepts(module):
            return Layout(DenseStack, width, padded=not on_cpu)
        if width > 1 and MappedStack.accepts(module.train(), batch):
            return Layout(MappedStack, self.stack_size or min(width, 8 if on_cpu else 32), True)
        return Layout(SingleStack, 1, padded=False)

    def stack_width(self, records: Records) -> int:
        return self.layout(records).width

    def cheap_to_store(self, records: Records) -> bool:
        return sum(p.numel() for p in self.start(records, 0).parameters()) < _MAX_STORED_PARAMETERS

    def fit(self, records: Records, plans: Sequence[Plan], progress: Progress) -> list[TorchModel]:
        layout = self.layout(records)
        filled = [*plans, *[plans[0]] * (layout.width - len(plans) if layout.padded else 0)]
        scalers = [Scaler.fit(records, plan.rows) for plan in filled]
        stack = layout.kind([self.start(records, plan.seed) for plan in filled])
        batches = Batches(records, filled, scalers, self.batch_size, torch.device(self.device_type))
        # Only a module that trains alone can draw from the global generator.
        with _seeded(derive_seed(plans[0].seed, "global"), self.device_type):
            training = StackTraining(stack, batches, self.optimizer, progress)
            losses = train_stack(training, filled, self.epochs)
        if not all(parameter.isfinite().all() for parameter in stack.parameters()):
            raise TrainingError("Training diverged: weights are not finite. Lower target.lr.")
        modules = stack.unstack()
        return [
            TorchModel(modules[i], scalers[i], self.device_type, losses[i].tolist())
            for i in range(len(plans))
        ]

    def load(self, content: bytes, records: Records) -> TorchModel:
        return TorchModel.from_bytes(content, self.start(records, 0), self.device_type)

    def _fitting_width(self, module: nn.Module, batch: Tensor) -> int:
        """As many models as keep weights, optimiser state and activations within the budget."""
        sizes = [batch.numel()]

        def count(_: nn.Module, __: Any, output: Any) -> None:
            sizes.append(2 * output.numel() if isinstance(output, Tensor) else 0)

        hooks = [m.register_forward_hook(count) for m in module.modules() if m._parameters]
        with torch.no_grad(), _seeded(0, "cpu"):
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


@contextmanager
def _seeded(seed: int, device_type: str) -> Iterator[None]:
    """Seed torch's global generator, and restore it afterwards."""
    with torch.random.fork_rng(devices=[0] if device_type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device_type == "cuda":
            torch.cuda.manual_seed(seed)
        yield
