"""ResNet-18 (He et al., 2016)."""

from typing import Literal

from pydantic import Field
from torch import Tensor, nn

from leaklab.data.records import Records
from leaklab.errors import SettingError
from leaklab.models.torch_recipe import TorchRecipe


class _Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.body, self.shortcut = body, shortcut

    def forward(self, inputs: Tensor) -> Tensor:
        return (self.body(inputs) + self.shortcut(inputs)).relu()


class ResNet18(TorchRecipe):
    """ResNet-18. `norm=group` keeps records apart within a batch, as DP-SGD needs."""

    width: int = Field(64, ge=4, le=512, multiple_of=4)
    norm: Literal["batch", "group"] = "batch"

    def check(self, records: Records) -> None:
        if len(records.shape) != 3:
            raise SettingError("target=resnet18 needs images. Use target=mlp or target=snap_2nn.")
        super().check(records)

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        width = self.width
        network = nn.Sequential(
            self._layer(shape[0], width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        )
        for stride in (1, 1, 2, 1, 2, 1, 2, 1):
            wider = width * stride
            body = self._layer(width, wider, 3, stride), nn.ReLU(), self._layer(wider, wider, 3, 1)
            shortcut = nn.Identity() if stride == 1 else self._layer(width, wider, 1, stride)
            network.append(_Residual(nn.Sequential(*body), shortcut))
            width = wider
        return network.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes)])

    def _layer(self, inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        nn.init.kaiming_normal_(convolution.weight, mode="fan_out", nonlinearity="relu")
        norm = nn.BatchNorm2d(outputs) if self.norm == "batch" else nn.GroupNorm(4, outputs)
        return nn.Sequential(convolution, norm)
