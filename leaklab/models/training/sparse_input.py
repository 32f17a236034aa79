"""A first layer that centres sparse inputs without ever making them dense."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from leaklab.data.records import Inputs


@dataclass(frozen=True)
class SparseBatch:
    """The arrays of a CSR matrix."""

    offsets: Tensor
    columns: Tensor
    values: Tensor

    @staticmethod
    def of(matrix: Inputs, device: torch.device | str) -> "SparseBatch":
        """The batch of this matrix's rows, on the device."""
        indices = (torch.tensor(a, device=device).long() for a in (matrix.indptr, matrix.indices))
        return SparseBatch(next(indices), next(indices), torch.tensor(matrix.data, device=device))


class _CentredProduct(torch.autograd.Function):
    """(x − mean)·W. Autograd alone would build the large gradient twice and add the two."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, mean: Tensor, batch: SparseBatch) -> Tensor:
        ctx.mean, ctx.batch = mean, batch
        return -(mean @ weight) + functional.embedding_bag(
            batch.columns,
            weight,
            batch.offsets,
            mode="sum",
            per_sample_weights=batch.values,
            include_last_offset=True,
        )

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        gradient, batch = gradients[0], ctx.batch
        entries = gradient.repeat_interleave(batch.offsets.diff(), 0) * batch.values[:, None]
        return (
            torch.outer(ctx.mean, -gradient.sum(0)).index_add_(0, batch.columns, entries),
            None,
            None,
        )


class SparseInput(nn.Module):
    """A linear layer on centred sparse inputs. Dropout acts on the stored values, before that."""

    mean: Tensor

    def __init__(self, layer: nn.Linear, mean: np.ndarray, dropout: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(layer.weight.detach().T.contiguous())
        self.bias = layer.bias
        self.dropout = nn.Dropout(dropout)
        self.register_buffer("mean", torch.tensor(mean))

    def forward(self, batch: SparseBatch) -> Tensor:
        batch = replace(batch, values=self.dropout(batch.values))
        return _CentredProduct.apply(self.weight, self.mean, batch) + self.bias


def with_sparse_input(network: Any, mean: np.ndarray) -> nn.Module:
    """The fully connected network, with a `SparseInput` in place of its first layer."""
    _, *layers = network
    dropout = layers.pop(0).p if isinstance(layers[0], nn.Dropout) else 0.0
    return nn.Sequential(SparseInput(layers[0], mean, dropout), *layers[1:])
