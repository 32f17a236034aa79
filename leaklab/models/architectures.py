"""The packaged networks."""

from itertools import pairwise
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import BeforeValidator, Field
from torch import nn

from leaklab.data.records import Records
from leaklab.errors import InputError
from leaklab.models.torch_recipe import TorchRecipe
from leaklab.settings import listed

Width = Annotated[int, Field(gt=0, le=65_536)]


class Mlp(TorchRecipe):
    """By default the network of ML-Leaks: 128 tanh units and a Glorot-uniform start."""

    hidden: Annotated[tuple[Width, ...], BeforeValidator(listed)] = (128,)
    activation: Literal["tanh", "relu"] = "tanh"
    init: Literal["glorot", "torch"] = "glorot"

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        widths = [int(np.prod(shape)), *self.hidden]
        module = nn.Sequential(nn.Flatten())
        for inputs, outputs in pairwise(widths):
            module.append(nn.Linear(inputs, outputs))
            module.append(nn.Tanh() if self.activation == "tanh" else nn.ReLU())
        module.append(nn.Linear(widths[-1], classes))
        return _glorot(module) if self.init == "glorot" else module


class Cnn(TorchRecipe):
    """
    The network of ML-Leaks: two 5×5 convolutions, each with ReLU and pooling, then tanh units.

    The second convolution is unpadded, except on images under 12 pixels, which it would erase.
    """

    filters: Width = 32
    hidden: Width = 128

    def check(self, records: Records) -> None:
        super().check(records)
        if len(records.shape) != 3 or min(records.shape[1:]) < 4:
            raise InputError(
                f"target=cnn needs images of at least 4×4 pixels, but each input is shaped "
                f"{records.shape}. Use target=mlp."
            )

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        channels, *sides = shape
        padding = 2 if min(sides) < 12 else 0
        height, width = ((side // 2 - 4 + 2 * padding) // 2 for side in sides)
        # Pooling before ReLU gives the same function for a quarter of the ReLU's work.
        module = nn.Sequential(
            nn.Conv2d(channels, self.filters, 5, padding=2),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Conv2d(self.filters, self.filters, 5, padding=padding),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(self.filters * height * width, self.hidden),
            nn.Tanh(),
            nn.Linear(self.hidden, classes),
        )
        return _glorot(module).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _glorot(module: nn.Module) -> nn.Module:
    for name, parameter in module.named_parameters():
        (nn.init.zeros_ if name.endswith("bias") else nn.init.xavier_uniform_)(parameter)
    return module
