"""The equations in scikit-learn's trees, forests and boosters."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from leaklab.attacks.membership.files.leaf_statistics.boosting import (
    UNREAD_VALUES,
    BoostedTree,
    Candidates,
    Loss,
    Newton,
)
from leaklab.attacks.membership.files.leaf_statistics.equations import LeafSums, TreeEquations

_SQUARED = ("squared_error", "friedman_mse")
_LOSSES: dict[str, Loss] = {"squared_error": "squared", "poisson": "poisson"}
_EVEN_DRIFT = 2
"""Over √rows, how far a tree's share of a class strays if all rows had the same chance."""


def trees_of(estimator: Any) -> list[Any]:
    """The decision trees that the estimator is, or that are all of its members."""
    if hasattr(getattr(estimator, "tree_", None), "n_node_samples"):
        return [estimator]
    members = getattr(estimator, "__dict__", {}).get("estimators_")
    members = list(np.ravel(members)) if isinstance(members, np.ndarray) else members
    if isinstance(members, list) and all(hasattr(one, "tree_") for one in members):
        return members
    return []


def read_trees(estimator: Any, candidates: Candidates) -> TreeEquations:
    """A tree, a forest, or a bagged or an AdaBoost ensemble of trees."""
    trees, inputs = trees_of(estimator), _as_trees_take(candidates.inputs)
    features = getattr(estimator, "estimators_features_", [None] * len(trees))
    sizes = [tree.tree_.n_node_samples[0] for tree in trees]
    seen = np.mean(sizes) / candidates.training_size
    # Where each tree does not draw a sample of its own, any shortfall is common to all of them.
    has_samplers = hasattr(estimator, "estimators_features_") or hasattr(estimator, "samplers_")
    is_bagged = has_samplers or getattr(estimator, "bootstrap", False)
    draws = bool(seen < 1 and (is_bagged or len(set(sizes)) > 1))
    sums: list[LeafSums] = []
    unread = set()
    for tree, own in zip(trees, features, strict=True):
        leaf = tree.tree_.apply(inputs if own is None else _as_trees_take(inputs[:, own]))
        reader = _Tree(tree, leaf.astype(np.int32), candidates, draws)
        found = list(reader.class_sums() if hasattr(tree, "classes_") else reader.number_sums())
        if not found:
            unread.add(UNREAD_VALUES)
        sums += found or [reader.counts()]
    return TreeEquations(sums, 1.0 if draws else min(1.0, seen), list(unread))


class _Tree:
    """One decision tree, and the leaf of each candidate."""

    def __init__(self, tree: Any, leaf: np.ndarray, candidates: Candidates, draws: bool) -> None:
        self.tree, self.leaf, self.candidates, self.draws = tree, leaf, candidates, draws
        self.nodes = nodes = tree.tree_
        self.rows = np.where(nodes.children_left < 0, nodes.n_node_samples, np.nan)
        self.drawn = nodes.n_node_samples[0] / candidates.training_size if draws else 1.0
        self.weights = candidates.weights().values
        self.is_weighted = candidates.model.weights is not None

    def counts(self) -> LeafSums:
        return LeafSums.of_counts(self.leaf, self.rows).of_a_sample(self.drawn)

    def number_sums(self) -> Iterator[LeafSums]:
        """A leaf keeps its labels' mean and, as its impurity, their variance."""
        labels = self.candidates.labels_for(0)
        is_mean = self.tree.criterion in (*_SQUARED, "poisson") and self.tree.monotonic_cst is None
        if labels is None or not is_mean or self._has_hidden_weights():
            return
        yield self.counts()
        offsets, zeros = labels - self.nodes.value[self.leaf, 0, 0], 0 * self.rows
        # A row may be drawn several times, which makes it noisier here than in the counts.
        noise = -1 / np.log(1 - self.drawn) if self.drawn < 1 else 0
        size = float(np.abs(labels).max() * self.weights.max())
        yield LeafSums("values", self.leaf, self.weights * offsets, zeros, noise, magnitude=size)
        if self.tree.criterion in _SQUARED:
            spreads = self.weights * (offsets**2 - self.nodes.impurity[self.leaf])
            size *= np.abs(offsets).max() + 1e-6 * np.abs(labels).max()
            yield LeafSums("values", self.leaf, spreads, zeros, noise, magnitude=size)

    def class_sums(self) -> Iterator[LeafSums]:
        """Each class of each leaf is an equation of its own."""
        classes = self.nodes.value.shape[2]
        labels = self.candidates.labels_for(classes)
        if labels is None or self.tree.monotonic_cst is not None:
            return
        place, is_known = self.leaf * classes + labels.clip(0).astype(np.int32), labels >= 0
        terms = self.weights * is_known
        shares = self.nodes.value[:, 0] / self.nodes.value[:, 0].sum(axis=1, keepdims=True)
        totals = shares * (self.nodes.weighted_n_node_samples + 0 * self.rows)[:, None]
        expected = self.candidates.share * np.bincount(labels.clip(0), terms, classes)
        if self.draws:
            drift = (shares[0] - expected / expected.sum()) * np.sqrt(self.nodes.n_node_samples[0])
            if not self.is_weighted and np.abs(drift).max() < _EVEN_DRIFT:
                counts = (shares * self.rows[:, None]).ravel()
                yield LeafSums("counts", place, terms, counts).of_a_sample(self.drawn)
                return
            # Weights or a sampler have changed each class's total, which the root shows.
            drawn = np.nansum(totals, axis=0).clip(1e-9) / expected.clip(1e-9)
            noise = np.tile(np.maximum(1, 1 / drawn), len(totals))
            yield LeafSums("weights", place, terms, (totals / drawn).ravel(), noise)
        elif self.is_weighted and self.tree.class_weight is None:
            yield from (self.counts(), LeafSums("weights", place, terms, totals.ravel()))
        elif (counts := self._without_class_weights(totals)) is not None:
            yield LeafSums("counts", place, is_known.astype(float), counts.ravel())

    def _has_hidden_weights(self) -> bool:
        nodes = self.nodes
        is_plain = np.array_equal(nodes.weighted_n_node_samples, nodes.n_node_samples)
        return not (is_plain or self.draws or self.is_weighted)

    def _without_class_weights(self, totals: np.ndarray) -> np.ndarray | None:
        """The class weights are those that make each leaf's classes add up to its rows."""
        is_leaf = ~np.isnan(self.rows)
        factors = np.linalg.lstsq(totals[is_leaf], self.rows[is_leaf])[0]
        for counts in (totals, totals * factors):
            are_whole = np.nanmax(np.abs(counts - counts.round())) < 1e-4
            if are_whole and np.allclose(counts[is_leaf].sum(axis=1), self.rows[is_leaf]):
                return counts
        return None


def read_gradient_boosting(booster: Any, candidates: Candidates) -> TreeEquations:
    """`GradientBoostingClassifier` and its regressor."""
    inputs, rate = _as_trees_take(candidates.inputs), booster.learning_rate
    rounds: list[list[BoostedTree]] = []
    counts = []
    for trees in booster.estimators_:
        rounds.append([])
        for output, nodes in enumerate(tree.tree_ for tree in trees):
            leaf = nodes.apply(inputs).astype(np.int32)
            rounds[-1].append(BoostedTree(leaf, rate * nodes.value[:, 0, 0], output, rate))
            rows = np.where(nodes.children_left < 0, nodes.n_node_samples, np.nan)
            counts.append(LeafSums.of_counts(leaf, rows))
    values, outputs = [], booster.estimators_.shape[1]
    if newton := _newton(booster, candidates, hessian_factor=outputs / max(1, outputs - 1)):
        values = [one for _, one in newton.sums(rounds, _margins(booster, candidates.inputs))]
    seen = np.nansum(counts[0].totals) / candidates.training_size
    sums = [one.of_a_sample(seen if booster.subsample < 1 else 1) for one in [*counts, *values]]
    kept = 1.0 if booster.subsample < 1 else min(1.0, seen)
    return TreeEquations(sums, kept, [] if newton else [UNREAD_VALUES])


def read_histogram_boosting(booster: Any, candidates: Candidates) -> TreeEquations:
    """`HistGradientBoostingClassifier` and its regressor, which have no public `apply`."""
    inputs = booster._preprocess_X(candidates.inputs, reset=False)
    categories = booster._bin_mapper.make_known_categories_bitsets()
    rounds: list[list[BoostedTree]] = []
    counts = []
    for predictors in booster._predictors:
        rounds.append([])
        for output, predictor in enumerate(predictors):
            nodes, numbered = predictor.nodes, copy.copy(predictor)
            numbered.nodes = nodes.copy()
            numbered.nodes["value"] = np.arange(len(nodes))
            leaf = numbered.predict(inputs, *categories, n_threads=1).astype(np.int32)
            values = np.where(nodes["is_leaf"], nodes["value"], 0)
            rounds[-1].append(BoostedTree(leaf, values, output, booster.learning_rate))
            rows = np.where(nodes["is_leaf"], nodes["count"], np.nan)
            counts.append(LeafSums.of_counts(leaf, rows))
    newton = _newton(booster, candidates, l2=booster.l2_regularization)
    margins = booster._raw_predict(candidates.inputs)
    sums = [one for _, one in newton.sums(rounds, margins)] if newton else []
    kept = min(1.0, np.nansum(counts[0].totals) / candidates.training_size)
    return TreeEquations([*counts, *sums], kept, [] if newton else [UNREAD_VALUES])


def _newton(booster: Any, candidates: Candidates, **settings: float) -> Newton | None:
    """None if the leaves' values are no plain Newton steps of a known loss."""
    classes = getattr(booster, "classes_", ())
    loss = _LOSSES.get(booster.loss)
    if booster.loss == "log_loss":
        loss = "softmax" if len(classes) > 2 else "logistic"
    labels = candidates.labels_for(len(classes))
    if loss is None or labels is None or getattr(booster, "monotonic_cst", None) is not None:
        return None
    weights = candidates.weights(getattr(booster, "class_weight", None), range(len(classes)))
    return Newton(loss, labels, weights, **settings)


def _margins(booster: Any, inputs: Any) -> np.ndarray:
    return getattr(booster, "decision_function", booster.predict)(inputs)


def _as_trees_take(inputs: Any) -> Any:
    if not sparse.issparse(inputs):
        return np.asarray(inputs, np.float32)
    matrix = sparse.csr_matrix(inputs, dtype=np.float32)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix
