"""The attack that solves the equations in a tree model's leaves."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from leaklab.attacks.membership.attack import Scores
from leaklab.attacks.membership.files.attack import SERVE_ANSWERS, FileAttack, Gaps
from leaklab.attacks.membership.files.leaf_statistics import scikit_learn
from leaklab.attacks.membership.files.leaf_statistics.boosting import Candidates
from leaklab.attacks.membership.files.leaf_statistics.catboost_trees import read_catboost
from leaklab.attacks.membership.files.leaf_statistics.equations import TreeEquations, solve
from leaklab.attacks.membership.files.leaf_statistics.lightgbm_trees import read_lightgbm
from leaklab.attacks.membership.files.leaf_statistics.xgboost_trees import read_xgboost
from leaklab.attacks.membership.view import AttackerView
from leaklab.data.people import People
from leaklab.models.external.users_code import quietly
from leaklab.models.inspection.contents import Part
from leaklab.models.inspection.opened import OpenedModel
from leaklab.models.store.request import Measure
from leaklab.models.training.workers import one_thread
from leaklab.sources import comes_from

_KINDS = ("counts", "weights", "values")
_PLAINLY_WRONG = 10.0
"""The misfit, under a guess of the members, at which a kind of equation is left out."""
_HOLDS = 6.0
"""
The misfit, under the true members, up to which the equations count as read rightly. A tree fits
the rows that it drew more closely than the others, which makes the errors larger than chance.
"""
_MOST_PAIRS, _TREES_ALWAYS = 5 * 10**7, 100
"""Of candidates and trees in one estimator. Each pair takes up to 60 bytes."""

Reader = Callable[[Candidates], TreeEquations]


@dataclass(frozen=True, eq=False)
class _Estimator:
    """A tree model within the file. `equations` is None if its leaves cannot be read."""

    name: str
    equations: TreeEquations | None


class LeafStatistics(FileAttack):
    """
    leaklab's own attack on trees: it solves their leaves' statistics for the membership m.

        a leaf's count = Σ mᵢ        its weight = Σ mᵢhᵢ        its value ∝ −Σ mᵢgᵢ / Σ mᵢhᵢ

    The sums run over the candidates that reach the leaf, and g and h are their gradients and
    Hessians before that tree. Anyone with the file can work those out, so each statistic is a
    linear equation in m. The attacker holds a list of candidates that includes every member, and
    knows only how many they are.
    """

    scores_people = True

    def score(self, view: AttackerView) -> Scores:
        pool = view.pool
        if pool.training_size == pool.candidate_count:
            return Scores(np.zeros(pool.candidate_count))  # All are members: nothing is unknown.
        estimators, share = self._estimators(view), pool.member_count / len(pool.people)
        notes = [] if self.has_leads(view) else ["it found no leaves that it can read."]
        return Scores(_scores(estimators, pool.people, share), notes=notes)

    def has_leads(self, view: AttackerView) -> bool:
        return any(one.equations for one in self._estimators(view))

    def on_a_shadow(self, view: AttackerView) -> tuple[Measure, Any]:
        return _score_shadow, None

    def gaps(self, view: AttackerView, is_member: np.ndarray) -> Gaps:
        unexamined, limits, share = [], [], float(is_member.mean())
        for one in self._estimators(view):
            equations = one.equations
            if equations is None or equations.has_unread_trees:
                limits.append(_UNREADABLE.format(one.name))
            elif any(equations.misfit(is_member, share, kind, True) > _HOLDS for kind in _KINDS):
                limits.append(_MISFIT.format(one.name))
            else:
                unexamined += [f"the leaves' {kind} in its {one.name}" for kind in equations.unread]
        return Gaps(list(dict.fromkeys(unexamined)), list(dict.fromkeys(limits)))

    def _estimators(self, view: AttackerView) -> list[_Estimator]:
        return view.remembered(self, lambda: _read(view.file, view.pool.training_size))


_UNREADABLE = (
    "leaklab cannot read the leaves of its {}, which may give members away. It reads "
    "scikit-learn's trees, XGBoost, LightGBM and CatBoost with their usual losses, and up to "
    f"{_MOST_PAIRS:,} pairs of trees and rows. Audit the model in one of those forms; "
    f"{SERVE_ANSWERS}"
)
_MISFIT = (
    "The leaves of its {} do not add up to the rows that are marked as members, so they could "
    "not be examined. Rows that were resampled, weighted or encoded by their label do this, as "
    "does a table that lacks some training rows. Mend the table, or name the weights with "
    f"dataset.weight; {SERVE_ANSWERS}"
)


def has_trees(model: OpenedModel) -> bool:
    """Whether the file holds any trees, readable or not."""
    return any(True for _ in _tree_models(model))


def _tree_models(model: OpenedModel) -> Iterator[tuple[Part, int, Reader | None]]:
    """Each tree model in the file, with its number of trees, and its reader if there is one."""
    taken: set[int] = set()
    for part in model.contents.parts:
        value, owner = part.value, part.owner and part.owner.value
        if id(value) in taken:
            continue
        if trees := scikit_learn.trees_of(value):
            taken.update(map(id, trees))
            is_boosted = isinstance(vars(value).get("estimators_"), np.ndarray)
            read = scikit_learn.read_gradient_boosting if is_boosted else scikit_learn.read_trees
            yield part, len(trees), partial(read, value)
        elif predictors := getattr(value, "__dict__", {}).get("_predictors"):
            read = partial(scikit_learn.read_histogram_boosting, value)
            yield part, sum(map(len, predictors)), read
        elif comes_from(value, "xgboost") and hasattr(value, "save_raw"):
            if '"gblinear"' not in value.save_config():
                yield part, value.num_boosted_rounds(), partial(read_xgboost, value, owner)
        elif comes_from(value, "lightgbm") and hasattr(value, "num_trees"):
            yield part, value.num_trees(), partial(read_lightgbm, value, owner)
        elif comes_from(value, "catboost") and hasattr(value, "is_fitted") and value.is_fitted():
            yield part, value.tree_count_, partial(read_catboost, value)
        elif part.name.startswith("TreeEnsemble"):
            yield part, 0, None


def _read(model: OpenedModel, training_size: float) -> list[_Estimator]:
    estimators, count = [], len(model.records)
    for part, trees, read in _tree_models(model):
        equations = None
        if read and (trees <= _TREES_ALWAYS or trees * count <= _MOST_PAIRS):
            inputs, labels = model.input_of(part), _labels_of(part, model)
            equations = _equations(read, Candidates(inputs, labels, model, training_size))
        estimators.append(_Estimator(_name_of(part), equations))
    return estimators


def _equations(read: Reader, candidates: Candidates) -> TreeEquations | None:
    """Without any kind of equation that is plainly misread, as those would drown the others."""
    try:
        with quietly():
            equations = read(candidates)
    except Exception:
        return None  # Libraries have more kinds of tree and of loss than have readers here.
    guess, share = np.full(len(candidates), candidates.share), candidates.share
    wrong = [
        kind
        for kind in _KINDS[1:]
        if equations.misfit(guess, share, kind, is_known=False) > _PLAINLY_WRONG
    ]
    sums = [one for one in equations.sums if one.kind not in wrong]
    if equations.sums and not sums:
        return equations
    return replace(equations, sums=sums, unread=[*equations.unread, *wrong])


def _labels_of(part: Part, model: OpenedModel) -> np.ndarray:
    """A `TransformedTargetRegressor` gives its regressor other numbers."""
    labels = model.labels
    for owner in reversed([one.value for one in part.and_owners()]):
        if hasattr(owner, "transformer_") and hasattr(owner, "regressor_"):
            labels = np.asarray(owner.transformer_.transform(labels[:, None])).ravel()
    return labels


def _name_of(part: Part) -> str:
    """A native booster goes by its library's name, as both call it `Booster`."""
    libraries = {"xgboost": "XGBoost model", "lightgbm": "LightGBM model"}
    return next((libraries[key] for key in libraries if comes_from(part.value, key)), part.name)


@one_thread()
def _scores(estimators: list[_Estimator], people: People, share: float) -> np.ndarray:
    """Each estimator may have had rows of its own, so each is solved alone."""
    scores = np.zeros(len(people))
    for equations in (one.equations for one in estimators):
        if equations and equations.sums:
            scores += solve(equations, people, share)
    return scores[people.of_row]


def _score_shadow(model: OpenedModel, training_size: int) -> np.ndarray:
    estimators, count = _read(model, training_size), len(model.records)
    if not any(one.equations for one in estimators):
        return np.full(count, np.nan)
    return _scores(estimators, People.of(model.records), training_size / count)
