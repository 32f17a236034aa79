"""The equations in XGBoost's trees."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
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
    **dict.fromkeys(["binary:logistic", "binary:logitraw", "reg:logistic"], "logistic"),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], "softmax"),
    "reg:squarederror": "squared",
    "count:poisson": "poisson",
}
_UNIT_HESSIAN = ("reg:absoluteerror", "reg:quantileerror")


def read_xgboost(booster: Any, owner: Any, candidates: Candidates) -> TreeEquations:
    """A native booster. `owner` is the estimator around it, which knows what marks a gap."""
    import xgboost

    learner = json.loads(booster.save_raw("json"))["learner"]
    model, objective = learner["gradient_booster"]["model"], learner["objective"]
    missing = getattr(owner, "missing", np.nan)
    rows = xgboost.DMatrix(candidates.inputs, missing=missing, enable_categorical=True, nthread=1)
    leaves = booster.predict(rows, pred_leaf=True, validate_features=False)
    leaves = leaves.reshape(len(candidates), -1).T.astype(np.int32, order="C")
    config = json.loads(booster.save_config())["learner"]
    settings = config["gradient_booster"]["tree_train_param"]
    has_settings = bool(config["metrics"])  # Training sets a metric, and the files keep none.
    side_by_side = int(model["gbtree_model_param"]["num_parallel_tree"])
    if has_settings:
        rate, l1, l2 = (float(settings[name]) for name in ("eta", "alpha", "lambda"))
        rate /= side_by_side
    else:
        rate, l1, l2 = _recovered_settings(model["trees"])
    largest_step = float(settings["max_delta_step"]) or np.inf
    is_constrained = "1" in settings["monotone_constraints"]
    trees = []
    for leaf, nodes, output in zip(leaves, model["trees"], model["tree_info"], strict=True):
        is_leaf = np.array(nodes["left_children"]) < 0
        values = np.where(is_leaf, nodes["split_conditions"], 0)
        hessians = np.where(is_leaf, nodes["sum_hessian"], np.nan)
        is_plain = (np.abs(values) < 0.999 * rate * largest_step) & (not is_constrained)
        trees.append(BoostedTree(leaf, values, output, rate, hessians, is_plain))
    if objective["name"] in _UNIT_HESSIAN:
        ones = candidates.weights().values
        sums = [LeafSums("weights", t.leaf, ones, np.asarray(t.hessians)) for t in trees]
    else:
        rounds = [trees[start:end] for start, end in pairwise(model["iteration_indptr"])]
        margins = booster.predict(rows, output_margin=True, validate_features=False)
        newton = _newton(objective, int(learner["learner_model_param"]["num_class"]), candidates)
        sums = [one for _, one in replace(newton, l1=l1, l2=l2).sums(rounds, margins)]
    unread = [UNREAD_VALUES] if is_constrained or objective["name"] in _UNIT_HESSIAN else []
    seen = candidates.share_seen(sums[0])
    if float(settings["subsample"]) < 1 or not has_settings:
        return TreeEquations([one.of_a_sample(seen) for one in sums], unread=unread)
    return TreeEquations(sums, seen, unread)


def _newton(objective: dict[str, Any], classes: int, candidates: Candidates) -> Newton:
    loss = _LOSSES[objective["name"]]
    is_binary = objective["name"].startswith("binary")
    labels = candidates.labels_for(2 if is_binary else classes)
    if labels is None:
        raise LookupError("It learned other labels than the model's.")
    of_positives = float(objective.get("reg_loss_param", {}).get("scale_pos_weight", 1))
    factor = 2.0 if loss == "softmax" else 1.0
    if loss == "poisson":
        factor = np.exp(float(objective["poisson_regression_param"]["max_delta_step"]))
    weights = candidates.weights([1, of_positives] if is_binary else None)
    return Newton(loss, labels, weights, hessian_factor=factor)


def _recovered_settings(trees: Sequence[dict[str, Any]]) -> tuple[float, float, float]:
    """
    The learning rate and the two penalties, which XGBoost's own files do not keep.

    A node's gradient is −(w·(H + l2) + l1·sign(w)), and is the sum of its children's. A leaf
    stores rate·w, and an inner node w. That is linear in l1, l2, 1/rate and l2/rate.
    """
    equations = []
    for nodes in trees:
        left, right = np.array(nodes["left_children"]), np.array(nodes["right_children"])
        is_leaf, hessians = left < 0, np.array(nodes["sum_hessian"])
        w = np.where(is_leaf, nodes["split_conditions"], nodes["base_weights"])
        inner, outer = w * ~is_leaf, w * is_leaf
        terms = np.column_stack([np.sign(w), inner, outer * hessians, outer, inner * hessians])
        is_used = ~is_leaf & (w != 0) & (w[left] != 0) & (w[right] != 0)
        equations.append((terms - terms[left] - terms[right])[is_used])
    system = np.concatenate(equations)
    l1, l2, per_rate, _ = np.linalg.lstsq(system[:, :4], -system[:, 4])[0]
    return 1 / per_rate, l1, l2
