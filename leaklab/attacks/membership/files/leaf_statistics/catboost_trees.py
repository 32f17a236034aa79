"""The equations in CatBoost's trees."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from leaklab.attacks.membership.files.leaf_statistics.boosting import UNREAD_VALUES, Candidates
from leaklab.attacks.membership.files.leaf_statistics.equations import LeafSums, TreeEquations

_ORDERED_NOISE = 1.0
"""
In training, the statistic of a category comes from only some of its rows. So a row may have
been in another leaf of a tree that splits on one.
"""
_ROUGHLY = 2.0


def read_catboost(model: Any, candidates: Candidates) -> TreeEquations:
    """Each leaf keeps the summed weight of its rows. Its value takes several steps."""
    leaves = model.calc_leaf_indexes(candidates.inputs, thread_count=1).T.astype(
        np.int32, order="C"
    )
    settings = model.get_all_params()
    terms = candidates.weights(settings.get("class_weights")).values
    sums = [
        LeafSums("weights", leaf, terms, totals, _ORDERED_NOISE * is_ordered)
        for leaf, (totals, is_ordered) in zip(leaves, _leaf_weights(model), strict=True)
    ]
    usable = [one for one in sums if not one.noise or _is_roughly_right(one, candidates)]
    unread = [UNREAD_VALUES] + ["weights after a split on a category"] * (len(usable) < len(sums))
    return TreeEquations(usable, candidates.share_seen(sums[0]), unread)


def _is_roughly_right(sums: LeafSums, candidates: Candidates) -> bool:
    """If a split falls within a large category, nobody can tell which leaf its rows were in."""
    guess = np.full(len(candidates), candidates.share)
    errors = sums.errors(guess, candidates.share, is_known=False)
    return bool(np.sqrt((errors**2).mean()) < _ROUGHLY)


def _leaf_weights(model: Any) -> list[tuple[np.ndarray, bool]]:
    """By tree, its leaves' weights, and whether it splits on a statistic of a category."""
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(path := str(Path(folder, "model.json")), format="json")
        described = json.loads(Path(path).read_text("utf-8"))
    if trees := described.get("oblivious_trees"):
        weights = [np.array(tree["leaf_weights"], np.float64) for tree in trees]
    else:
        # The JSON of other shapes of tree does not number the leaves.
        trees, ends = described["trees"], np.cumsum(model.get_tree_leaf_counts())
        weights = np.split(model.get_leaf_weights(), ends[:-1])
    are_ordered = ['"OnlineCtr"' in json.dumps(tree) for tree in trees]
    return list(zip(weights, are_ordered, strict=True))
