"""The precision of training's arithmetic, whatever other libraries have asked of torch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


@contextmanager
def repeatable_float32() -> Iterator[None]:
    """Keep float32 products out of TF32, and cuDNN to algorithms that repeat their results."""
    backends: Any = torch.backends
    products = (
        backends.cuda.matmul,
        backends.cudnn.conv,
        backends.cudnn.rnn,
        backends.mkldnn.matmul,
        backends.mkldnn.conv,
    )
    wanted: list[Any] = [(owner, "fp32_precision", "ieee") for owner in products]
    wanted += [(backends.cudnn, "deterministic", True), (backends.cudnn, "benchmark", False)]
    with ExitStack() as undo:
        for owner, name, value in wanted:
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


@contextmanager
def bfloat16_products(device_type: str, may_convolve: bool) -> Iterator[None]:
    """Compute matrix products and convolutions in bfloat16."""
    with ExitStack() as modes:
        modes.enter_context(torch.autocast(device_type, torch.bfloat16))
        if may_convolve and device_type == "cpu":
            modes.enter_context(_ThinMapsInFloat32())
        yield


class _ThinMapsInFloat32(TorchFunctionMode):
    """On a CPU, torch's bfloat16 gradient is wrong for a strided convolution on one pixel."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.conv2d and min(args[0].shape[-2:]) == 1:
            with torch.autocast("cpu", enabled=False):
                return func(args[0].float(), *args[1:], **(kwargs or {}))
        return func(*args, **(kwargs or {}))
