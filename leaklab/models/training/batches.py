"""Each stacked model's own rows, in its own order."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from leaklab.data.records import Records
from leaklab.hashing import stream
from leaklab.models.plan import Plan
from leaklab.models.training.preprocessing import Preprocessing, Scaler, preprocess
from leaklab.models.training.sparse_input import SparseBatch


def batch_count(rows: int, batch_size: int) -> int:
    """The batches in an epoch. One row left over joins the last, as alone it has no statistics."""
    spare_row = 1 if batch_size > 1 else 0
    return max(1, math.ceil((rows - spare_row) / batch_size))


class Batches:
    """
    The training batches of one stack.

    Dense data stays on the device. Sparse data is for stacks of one.
    """

    def __init__(
        self,
        records: Records,
        plans: Sequence[Plan],
        fitted: Sequence[Preprocessing],
        batch_size: int,
        device: torch.device,
        takes_raw: bool = False,
    ) -> None:
        def put(arrays: Iterable[np.ndarray]) -> Tensor:
            return torch.from_numpy(np.stack(list(arrays))).to(device)

        self.inputs: Any
        if takes_raw:
            self.inputs = torch.as_tensor(records.raw, device=device)
        elif records.is_sparse:
            self.inputs = preprocess(records.inputs, fitted[0])
        else:
            dtype = getattr(torch, records.task.input_type)
            self.inputs = torch.as_tensor(records.inputs, dtype=dtype, device=device)
        self.task = records.task
        self.rows = put(plan.rows for plan in plans).long()
        self.labels = put(plan.training_labels(records) for plan in plans)
        self.labels = self.labels.to(getattr(torch, records.task.label_type))
        self.orders = [stream(plan.seed, "batches") for plan in plans]
        self.batch_size = batch_size
        self.scaling = None
        if scalers := [step for step in fitted if isinstance(step, Scaler)]:
            self.scaling = put(s.shift[None] for s in scalers), put(s.factor[None] for s in scalers)

    def __len__(self) -> int:
        return batch_count(self.rows.shape[1], self.batch_size)

    def epoch(self) -> Iterator[tuple[Any, Tensor]]:
        """One epoch's inputs, shaped (models, batch, …), and labels, shaped (models, batch)."""
        shuffles = np.stack([order.permutation(self.rows.shape[1]) for order in self.orders])
        order = torch.from_numpy(shuffles).to(self.rows.device)
        cuts = [self.batch_size * step for step in range(1, len(self))]
        rows, labels = (v.gather(1, order).tensor_split(cuts, 1) for v in (self.rows, self.labels))
        return zip(map(self.gather, rows), labels, strict=True)

    def poisson_epoch(self) -> Iterator[tuple[Any, Tensor]]:
        """One epoch for a stack of one. Each row joins each batch with chance 1 / len(self)."""
        (rng,), count = self.orders, self.rows.shape[1]
        for size in rng.binomial(count, 1 / len(self), len(self)):
            picked = torch.from_numpy(rng.choice(count, size, replace=False, shuffle=False))
            yield self.gather(self.rows[:, picked]), self.labels[:, picked]

    def gather(self, rows: Tensor) -> Any:
        """The preprocessed inputs of these rows, which are shaped (models, batch)."""
        if not isinstance(self.inputs, Tensor):
            return [SparseBatch.of(self.inputs[rows[0].cpu().numpy()], rows.device)]
        inputs = self.inputs.index_select(0, rows.flatten()).unflatten(0, rows.shape)
        if self.scaling:
            inputs.sub_(self.scaling[0]).mul_(self.scaling[1]).nan_to_num_()
        return inputs
