"""The batched product of a stack's layer, by whichever library is faster for its size."""

from functools import cache
from typing import Any

import torch
from torch import Tensor

_WORTH_A_CALL = 1 << 20
"""Multiplications per model, from which a call per model costs less than it saves."""


@cache
def _has_wide_kernels() -> bool:
    """On AMD processors, torch's batched product leaves AVX-512 unused and oneDNN does not."""
    usable = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    return usable and torch.backends.cpu.get_cpu_capability() == "AVX512"


def _times_transposed(left: Tensor, right: Tensor) -> Tensor:
    linear = torch.ops.mkldnn._linear_pointwise.default
    pairs = zip(left.unbind(), right.unbind(), strict=True)
    return torch.stack([linear(a, b, None, "none", [], "") for a, b in pairs])


class _EachModel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, inputs: Tensor) -> Tensor:
        ctx.save_for_backward(weight, inputs)
        return _times_transposed(weight, inputs.mT)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor | None]:
        (weight, inputs), (gradient,) = ctx.saved_tensors, gradients
        for_inputs = weight.mT @ gradient if ctx.needs_input_grad[1] else None
        return _times_transposed(gradient, inputs), for_inputs


def affine(weight: Tensor, bias: Tensor, inputs: Tensor) -> Tensor:
    """Each model's weight @ inputs + bias. Inputs and result are (models, features, batch)."""
    large = weight.shape[1:].numel() * inputs.shape[2] >= _WORTH_A_CALL
    if large and weight.is_cpu and _has_wide_kernels() and not torch.is_autocast_enabled("cpu"):
        return _EachModel.apply(weight, inputs) + bias[..., None]
    return torch.baddbmm(bias[..., None], weight, inputs)
