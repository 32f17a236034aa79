"""
Per-record gradients for fully connected layers, without ever forming them.

A record's gradient for such a layer is Σ δ·aᵀ over its positions, where a is the layer's input
and δ the gradient at its output. Norms, kernels and fine-tuning need only those two.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from leaklab.attacks.membership.gp_mia.gradients import RATE, STEPS, Factors, Gradients
from leaklab.data.records import Records
from leaklab.models.architectures.gpt2 import BlockScorer, log_likelihood
from leaklab.models.torch_model import TorchModel

_DENSE = (nn.Linear, nn.Tanh, nn.ReLU, nn.Identity, nn.Dropout)
_EXACT_OUTPUTS = 32
_SKETCH = 32

Pair = tuple[Tensor, Tensor]
"""δ and a of one layer, each shaped (records, positions, width). A bias adds a 1 to a."""


@dataclass(eq=False)
class Factored(Gradients):
    """
    The gradients of a network's last fully connected layers, kept as two factors each.

    Attributes:
        embed: From inputs to the x of ∂F/∂x.
        body: From there to the first layer of `tail`, shaped (records, positions, width).
        whole: Whether `tail` holds all the parameters.
        is_per_token: Whether `tail` is a language model's head, which runs at every position.
    """

    embed: Callable[[Tensor], Tensor]
    body: Callable[[Tensor], Tensor]
    tail: Sequence[nn.Module]
    whole: bool
    is_per_token: bool = False

    @staticmethod
    def of(model: TorchModel, like: Records, memory: int) -> "Factored | None":
        """The gradients of this network, or None unless it ends in a fully connected layer."""
        module: Any = copy.deepcopy(model.module).to(model.device).requires_grad_(False)
        if isinstance(module, BlockScorer):
            lm = module.model
            return Factored(
                model,
                like,
                memory,
                embed=lambda tokens: lm.get_input_embeddings()(tokens.clamp(min=0)),
                body=lambda x: lm.base_model(inputs_embeds=x, use_cache=False).last_hidden_state,
                tail=[lm.get_output_embeddings()],
                whole=False,
                is_per_token=True,
            )
        if (parts := _body_and_tail(module, torch.zeros(1, *like.shape).to(model.device))) is None:
            return None
        body, tail = parts
        whole = len([*module.parameters()]) == len([*tail.parameters()])
        return Factored(
            model,
            like,
            memory,
            embed=Tensor.double if whole else Tensor.float,
            body=lambda x: body(x).double()[:, None],
            tail=list(copy.deepcopy(tail).double()),
            whole=whole,
        )

    @property
    def scope(self) -> str:
        return "all layers" if self.whole else "the last fully connected layers"

    @property
    def values_per_record(self) -> int:
        linear = [layer for layer in self.tail if isinstance(layer, nn.Linear)]
        widths = sum(layer.in_features + layer.out_features for layer in linear)
        size = self.like.inputs[:1].size
        if self.is_per_token:
            return 3 * STEPS * widths * size
        return 3 * STEPS * widths + (0 if self.whole else 100 * size)

    def chunk_norms(self, inputs: Tensor, labels: Tensor) -> Sequence[Tensor]:
        x = self.embed(inputs).requires_grad_()
        outputs, taps = self._forward(self.body(x), inputs)
        directions = torch.eye(outputs.shape[1])
        if len(directions) > _EXACT_OUTPUTS and not self.whole:
            directions = _projection(len(directions), _EXACT_OUTPUTS // 2).T
        grams = [a @ a.mT for _, a in taps]
        for_weights = for_inputs = torch.zeros(len(x), dtype=torch.float64, device=x.device)
        for direction in directions.to(outputs):
            wanted = [x, *(z for z, _ in taps)]
            at_x, *deltas = torch.autograd.grad(
                (outputs @ direction).sum(), wanted, retain_graph=True
            )
            for_inputs = for_inputs + at_x.flatten(1).square().sum(1)
            for delta, gram in zip(deltas, grams, strict=True):
                for_weights = for_weights + (delta @ delta.mT * gram).sum((1, 2))
        if self.is_per_token:
            of_loss = for_weights.sqrt()  # The loss is the output, negated.
        else:
            of_loss = _norm(_pairs(self.like.task.precise_loss(outputs, labels), taps))
        return for_weights.sqrt(), for_inputs.sqrt(), of_loss

    def chunk_perturbation(self, inputs: Tensor, labels: Tensor) -> Sequence[Tensor]:
        with torch.no_grad():
            hidden = self.body(self.embed(inputs))
        taken: list[Pair] = []
        for _ in range(STEPS):
            outputs, taps = self._forward(hidden, inputs, taken)
            step = _pairs(self.like.task.precise_loss(outputs, labels), taps)
            for index, (delta, a) in enumerate(step):
                if index == len(taken):
                    taken.append((delta, a))
                elif index == 0:
                    # The first layer's input never changes, so its steps add up.
                    taken[0] = taken[0][0] + delta, a
                else:
                    earlier = taken[index]
                    taken[index] = torch.cat([earlier[0], delta], 1), torch.cat([earlier[1], a], 1)
        return [RATE * _norm(taken)]

    def chunk_tangents(self, inputs: Tensor, labels: Tensor) -> Factors:
        with torch.no_grad():
            hidden = self.body(self.embed(inputs))
        outputs, taps = self._forward(hidden, inputs)
        factors = []
        for delta, a in _pairs(self.like.task.scalar_output(outputs, labels), taps):
            if a.shape[1] > 1:
                # A sum over positions has no two factors, so both sides are projected.
                left, right = (v @ _projection(v.shape[2], _SKETCH).to(v) for v in (delta, a))
                delta, a = (left.mT @ right).flatten(1)[:, None], torch.ones_like(a[:, :1, :1])
            factors.append((delta[:, 0].double(), a[:, 0].double()))
        return factors

    def _forward(
        self, hidden: Tensor, inputs: Tensor, taken: Sequence[Pair] = ()
    ) -> tuple[Tensor, list[Pair]]:
        """F, and each layer's output and input, after each record's own steps `taken`."""
        taps: list[Pair] = []
        for layer in self.tail:
            output = layer(hidden)
            if isinstance(layer, nn.Linear):
                a = functional.pad(hidden.detach(), (0, 1), value=float(layer.bias is not None))
                if taken:
                    deltas, earlier = taken[len(taps)]
                    live = torch.cat([hidden, a[..., -1:]], 2)
                    output = torch.baddbmm(output, live @ earlier.mT, deltas, alpha=-RATE)
                taps.append((output.requires_grad_(), a))
                output = output if layer is self.tail[-1] else output.clone()
            hidden = output
        if self.is_per_token:
            return log_likelihood(hidden, inputs)[:, None], taps
        return hidden[:, 0], taps


def _pairs(per_record: Tensor, taps: Sequence[Pair]) -> list[Pair]:
    deltas = torch.autograd.grad(per_record.sum(), [output for output, _ in taps])
    return [(delta, a) for delta, (_, a) in zip(deltas, taps, strict=True)]


def _norm(pairs: Sequence[Pair]) -> Tensor:
    squares = [((delta @ delta.mT) * (a @ a.mT)).sum((1, 2)) for delta, a in pairs]
    return torch.stack(squares).sum(0).clamp(min=0).sqrt().double()


@cache
def _projection(width: int, onto: int) -> Tensor:
    """Fixed random signs that keep inner products in expectation."""
    signs = torch.randint(2, (width, onto), generator=torch.Generator().manual_seed(width))
    return (2 * signs - 1) / onto**0.5


def _body_and_tail(
    module: nn.Module, example: Tensor
) -> tuple[Callable[[Tensor], Tensor], nn.Sequential] | None:
    if type(module) is nn.Sequential:
        cut = len(module)
        while cut and type(module[cut - 1]) in _DENSE:
            cut -= 1
        body, tail = nn.Sequential(*module[:cut]), nn.Sequential(*module[cut:])  # type: ignore[misc]
        if [*tail.parameters()] and body(example).ndim == 2:
            return body, tail
    calls: list[tuple[nn.Module, Tensor, Tensor]] = []
    for layer in module.modules():
        if type(layer) is nn.Linear:
            layer.register_forward_hook(
                lambda called, given, out: calls.append((called, given[0], out))
            )
    output = module(example)
    if not calls or calls[-1][2] is not output or output.ndim != 2:
        return None
    last = calls[-1][0]
    bare = nn.Linear(1, 1)
    bare.__dict__.update({k: v for k, v in last.__dict__.items() if "hook" not in k})

    def last_input(inputs: Tensor) -> Tensor:
        calls.clear()
        module(inputs)
        return calls[-1][1]

    return last_input, nn.Sequential(bare)
