"""The equations in LightGBM's trees."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from leaklab.attacks.membership.files.leaf_statistics.boosting import (
    UNREAD_VALUES,
    BoostedTree,
    Candidates,
    Loss,
    Newton,
)
from leaklab.attacks.membership.files.leaf_statistics.equations import LeafSums, TreeEquations

_LOSSES: dict[str, Loss] = {
    "binary": "logistic",
    "multiclass": "softmax",
    "regression": "squared",
    "poisson": "poisson",
}
_PLAIN = {
    "boosting": "gbdt",
    "sigmoid": "1",
    "monotone_constraints": "",
    **dict.fromkeys(["max_delta_step", "path_smooth", "linear_tree"], "0"),
    **dict.fromkeys(["use_quantized_grad", "reg_sqrt"], "0"),
}
"""With any other setting, a leaf's value is more than a Newton step."""


def read_lightgbm(booster: Any, owner: Any, candidates: Candidates) -> TreeEquations:
    """A native booster. `owner` is the estimator around it, which knows the class weights."""
    text = booster.model_to_string(num_iteration=-1)
    settings = dict(re.findall(r"^\[(\w+): (.*)\]$", text, re.MULTILINE))
    described = re.split(r"^Tree=\d+$", text.partition("end of trees")[0], flags=re.MULTILINE)[1:]
    every_tree = {"num_iteration": -1, "num_threads": 1}
    leaves = booster.predict(candidates.inputs, pred_leaf=True, **every_tree)
    leaves = leaves.reshape(len(candidates), -1).T.astype(np.int32, order="C")
    outputs, trees, counts = booster.num_model_per_iteration(), [], {}
    for place, (leaf, lines) in enumerate(zip(leaves, described, strict=True)):
        nodes = _parsed(lines)
        is_split = len(nodes["leaf_value"]) > 1
        # The first round's values hold the starting margin too.
        rate = nodes["shrinkage"][0] if place >= outputs and is_split else None
        tree = BoostedTree(leaf, nodes["leaf_value"], place % outputs, rate, nodes["leaf_weight"])
        trees.append(replace(tree, is_plain=~_follows_a_categorical_split(nodes)))
        if is_split:
            counts[trees[-1]] = LeafSums.of_counts(leaf, nodes["leaf_count"])
    sums = list(counts.items())
    if newton := _newton(settings, owner, outputs, candidates):
        rounds = [trees[start : start + outputs] for start in range(0, len(trees), outputs)]
        margins = booster.predict(candidates.inputs, raw_score=True, **every_tree)
        # For the squared error, the weights are the counts again.
        repeats = newton.loss == "squared" and candidates.model.weights is None
        found = newton.sums(rounds, margins)
        sums += [(tree, one) for tree, one in found if not (repeats and one.kind == "weights")]
    seen = {tree: one.totals.sum() / candidates.training_size for tree, one in counts.items()}
    unread = [] if newton else [UNREAD_VALUES]
    if settings["bagging_freq"] != "0" and float(settings["bagging_fraction"]) < 1:
        return TreeEquations([one.of_a_sample(seen[tree]) for tree, one in sums], unread=unread)
    # GOSS draws the rows of all but its first trees by their gradients.
    kept = max(seen.values(), default=1.0)
    whole = [one for tree, one in sums if seen[tree] == kept]
    return TreeEquations(whole, min(1.0, kept), unread, has_unread_trees=len(whole) < len(sums))


def _parsed(lines: str) -> dict[str, np.ndarray]:
    pairs = (line.partition("=") for line in lines.strip().splitlines())
    return {name: np.array(numbers.split(), np.float64) for name, _, numbers in pairs}


def _follows_a_categorical_split(nodes: dict[str, np.ndarray]) -> np.ndarray:
    """Marks those leaves, whose values may have had a further penalty."""
    marks = np.zeros(len(nodes["leaf_value"]), bool)
    is_categorical = nodes["decision_type"] % 2 == 1
    for side in ("left_child", "right_child"):
        children = nodes[side][is_categorical].astype(int)
        marks[~children[children < 0]] = True
    return marks


def _newton(
    settings: dict[str, str], owner: Any, outputs: int, candidates: Candidates
) -> Newton | None:
    """None if the leaves' values are no plain Newton steps of a known loss."""
    loss = _LOSSES.get(settings["objective"])
    labels = candidates.labels_for({"logistic": 2, "softmax": outputs}.get(str(loss), 0))
    is_plain = all(settings.get(name, usual) == usual for name, usual in _PLAIN.items())
    if loss is None or labels is None or not is_plain:
        return None
    weights = candidates.weights(
        getattr(owner, "class_weight", None), getattr(owner, "classes_", ())
    )
    if loss == "logistic":
        of_positives = float(settings["scale_pos_weight"])
        if settings["is_unbalance"] == "1":
            # The rarer class is raised to the other, whose weight stays 1.
            weights, larger = candidates.weights("balanced"), max(labels.mean(), 1 - labels.mean())
            weights = replace(weights, values=weights.values * 2 * larger)
        weights = replace(weights, values=weights.values * np.where(labels == 1, of_positives, 1))
    factor = outputs / max(1, outputs - 1)
    if loss == "poisson":
        factor = np.exp(float(settings["poisson_max_delta_step"]))
    l1, l2 = float(settings["lambda_l1"]), float(settings["lambda_l2"])
    return Newton(loss, labels, weights, l1, l2, factor)
