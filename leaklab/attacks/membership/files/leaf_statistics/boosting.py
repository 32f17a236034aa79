"""The equations of Newton boosting, whichever library grew the trees."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy import special

from leaklab.attacks.membership.files.leaf_statistics.equations import LeafSums
from leaklab.models.inspection.opened import OpenedModel

UNREAD_VALUES = "values"
_DEVIATIONS = 3

Loss = Literal["logistic", "softmax", "squared", "poisson"]


@dataclass(frozen=True, eq=False)
class Candidates:
    """
    The records as one estimator receives them, and all that the attack may know of the split.

    Attributes:
        labels: As the estimator counts them, or None if that is not known.
        training_size: How many of the records the whole model was trained on.
    """

    inputs: Any
    labels: np.ndarray | None
    model: OpenedModel
    training_size: float

    def __len__(self) -> int:
        return len(self.model.records)

    @property
    def share(self) -> float:
        """Of members among them."""
        return self.training_size / len(self)

    def share_seen(self, weights: LeafSums) -> float:
        """The share of the members that a tree learned from, by its leaves' summed weight."""
        share = float(np.nansum(weights.totals) / (self.share * weights.terms.sum()))
        # Which candidates are members sways their weight, unless all weigh the same.
        chance = weights.terms.std() / weights.terms.mean() / np.sqrt(self.training_size)
        return 1.0 if share > 1 - _DEVIATIONS * chance - weights.slack - 1e-5 else share

    def labels_for(self, class_count: int) -> np.ndarray | None:
        """The labels, if a step with so many classes (0 for a regressor) learned just those."""
        return self.labels if class_count == self.model.class_count else None

    def weights(self, of_classes: Any = None, classes: Sequence[Any] = ()) -> "RowWeights":
        """Sample weights times class weights: by position, by one of `classes`, or "balanced"."""
        own = np.ones(len(self)) if self.model.weights is None else self.model.weights
        if of_classes is None or self.labels is None:
            return RowWeights(own)
        if isinstance(of_classes, str):
            # The members' classes are not known, so the candidates' stand for them.
            sizes = np.bincount(self.labels[self.labels >= 0]).clip(1)
            slack = np.sqrt((1 - self.share) / (self.share * sizes.min()))
            return RowWeights(own * (sizes.mean() / sizes)[self.labels], float(slack))
        if isinstance(of_classes, Mapping):
            of_classes = [of_classes.get(name, 1) for name in classes]
        return RowWeights(own * np.asarray(of_classes, np.float64)[self.labels])


@dataclass(frozen=True, eq=False)
class RowWeights:
    """Each candidate's weight in training, and the relative error of those."""

    values: np.ndarray
    slack: float = 0.0


@dataclass(frozen=True, eq=False)
class BoostedTree:
    """
    One tree. Its arrays are by leaf, but for `leaf`, which has each candidate's.

    Attributes:
        values: What it adds to the margin of one `output`.
        rate: The learning rate within those, or None if they are more than a Newton step.
        is_plain: Marks the leaves whose value is such a step, if not all are.
    """

    leaf: np.ndarray
    values: np.ndarray
    output: int
    rate: float | None
    hessians: np.ndarray | None = None
    is_plain: np.ndarray | bool = True


@dataclass(frozen=True, eq=False)
class Newton:
    """
    How a library turns the gradients g and the Hessians h of a leaf's rows into its value v:

        v = −rate · (Σg, shrunk towards 0 by l1) / (Σh + l2)

    So Σ mᵢhᵢ = H where H is stored, and Σ mᵢ(gᵢ + hᵢ·v/rate) = −l2·v/rate − l1·sign(v).

    Attributes:
        hessian_factor: Libraries scale the Hessian of the softmax loss in their own ways.
    """

    loss: Loss
    labels: np.ndarray
    weights: RowWeights
    l1: float = 0.0
    l2: float = 0.0
    hessian_factor: float = 1.0

    def sums(
        self, rounds: Sequence[Sequence[BoostedTree]], final_margins: np.ndarray
    ) -> Iterator[tuple[BoostedTree, LeafSums]]:
        """The equations of each tree. The margins are those after the last round."""
        margins = np.array(final_margins, np.float64).reshape(len(self.labels), -1)
        for tree in (tree for trees in rounds for tree in trees):
            margins[:, tree.output] -= tree.values[tree.leaf]
        for trees in rounds:
            gradients, hessians = self._derivatives(margins)
            for tree in trees:
                margins[:, tree.output] += tree.values[tree.leaf]
                for one in self._sums_of(tree, gradients[:, tree.output], hessians[:, tree.output]):
                    yield tree, replace(one, slack=self.weights.slack)

    def _sums_of(self, tree: BoostedTree, g: np.ndarray, h: np.ndarray) -> Iterator[LeafSums]:
        if tree.rate is None:
            return
        if tree.hessians is not None:
            yield LeafSums("weights", tree.leaf, h, tree.hessians)
        steps = tree.values / tree.rate
        totals = -self.l2 * steps - self.l1 * np.sign(steps)
        # A leaf that a penalty or a least weight has set to zero gives only an inequality.
        totals = np.where((steps != 0) & tree.is_plain, totals, np.nan)
        magnitude = max(1, np.abs(self.labels).max()) * self.weights.values.max()
        yield LeafSums("values", tree.leaf, g + h * steps[tree.leaf], totals, magnitude=magnitude)

    def _derivatives(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the weighted loss, shaped like the margins."""
        wanted = self.labels[:, None]
        if self.loss == "squared":
            predicted, hessians = margins.copy(), np.ones_like(margins)
        elif self.loss == "poisson":
            predicted = hessians = np.exp(margins)
        elif self.loss == "logistic":
            predicted = special.expit(margins)
            hessians = predicted * (1 - predicted)
        else:
            predicted, wanted = special.softmax(margins, 1), wanted == np.arange(margins.shape[1])
            hessians = predicted * (1 - predicted)
        weights = self.weights.values[:, None]
        return (predicted - wanted) * weights, self.hessian_factor * hessians * weights
