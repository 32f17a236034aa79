"""The packaged networks."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import BeforeValidator, Field
from torch import nn

from leaklab.data.records import Records
from leaklab.data.tasks import Regression
from leaklab.errors import SettingError
from leaklab.models.torch_recipe import TorchRecipe
from leaklab.settings import listed

Width = Annotated[int, Field(gt=0, le=65_536)]
Widths = Annotated[tuple[Width, ...], BeforeValidator(listed)]
Rate = Annotated[float, Field(ge=0, lt=1)]

_MICRO_BATCH_BYTES = 5 << 20


class Network(TorchRecipe):
    """
    The network of ML-Leaks: fully connected layers, behind two convolutions for images.

    By default it has 128 tanh units and a Glorot-uniform start.
    """

    hidden: Widths = (128,)
    activation: Literal["tanh", "relu"] = "tanh"
    init: Literal["glorot", "torch"] = "glorot"
    filters: Width = 32
    input_dropout: Rate = 0.0
    hidden_dropout: Rate = 0.0

    def convolves(self, shape: tuple[int, ...]) -> bool:
        """Whether inputs of this shape get the convolutions."""
        return len(shape) == 3 and min(shape[1:]) >= 4

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        if self.convolves(shape):
            front, width = self._convolutions(shape)
            module = nn.Sequential(*_dropout(self.input_dropout), *front, nn.Flatten())
        else:
            width = int(np.prod(shape))
            module = nn.Sequential(nn.Flatten(), *_dropout(self.input_dropout))
        widths = [width, *self.hidden]
        for inputs, outputs in pairwise(widths):
            activation = nn.Tanh() if self.activation == "tanh" else nn.ReLU()
            module.extend([nn.Linear(inputs, outputs), activation, *_dropout(self.hidden_dropout)])
        module.append(nn.Linear(widths[-1], classes))
        if self.init == "glorot":
            for name, parameter in module.named_parameters():
                (nn.init.zeros_ if name.endswith("bias") else nn.init.xavier_uniform_)(parameter)
        return module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def micro_batches(self, records: Records) -> int:
        """As many as keep the first convolution's output in the processor's cache."""
        drops = self.input_dropout or self.hidden_dropout
        if drops or self.device_type != "cpu" or not self.convolves(records.shape):
            return 1
        _, height, width = records.shape
        output_bytes = 4 * self.batch_size * self.filters * height * width
        return 1 + output_bytes // _MICRO_BATCH_BYTES

    def build_for_counting(self, records: Records) -> nn.Module:
        """The module without its values, so that one too large for memory can be refused."""
        with torch.device("meta"):
            return self.build(records.shape, len(records.classes))

    def _convolutions(self, shape: tuple[int, ...]) -> tuple[Sequence[nn.Module], int]:
        """The second is unpadded, except on images under 12 pixels, which it would erase."""
        channels, *sides = shape
        padding = 2 if min(sides) < 12 else 0
        height, width = ((side // 2 - 4 + 2 * padding) // 2 for side in sides)
        # Pooling before ReLU gives the same function for a quarter of the ReLU's work.
        layers = [
            nn.Conv2d(channels, self.filters, 5, padding=2),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Conv2d(self.filters, self.filters, 5, padding=padding),
            nn.MaxPool2d(2),
            nn.ReLU(),
        ]
        return layers, self.filters * height * width


class Mlp(Network):
    """A fully connected classifier. Images are flattened."""

    def convolves(self, shape: tuple[int, ...]) -> bool:
        return False


class MlpRegressor(Mlp):
    """A fully connected network that predicts a number."""

    task = Regression


class Cnn(Network):
    """The convolutional classifier of ML-Leaks."""

    def check(self, records: Records) -> None:
        if not self.convolves(records.shape):
            raise SettingError(
                "target=cnn needs images of at least 4×4 pixels, but each input is shaped "
                f"{records.shape}. Use target=mlp."
            )
        super().check(records)


def _dropout(rate: float) -> list[nn.Module]:
    return [nn.Dropout(rate)] if rate else []
