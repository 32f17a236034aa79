"""A model's loss and its one scalar output, per record, keeping their digits near certainty."""

import torch
from torch import Tensor
from torch.nn import functional

from leaklab.data.records import Kind


def scalar_output(kind: Kind, outputs: Tensor, labels: Tensor) -> Tensor:
    """For a classifier, the log-odds of the true class."""
    if kind != "classes":
        return outputs[:, 0]
    true = labels[:, None] == torch.arange(outputs.shape[1], device=labels.device)
    return (outputs * true).sum(1) - outputs.masked_fill(true, -torch.inf).logsumexp(1)


def loss(kind: Kind, outputs: Tensor, labels: Tensor) -> Tensor:
    scalar = scalar_output(kind, outputs, labels)
    if kind == "numbers":
        return (scalar - labels) ** 2
    return -functional.logsigmoid(scalar) if kind == "classes" else -scalar
