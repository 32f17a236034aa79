"""How one model's answer on a record compares with the shadows', and with its answers nearby."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from leaklab.attacks.membership.meta.token_features import TokenStatistics
from leaklab.attacks.membership.residuals import ResidualFit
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
        vectors: The centred logits. For a regressor the residual, and for other models φ again.
        residuals: A regressor's, in float64.
        tokens: Language models' signals, and `base` their base's if it is known.
    """

    scalars: np.ndarray
    vectors: np.ndarray
    labels: np.ndarray
    residuals: np.ndarray | None = None
    tokens: Signals | None = None
    base: Signals | None = None

    @staticmethod
    def of(answers: Signals, class_numbers: np.ndarray) -> "ShadowOutputs":
        """From the signals of all the models."""
        margin = finite(answers.margin)
        likelihoods = [np.exp(answers.log_likelihood(t)) + 1e-30 for t in _TEMPERATURES]
        scalars = np.stack([margin, margin**2, *likelihoods], axis=-1)
        return ShadowOutputs(scalars, answers.vectors, class_numbers, answers.residual)


class InOutStatistics:
    """Each record's statistics over some of the shadows, with it and without it."""

    def __init__(
        self, outputs: ShadowOutputs, is_in: np.ndarray, used: np.ndarray, near: Neighbours
    ) -> None:
        """`is_in` and `used` have one row for each model of `outputs`."""
        self.outputs, self.near = outputs, near
        sides = {"in": is_in & used[:, None], "out": ~is_in & used[:, None]}
        self.scalars, self.vectors = {}, {}
        for name, side in sides.items():
            weights = side / side.sum(axis=0)
            self.scalars[name] = np.einsum("mr,mrs->rs", weights, outputs.scalars)
            self.vectors[name] = np.einsum(
                "mr,mrc->rc", weights.astype(np.float32), outputs.vectors
            )
        self.fits = {}
        if outputs.residuals is not None:
            of_shadows = outputs.residuals[used]
            self.fits = {
                name: ResidualFit.of(of_shadows, side[used]) for name, side in sides.items()
            }
        tokens = outputs.tokens
        self.tokens = None if tokens is None else TokenStatistics(tokens, sides, outputs.base)
        self._of_records = self._record_features()

    def describe(self, model: int) -> np.ndarray:
        """One model's `features`, each as asinh(x / 2), shaped (records, features)."""
        columns = np.column_stack(list(self.features(model).values()))
        return np.arcsinh(columns / 2).astype(np.float32)

    def features(self, model: int) -> dict[str, np.ndarray]:
        """
        By name, one model's features on each record.

        φ is its margin, p_T its probability of the label y at temperature T, and z its centred
        logits. The side s is `in` or `out`, and a subscript s is the mean over that side's
        shadows. d = z_in − z_out is where membership moves the logits, and the residual is
        r = z − (z_in + z_out) / 2. ⟨·⟩_k is the mean over the k nearest other records.

            margin                   φ
            gap s                    φ − φ_s
            ratio at T               10·ln(p_T / ((p_T,in + p_T,out) / 2))
            loss                     −10·ln p_1
            distance s               ln ‖z − z_s‖²
            label offset s           (z − z_s)[y]
            projection               r·d / ‖d‖
            reach                    ln ‖d‖
            label residual near k    ⟨r⟩_k[y]
            projection near k        ⟨r⟩_k·d / ‖d‖
            gap s near k             ⟨φ − φ_s⟩_k, among records of the same label
            overall gap              the mean of both gaps' sum over all the records

        `_record_features` adds those that are the same for every model, and `_residual_features`
        a regressor's own. `TokenStatistics` has a language model's.
        """
        scalars, logits = self.outputs.scalars[model], self.outputs.vectors[model]
        margin, at_label = scalars[:, 0], (np.arange(len(logits)), self.outputs.labels)
        gaps = {f"gap {side}": margin - means[:, 0] for side, means in self.scalars.items()}
        features = {"margin": margin, **gaps}
        typical = (self.scalars["in"] + self.scalars["out"])[:, 2:] / 2
        ratios = 10 * np.log(scalars[:, 2:] / typical)
        for temperature, ratio in zip(_TEMPERATURES, ratios.T, strict=True):
            features[f"ratio at {temperature}"] = ratio
        features["loss"] = -10 * log_sigmoid(margin)

        for side, mean_logits in self.vectors.items():
            offset = logits - mean_logits
            features[f"distance {side}"] = np.log(_dot(offset, offset) + 1e-6)
            features[f"label offset {side}"] = offset[at_label]
        residual = logits - (self.vectors["in"] + self.vectors["out"]) / 2
        direction = self.vectors["in"] - self.vectors["out"]
        length = np.sqrt(_dot(direction, direction)) + 1e-6
        features["projection"] = _dot(residual, direction) / length
        features["reach"] = np.log(length)

        for count, average in zip(_NEIGHBOURS, self.near.any_label, strict=True):
            nearby = average @ residual
            features[f"label residual near {count}"] = nearby[at_label]
            features[f"projection near {count}"] = _dot(nearby, direction) / length
        for count, average in zip(_NEIGHBOURS, self.near.same_label, strict=True):
            features |= {f"{name} near {count}": average @ gap for name, gap in gaps.items()}
        features["overall gap"] = np.full(len(margin), sum(gap.mean() for gap in gaps.values()))
        features |= self.tokens.features(model) if self.tokens else {}
        return features | self._of_records | self._residual_features(model)

    def _residual_features(self, model: int) -> dict[str, np.ndarray]:
        """The signed residual against each side's, with + the side to which OUT shadows err."""
        if self.outputs.residuals is None:
            return {}
        residual, sign = self.outputs.residuals[model], np.sign(self.fits["out"].centre)
        features = {"residual": sign * residual}
        for side, fit in self.fits.items():
            features[f"residual from {side}"] = sign * fit.standardised(residual)
            features[f"residual centre {side}"] = sign * fit.centre
            features[f"residual scale {side}"] = np.log(fit.scale)
        densities = {side: fit.log_density(residual) for side, fit in self.fits.items()}
        return features | {"residual ratio": densities["in"] - densities["out"]}

    def _record_features(self) -> dict[str, np.ndarray]:
        """The shadows' mean and deviation of φ on each side, here and among 8 near records."""
        features = {f"mean {side}": means[:, 0] for side, means in self.scalars.items()}
        features["effect"] = features["mean in"] - features["mean out"]
        for side, means in self.scalars.items():
            features[f"deviation {side}"] = np.sqrt(np.maximum(means[:, 1] - means[:, 0] ** 2, 0))
        average = self.near.same_label[_NEIGHBOURS.index(8)]
        return features | {f"{name} near 8": average @ value for name, value in features.items()}


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("rc,rc->r", first, second)
