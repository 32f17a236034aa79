"""
More of the suite: models as files, people with several rows, and models without a fit hold-out.

Each function gives names, what an attack outside leaklab makes of the model, and the arguments of
its audit.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsqr
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.impute import KNNImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import roc_curve
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from tests.trust.model_suite import (
    Case,
    independent_attack,
    kind_of,
    lightgbm,
    logistic,
    table,
    xgboost,
)

RECIPES = [
    RandomForestClassifier(20),
    ExtraTreesClassifier(20),
    xgboost(n_estimators=60, max_depth=8),
    logistic(0.01),
    BernoulliNB(),
    DecisionTreeClassifier(max_depth=2),
]


def arguments(model, x, y, member, **more):
    return {"model": model, "data": x, "label": y, "member": member} | more


def least_squares(forest, inputs, y, member):
    """The TPR at 1% FPR from solving the class counts in the leaves of a forest for two classes."""
    blocks, totals = [], []
    for tree in getattr(forest, "estimators_", [forest]):
        nodes = tree.tree_
        drawn = nodes.weighted_n_node_samples[0] / member.sum()
        places = 2 * tree.apply(inputs) + y, np.arange(len(y))
        blocks.append(sparse.csr_array((np.ones(len(y)), places), (2 * nodes.node_count, len(y))))
        totals.append((nodes.value[:, 0] * nodes.weighted_n_node_samples[:, None]).ravel() / drawn)
    matrix, sums = sparse.vstack(blocks, "csr"), np.concatenate(totals)
    sizes = matrix.sum(axis=1)
    used = sizes > 0
    scale = sparse.diags_array(sizes[used] ** -0.5)
    damping = np.sqrt(2 / drawn) if getattr(forest, "bootstrap", False) else 0
    scores = lsqr(scale @ matrix[used], scale @ (sums - sizes / 2)[used], damping, iter_lim=200)[0]
    return np.interp(0.01, *roc_curve(member, scores)[:2])


def files(folder, seed):
    keep_rows = [
        KNeighborsClassifier(200),
        SVC(kernel="linear", C=0.01),
        make_pipeline(KNNImputer(), logistic()),
        make_pipeline(Nystroem(n_components=100), logistic()),
    ]
    forests = [
        ExtraTreesClassifier(50, min_samples_leaf=30),
        RandomForestClassifier(min_samples_leaf=10),
        RandomForestClassifier(30, max_depth=4, max_samples=0.2),
        DecisionTreeClassifier(max_depth=4),
    ]
    for classifier in [*keep_rows, *forests, logistic(), BernoulliNB()]:
        model, x, y, member = Case("bank", 6000, classifier).draw(folder, seed)
        model.fit(x[member], y[member])
        kind = "leaky" if classifier in keep_rows else "harmless"
        if classifier in forests:
            kind = kind_of(least_squares(model[-1], model[0].transform(x), y, member))
        yield repr(classifier), kind, arguments(model, x, y, member)


def people(folder, seed):
    """Adult's people with ten made-up visits each, in which their age and their hours change."""
    rng, person = np.random.default_rng(seed), np.repeat(np.arange(2200), 10)
    for classifier in [*RECIPES[2:], lightgbm(n_estimators=60), RandomForestClassifier(10)]:
        model, x, y, member = Case("adult", 2200, classifier).draw(folder, seed)
        x, y, member = x.iloc[person].reset_index(drop=True), y[person], member[person]
        x["age"] += np.tile(np.arange(10), 2200) // 3
        x["hours"] += rng.integers(-5, 6, len(x))
        model.fit(x[member], y[member])
        kind = kind_of(independent_attack(model, x, y, member, 8, person)[0])
        yield f"{classifier!r:.40}", kind, arguments(model, x, y, member, person=person)
        if kind == "leaky":
            rows = rng.random(len(y)) < 0.5
            by_row = clone(model).fit(x[rows], y[rows])
            yield "the same, split by row", kind, arguments(by_row, x, y, rows, person=person)


def kind_at(classifier, rows, size, seed):
    """The recipe's leak at this training size, on a random split of these rows."""
    model, order = encoded(classifier, seed), np.random.default_rng(seed).permutation(len(rows))
    x, y = rows.drop(columns="y"), rows["y"].to_numpy()
    found = []
    for start in range(0, min(len(rows), 4000) - 2 * size + 1, 2 * size) or [0]:
        chosen, member = order[start : start + 2 * size], np.arange(2 * size) < size
        part, labels = x.iloc[chosen], y[chosen]
        model.fit(part[member], labels[member])
        found.append(independent_attack(model, part, labels, member, 8)[0])
    return kind_of(np.mean(found))


def encoded(classifier, seed):
    return Case("bank", 0, classifier).pipeline(seed)


def refitted(folder, seed):
    rows = table(folder, "adult").sample(6000, random_state=seed)
    x, y = rows.drop(columns="y")[:3000], rows["y"].to_numpy()[:3000]
    for classifier in RECIPES:
        model, kind = encoded(classifier, seed).fit(x, y), kind_at(classifier, rows, 3000, seed)
        yield f"{classifier!r:.40}", kind, arguments(model, x, y, None)


def split_by_time(folder, seed):
    """Bank's rows are in the order of their dates."""
    everything = table(folder, "bank")
    early = everything[:36_000].sample(6000, random_state=seed)
    rows = pd.concat([early[:3000], everything[36_000:].sample(1500, random_state=seed)])
    x, y, member = rows.drop(columns="y"), rows["y"].to_numpy(), np.arange(4500) < 3000
    for classifier in RECIPES:
        model = encoded(classifier, seed).fit(x[member], y[member])
        given = arguments(model, x, y, member, settings={"policy.basis": "recipe"})
        yield f"{classifier!r:.40}", kind_at(classifier, early, 3000, seed), given


def small_study(folder, seed):
    for classifier in RECIPES:
        model, x, y, member = Case("bank", 400, classifier, 0.8).draw(folder, seed)
        kind = kind_at(classifier, table(folder, "bank"), 320, seed)
        yield f"{classifier!r:.40}", kind, arguments(model.fit(x[member], y[member]), x, y, member)


FURTHER = {kind.__name__: kind for kind in (files, people, refitted, split_by_time, small_study)}
