"""How one model's answer on a record compares with the shadows', and with its answers nearby."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from leaklab.data.embedding import embed
from leaklab.data.records import Records
from leaklab.data.tasks import Signals
from leaklab.data.tasks.base import finite
from leaklab.data.tasks.classification import log_sigmoid

_TEMPERATURES = (1, 2, 4, 8)
_NEIGHBOURS = (2, 8, 32)
_ANCHORS, _DIMENSIONS = 5000, 32


@dataclass(frozen=True, eq=False)
class Neighbours:
    """
    Matrices that average over each record's nearest others, among a fixed number of anchors.

    A model errs alike on similar records, so they show its noise at a record without being told
    who is a member.
    """

    any_label: list[sparse.csr_array]
    same_label: list[sparse.csr_array]

    @staticmethod
    def of(records: Records) -> "Neighbours":
        """The matrices for these records, with distances taken between their inputs."""
        points = np.nan_to_num(embed(records)[:, :-1], copy=False)
        points -= points[:_ANCHORS].mean(axis=0)
        spread = points[:_ANCHORS].std(axis=0)
        # Wide features are scaled down, but rare indicators are not blown up.
        points /= np.maximum(spread, max(0.5, float(np.median(spread))))
        if points.shape[1] > _DIMENSIONS:
            points = points @ randomized_svd(points[:_ANCHORS], _DIMENSIONS, random_state=0)[2].T
        labels = records.class_numbers
        return Neighbours(_averages(points, np.zeros_like(labels)), _averages(points, labels))


def _averages(points: np.ndarray, groups: np.ndarray) -> list[sparse.csr_array]:
    count, most = len(points), _NEIGHBOURS[-1]
    nearest = np.full((count, most), -1)
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        anchors = torch.from_numpy(points[rows[:_ANCHORS]])
        found, lengths = min(most, len(anchors) - 1), anchors.square().sum(1)
        for start in range(0, len(rows), 500):
            chunk = rows[start : start + 500]
            distances = torch.addmm(lengths, torch.from_numpy(points[chunk]), anchors.T, alpha=-2)
            distances.diagonal(start).fill_(torch.inf)
            nearest[chunk, :found] = rows[distances.topk(found, largest=False).indices.numpy()]
    matrices = []
    for size in _NEIGHBOURS:
        present = nearest[:, :size] >= 0
        rows, counts = np.nonzero(present)[0], present.sum(axis=1)
        cells = (1 / counts[rows]).astype(np.float32), (rows, nearest[:, :size][present])
        matrices.append(sparse.csr_array(cells, (count, count)))
    return matrices


@dataclass(frozen=True, eq=False)
class ShadowOutputs:
    """
    The answers of several models on the candidates, in float32 with the model axis first.

    Attributes:
        scalars: φ, its square, and the true class's probability at each temperature.
        vectors: The centred logits. For other models, φ again.
    """

    scalars: np.ndarray
    vectors: np.ndarray
    labels: np.ndarray

    @staticmethod
    def of(answers: Signals, class_numbers: np.ndarray) -> "ShadowOutputs":
        """From the signals of all the models."""
        margin = finite(answers.margin)
        likelihoods = [np.exp(answers.log_likelihood(t)) + 1e-30 for t in _TEMPERATURES]
        scalars = np.stack([margin, margin**2, *likelihoods], axis=-1)
        return ShadowOutputs(scalars, answers.vectors, class_numbers)


class InOutStatistics:
    """Each record's statistics over some of the shadows, with it and without it."""

    def __init__(
        self, outputs: ShadowOutputs, is_in: np.ndarray, used: np.ndarray, near: Neighbours
    ) -> None:
        """`is_in` and `used` cover the panel's models."""
        self.outputs, self.near = outputs, near
        sides = [side & used[:, None] for side in (is_in, ~is_in)]
        weights = [side / side.sum(axis=0) for side in sides]
        self.scalars = [np.einsum("mr,mrs->rs", w, outputs.scalars) for w in weights]
        self.vectors = [
            np.einsum("mr,mrc->rc", w.astype(np.float32), outputs.vectors) for w in weights
        ]
        self.middle = (self.vectors[0] + self.vectors[1]) / 2
        means = [side[:, 0] for side in self.scalars]
        spreads = [np.sqrt(np.maximum(side[:, 1] - side[:, 0] ** 2, 0)) for side in self.scalars]
        own = np.column_stack([*means, means[0] - means[1], *spreads])
        self.fixed = np.column_stack([own, near.same_label[1] @ own])

    def describe(self, model: int) -> np.ndarray:
        """Shaped (records, features)."""
        scalars, vector = self.outputs.scalars[model], self.outputs.vectors[model]
        margin, own = scalars[:, 0], (np.arange(len(vector)), self.outputs.labels)
        gaps = [margin - side[:, 0] for side in self.scalars]
        typical = (self.scalars[0] + self.scalars[1])[:, 2:] / 2
        columns = [margin, *gaps, *(10 * np.log(scalars[:, 2:] / typical)).T]
        columns += [-log_sigmoid(margin) * 10]
        residual, direction = vector - self.middle, self.vectors[0] - self.vectors[1]
        length = np.sqrt(_dot(direction, direction)) + 1e-6
        for side in self.vectors:
            apart = vector - side
            columns += [np.log(_dot(apart, apart) + 1e-6), apart[own]]
        columns += [_dot(residual, direction) / length, np.log(length)]
        for average in self.near.any_label:
            nearby = average @ residual
            columns += [nearby[own], _dot(nearby, direction) / length]
        for average in self.near.same_label:
            columns += [average @ gap for gap in gaps]
        columns.append(np.full(len(margin), gaps[0].mean() + gaps[1].mean()))
        return np.arcsinh(np.column_stack([*columns, self.fixed]) / 2).astype(np.float32)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("rc,rc->r", first, second)
