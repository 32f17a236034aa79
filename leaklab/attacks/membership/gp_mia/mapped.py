"""Per-record gradients for all the parameters of any network, through `torch.vmap`."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.func import functional_call, grad, jacrev

from leaklab.attacks.membership.gp_mia.gradients import RATE, STEPS, Factors, Gradients

_SKETCH = 8192

Weights = Mapping[str, Tensor]


class Mapped(Gradients):
    """The gradients of all a network's parameters, formed in full for each record."""

    @cached_property
    def module(self) -> torch.nn.Module:
        """A copy of the network in float64."""
        duplicate: Any = copy.deepcopy(self.model.module)
        return duplicate.to(self.model.device, torch.float64, memory_format=torch.contiguous_format)

    @cached_property
    def weights(self) -> Weights:
        """Its parameters by name."""
        return {name: value.detach() for name, value in self.module.named_parameters()}

    @property
    def size(self) -> int:
        """The number of its parameters."""
        return sum(value.numel() for value in self.weights.values())

    @property
    def scope(self) -> str:
        return "all layers, projected for the NTK" if self.size > _SKETCH else "all layers"

    @property
    def values_per_record(self) -> int:
        return (self.like.answer_width + 2) * (3 * self.size + 100 * self.like.inputs[:1].size)

    def chunk_norms(self, inputs: Tensor, labels: Tensor) -> Sequence[Tensor]:
        def one(x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
            for_weights, for_input = jacrev(self._outputs, (0, 1))(self.weights, x)
            of_loss = self._gradient(self.like.task.precise_loss)(self.weights, x, y)
            return _flat(for_weights).norm(), for_input.norm(), _flat(of_loss).norm()

        return torch.vmap(one)(inputs.double(), labels)

    def chunk_perturbation(self, inputs: Tensor, labels: Tensor) -> Sequence[Tensor]:
        def one(x: Tensor, y: Tensor) -> Tensor:
            # Steps are summed apart from the weights, beside which they could round to nothing.
            moved = {name: torch.zeros_like(value) for name, value in self.weights.items()}
            for _ in range(STEPS):
                now = {name: value + moved[name] for name, value in self.weights.items()}
                step = self._gradient(self.like.task.precise_loss)(now, x, y)
                moved = {name: value - RATE * step[name] for name, value in moved.items()}
            return _flat(moved).norm()

        return [torch.vmap(one)(inputs.double(), labels)]

    def chunk_tangents(self, inputs: Tensor, labels: Tensor) -> Factors:
        gradient = self._gradient(self.like.task.scalar_output)
        rows = torch.vmap(lambda x, y: _flat(gradient(self.weights, x, y)))(inputs.double(), labels)
        if self.size > _SKETCH:
            # A count sketch: each parameter adds to one fixed place, with a fixed sign.
            draws = torch.randint(
                2 * _SKETCH, (self.size,), generator=torch.Generator().manual_seed(0)
            )
            draws = draws.to(rows.device)
            signed = rows * (2 * (draws % 2) - 1)
            rows = rows.new_zeros(len(rows), _SKETCH).index_add_(1, draws // 2, signed)
        return [(rows, torch.ones_like(rows[:, :1]))]

    def _outputs(self, weights: Weights, x: Tensor) -> Tensor:
        return functional_call(self.module, dict(weights), (x[None],))

    def _gradient(self, objective: Callable[..., Tensor]) -> Callable[..., Weights]:
        return grad(lambda w, x, y: objective(self._outputs(w, x), y[None])[0])


def _flat(values: Weights) -> Tensor:
    return torch.cat([value.flatten() for value in values.values()])
