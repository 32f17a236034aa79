"""A trained torch module."""

import copy
from collections.abc import Callable, Sequence

import numpy as np
import safetensors.torch
import torch
from torch import nn

from leaklab.data.records import Inputs, Records
from leaklab.data.tasks import Signals
from leaklab.models.recipe import EncodedModel
from leaklab.models.training.preprocessing import (
    Preprocessing,
    Vocabulary,
    from_arrays,
    preprocess,
    to_arrays,
)
from leaklab.models.training.sparse_input import SparseBatch

_CHUNK_VALUES = 1 << 19
_MODULE = "module."


class TorchModel(EncodedModel):
    """A trained torch module, with the preprocessing that was fitted for it."""

    def __init__(
        self,
        module: nn.Module,
        fitted: Preprocessing,
        device: str,
        losses: Sequence[float] = (),
        takes_raw: bool = False,
    ) -> None:
        """With `takes_raw`, it is asked about the records' raw array in place of their inputs."""
        self.takes_raw = takes_raw
        self.module = module.cpu().eval()
        self.fitted = fitted
        self.device = device
        self.losses = losses

    def query(self, records: Records) -> Signals:
        return records.signals(self.outputs(records.raw if self.takes_raw else records.inputs))

    @torch.no_grad()
    def outputs(self, inputs: Inputs) -> np.ndarray:
        """Computed in float64 if the inputs are, and otherwise in float32."""
        dtype = torch.float64 if inputs.dtype == np.float64 else torch.float32
        weights = None if self.takes_raw or dtype == torch.float32 else dtype
        as_it_is = self.device == "cpu" and weights is None
        module = self.module if as_it_is else copy.deepcopy(self.module).to(self.device, weights)
        count = inputs.shape[0]
        step = max(1, _CHUNK_VALUES * count // max(1, inputs.size))
        logits = []
        for start in range(0, count, step):
            chunk = preprocess(inputs[start : start + step], self.fitted)
            if isinstance(self.fitted, Vocabulary):
                logits.append(module(SparseBatch.of(chunk, self.device)))
            else:
                kind = torch.int64 if chunk.dtype.kind == "i" else dtype
                logits.append(module(torch.tensor(chunk, dtype=kind, device=self.device)))
        return torch.cat(logits).cpu().numpy()

    def to_bytes(self) -> bytes:
        tensors = {
            _MODULE + name: value.clone(memory_format=torch.contiguous_format)
            for name, value in self.module.state_dict().items()
        }
        tensors |= {name: torch.from_numpy(a) for name, a in to_arrays(self.fitted).items()}
        return safetensors.torch.save(tensors)

    @staticmethod
    def from_bytes(
        content: bytes, build: Callable[[Preprocessing], nn.Module], device: str, takes_raw: bool
    ) -> "TorchModel":
        """The model that gave this content. `build` makes a module of the same shape."""
        tensors = safetensors.torch.load(content)
        names = [name for name in tensors if name.startswith(_MODULE)]
        state = {name.removeprefix(_MODULE): tensors.pop(name) for name in names}
        fitted = from_arrays({name: value.numpy() for name, value in tensors.items()})
        module = build(fitted)
        module.load_state_dict(state)
        return TorchModel(module, fitted, device, takes_raw=takes_raw)
