"""
Several modules of one architecture, run as one. They share no weights and no statistics.

A stack maps inputs shaped (models, batch, …) to logits shaped (models, classes, batch). With
the batch innermost, narrow layers and the softmax still fill the processor's vectors.
"""

import copy
import warnings
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state

from leaklab.models.training.dropout import OwnDropout, draw_masks
from leaklab.models.training.products import affine

_ELEMENTWISE = (nn.Tanh, nn.ReLU, nn.Identity)
_VECTOR = 32


class Stack(nn.Module):
    """Several modules that train as one. `generators` give each its own dropout."""

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        super().__init__()
        self.members = tuple(modules)
        self.generators: Sequence[torch.Generator] = ()

    def unstack(self) -> Sequence[nn.Module]:
        """The modules that were stacked, holding what they have learned."""
        return self.members


class DenseStack(Stack):
    """
    Fully connected networks, with one batched matrix product per layer.

    Matrix products round differently at unaligned addresses, and the optimiser does on a last
    partial vector. Zero padding, which gets no gradient, aligns every model alike, so that on a
    CPU a model's bits do not depend on its place in the stack.
    """

    @staticmethod
    def accepts(module: nn.Module) -> bool:
        """Whether the module is a plain sequence of linear layers, activations and dropout."""
        if type(module) is not nn.Sequential or len(module) < 2:
            return False
        first, *layers = module
        linear = [layer for layer in layers if type(layer) is nn.Linear]
        return (
            type(first) is nn.Flatten
            and (first.start_dim, first.end_dim) == (1, -1)
            and all(type(layer) in (nn.Linear, nn.Dropout, *_ELEMENTWISE) for layer in layers)
            # Leaves out layers that are frozen, tied or without a bias.
            and sum(p.requires_grad for p in module.parameters()) == 2 * len(linear)
            and not any(map(_may_have_hooks, module.modules()))
        )

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        super().__init__(modules)
        assert isinstance(modules[0], nn.Sequential)
        self.layers = tuple(modules[0])[1:]
        self.values = nn.ParameterList()
        self.shapes = []
        for group in zip(*(module.parameters() for module in modules), strict=True):
            matrices = _padded(torch.stack(group).detach())
            self.shapes.append(matrices.shape[1:])
            flat = matrices.flatten(1)
            self.values.append(nn.functional.pad(flat, (0, -flat.shape[1] % _VECTOR)))

    def _stacked(self) -> list[Tensor]:
        """Each padded weight and bias, with the model axis first."""
        views = []
        for values, shape in zip(self.values.parameters(), self.shapes, strict=True):
            used = values if values.shape[1] == shape.numel() else values[:, : shape.numel()]
            views.append(used.view(-1, *shape))
        return views

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.flatten(2)
        _, batch, width = inputs.shape
        hidden = _padded(inputs).mT
        parameters = iter(self._stacked())
        for layer in self.layers:
            if isinstance(layer, nn.Linear):
                weight, bias = next(parameters), next(parameters)
                hidden, width = affine(weight, bias, hidden), layer.out_features
            elif not isinstance(layer, nn.Dropout):
                hidden = layer.forward(hidden)
            elif layer.p > 0:
                masks = draw_masks(self.generators, hidden.mT[:, :batch, :width], layer.p)
                hidden = hidden * _padded(masks).mT
        return hidden[:, :width, :batch]

    @torch.no_grad()
    def unstack(self) -> Sequence[nn.Module]:
        stacked = self._stacked()
        for index, module in enumerate(self.members):
            for parameter, values in zip(module.parameters(), stacked, strict=True):
                parameter.copy_(values[index][tuple(map(slice, parameter.shape))])
        return self.members


def _may_have_hooks(module: nn.Module) -> bool:
    """torch has no public way to ask. If its private one goes, a slower stack runs the module."""
    return any(getattr(module, name, True) for name in ("_forward_hooks", "_forward_pre_hooks"))


def _padded(values: Tensor) -> Tensor:
    """Zeros fill every axis but the first to a multiple of four."""
    padding = [side for size in values.shape[:0:-1] for side in (0, -size % 4)]
    return nn.functional.pad(values, padding) if any(padding) else values


class MappedStack(Stack):
    """A stack of any modules that `torch.vmap` can run."""

    @staticmethod
    def accepts(module: nn.Module, batch: Tensor) -> bool:
        """Whether one step works. Branching on values fails, as does randomness but dropout."""
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "There is a performance drop")
                trial = MappedStack([module, module])
                trial.generators = [torch.Generator(), torch.Generator()]
                trial(torch.stack([batch, batch])).sum().backward()
        except (RuntimeError, TypeError, ValueError):
            return False
        return True

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        super().__init__(modules)
        self.template = (copy.deepcopy(modules[0]),)
        parameters, buffers = stack_module_state(list(modules))
        state = parameters | buffers
        self.names = list(state)
        self.values = nn.ParameterList(nn.Parameter(v, v.requires_grad) for v in state.values())

    def forward(self, inputs: Tensor) -> Tensor:
        def one_model(state: dict[str, Tensor], batch: Tensor) -> Tensor:
            with OwnDropout(self.generators):
                return functional_call(self.template[0], state, (batch,))

        return torch.vmap(one_model)(dict(zip(self.names, self.values, strict=True)), inputs).mT

    @torch.no_grad()
    def unstack(self) -> Sequence[nn.Module]:
        for index, module in enumerate(self.members):
            state = dict(module.named_parameters()) | dict(module.named_buffers())
            for name, values in zip(self.names, self.values, strict=True):
                state[name].copy_(values[index])
        return self.members


class SingleStack(Stack):
    """One module as it is."""

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        super().__init__(modules)
        (self.module,) = modules

    def forward(self, inputs: Tensor) -> Tensor:
        with OwnDropout(self.generators):
            return self.module(inputs[0]).mT[None]
