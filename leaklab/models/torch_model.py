"""A trained torch module."""

import copy
from collections.abc import Sequence

import numpy as np
import safetensors.torch
import torch
from torch import nn

from leaklab.models.recipe import Model
from leaklab.models.scaling import Scaler, scale
from leaklab.models.target import Access

_CHUNK_VALUES = 1 << 19


class TorchModel(Model):
    offers = Model.offers | Access.WEIGHTS

    def __init__(
        self, module: nn.Module, scaler: Scaler | None, device: str, losses: Sequence[float] = ()
    ) -> None:
        self.module = module.cpu().eval()
        self.scaler = scaler
        self.device = device
        self.losses = losses

    @torch.no_grad()
    def logits(self, inputs: np.ndarray) -> np.ndarray:
        """Computed in float64 if the inputs are, and otherwise in float32."""
        dtype = torch.float64 if inputs.dtype == np.float64 else torch.float32
        module = copy.deepcopy(self.module).to(self.device, dtype)
        step = max(1, _CHUNK_VALUES // int(np.prod(inputs.shape[1:])))
        chunks = (scale(inputs[i : i + step], self.scaler) for i in range(0, len(inputs), step))
        logits = [module(torch.tensor(chunk, dtype=dtype, device=self.device)) for chunk in chunks]
        return torch.cat(logits).cpu().numpy()

    def to_bytes(self) -> bytes:
        tensors = {
            f"module.{name}": value.clone(memory_format=torch.contiguous_format)
            for name, value in self.module.state_dict().items()
        }
        if self.scaler:
            tensors["shift"] = torch.from_numpy(self.scaler.shift)
            tensors["factor"] = torch.from_numpy(self.scaler.factor)
        return safetensors.torch.save(tensors)

    @staticmethod
    def from_bytes(content: bytes, module: nn.Module, device: str) -> "TorchModel":
        tensors = safetensors.torch.load(content)
        scaler = None
        if "shift" in tensors:
            scaler = Scaler(tensors.pop("shift").numpy(), tensors.pop("factor").numpy())
        module.load_state_dict({name.removeprefix("module."): v for name, v in tensors.items()})
        return TorchModel(module, scaler, device)
