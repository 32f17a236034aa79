"""Dropout whose masks come from each model's own generator, however the models are stacked."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def draw_masks(generators: Sequence[torch.Generator], like: Tensor, rate: float) -> Tensor:
    """One scaled mask per generator. `like` has a leading model axis."""
    noise = torch.empty(like.shape, device=like.device)
    for row, generator in zip(noise, generators, strict=True):
        row.uniform_(generator=generator)
    return noise.ge_(rate).mul_(1 / (1 - rate) if rate < 1 else 0).to(like.dtype)


class _Mask(torch.autograd.Function):
    """A mask for one model or, under `vmap`, for each model of the stack."""

    @staticmethod
    def forward(like: Tensor, generators: Callable[[], Any], rate: float) -> Tensor:
        return draw_masks(generators(), like[None], rate)[0]

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.mark_non_differentiable(output)

    @staticmethod
    def vmap(info: Any, in_dims: Any, *args: Any) -> tuple[Tensor, int]:
        like, generators, rate = args
        return draw_masks(generators(), like.movedim(in_dims[0], 0), rate), 0


class OwnDropout(TorchFunctionMode):
    """While active, `nn.Dropout` and `functional.dropout` draw from `generators`."""

    def __init__(self, generators: Sequence[torch.Generator]) -> None:
        super().__init__()
        self.generators = generators

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (self._dropout if func is functional.dropout else func)(*args, **(kwargs or {}))

    def _dropout(
        self, values: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
    ) -> Tensor:
        if not training or p == 0:
            return values
        mask = _Mask.apply(values.detach(), lambda: self.generators, p)
        return values.mul_(mask) if inplace else values * mask
