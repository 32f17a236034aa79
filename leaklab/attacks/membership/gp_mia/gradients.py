"""Per-record gradients of a trained network, which they leave unchanged."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from leaklab.data.records import Records
from leaklab.models.torch_model import TorchModel
from leaklab.models.training.preprocessing import preprocess

STEPS, RATE = 5, 0.01
"""Of the fine-tuning on one record whose distance is the perturbation feature."""

Factors = Sequence[tuple[Tensor, Tensor]]
"""Gradients of many records. Each record's is the concatenation of left ⊗ right over the pairs."""


@dataclass(eq=False)
class Gradients(ABC):
    """
    Measures a network's gradients on each record.

    Subclasses work on one chunk of records, and this cuts chunks to fit `memory` bytes.
    """

    model: TorchModel
    like: Records
    memory: int

    @property
    @abstractmethod
    def scope(self) -> str:
        """Which parameters the gradients are taken for."""

    @property
    @abstractmethod
    def values_per_record(self) -> int:
        """Roughly how many numbers are in memory for each record of a chunk."""

    @abstractmethod
    def chunk_norms(self, inputs: Tensor, labels: Tensor) -> Sequence[Tensor]:
        """Each record's ‖∂F/∂θ‖, ‖∂F/∂x‖ and ‖∂ℓ/∂θ‖, for outputs F, weights θ and loss ℓ."""

    @abstractmethod
    def chunk_perturbation(self, inputs: Tensor, labels: Tensor) -> Sequence[Tensor]:
        """How far the weights move in a few steps of fine-tuning on each record alone."""

    @abstractmethod
    def chunk_tangents(self, inputs: Tensor, labels: Tensor) -> Factors:
        """The gradient of the scalar output."""

    def norms(self, records: Records) -> np.ndarray:
        """`chunk_norms` for all the records, shaped (records, 3)."""
        return self._columns(self.chunk_norms, records)

    def perturbation(self, records: Records) -> np.ndarray:
        """`chunk_perturbation` for all the records."""
        return self._columns(self.chunk_perturbation, records)[:, 0]

    def each_chunk(self, measure: Callable[[Tensor, Tensor], Any], records: Records) -> list[Any]:
        """What `measure` gives for the inputs and labels of each chunk."""
        step = int(np.clip(self.memory // (8 * self.values_per_record), 1, 1024))
        results = []
        for start in range(0, len(records), step):
            rows = slice(start, start + step)
            arrays = preprocess(records.inputs[rows], self.model.fitted), records.labels[rows]
            with torch.enable_grad():
                results.append(
                    measure(*(torch.tensor(a, device=self.model.device) for a in arrays))
                )
        return results

    def _columns(self, measure: Callable[..., Sequence[Tensor]], records: Records) -> np.ndarray:
        chunks = self.each_chunk(
            lambda *chunk: torch.stack([*measure(*chunk)], 1).detach(), records
        )
        return torch.cat(chunks).double().cpu().numpy()
