"""The equations in trees' leaves, and how many members they give away."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import leaklab
from leaklab.attacks.membership.files.leaf_statistics import attack
from leaklab.attacks.membership.files.leaf_statistics.equations import (
    LeafSums,
    TreeEquations,
    solve,
)
from leaklab.data.people import People
from tests.helpers import halves, measurements, pipeline

xgboost, catboost = pytest.importorskip("xgboost"), pytest.importorskip("catboost")

from tests.trust.model_suite import table  # noqa: E402

ROWS = 600
X, TWO = measurements(ROWS, share=0.3)
MEMBER, RNG = halves(ROWS), np.random.default_rng(0)
NUMBER = (50_000 + 1000 * (X["x0"] + RNG.normal(size=ROWS))).to_numpy()
THREE = np.digitize(NUMBER, [49_500, 50_500])
WORDS = np.array(["mid", "low", "high"])[THREE]
COUNTS = RNG.poisson(np.exp(X["x0"] / 2 + 2)) + 0.0
WEIGHTS = RNG.uniform(0.5, 2, ROWS)
MIXED = X.assign(city=pd.Categorical(RNG.choice(list("abcdefgh"), ROWS)))
ALONE = {"adversary": "leaf_statistics", "settings": {"policy.basis": "model"}}


def xgb(kind="Classifier", **settings):
    return getattr(xgboost, f"XGB{kind}")(n_estimators=8, max_depth=3, n_jobs=1, **settings)


def lgb(kind=LGBMClassifier, **settings):
    return kind(n_estimators=8, num_leaves=6, verbose=-1, n_jobs=1, **settings)


def cat(kind="Classifier", **settings):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return getattr(catboost, f"CatBoost{kind}")(iterations=8, **quiet, **settings)


def trees(name, **settings):
    rounds = "max_iter" if name.startswith("Hist") else "n_estimators"
    return getattr(ensemble, name)(**{rounds: 8, "random_state": 0} | settings)


@pytest.fixture
def read(monkeypatch):
    """Audits a model, and gives the report and each estimator's equations with their truth."""
    found, original = [], attack._read

    def spy(opened, size):
        found.append((MEMBER[opened.records.ids], original(opened, size)))
        return found[-1][1]

    monkeypatch.setattr(attack, "_read", spy)

    def run(model, labels, x=X, **more):
        report = leaklab.audit(model, x, labels, MEMBER, **ALONE, **more)
        truth, estimators = found[0]
        return report, [(one.equations, truth) for one in estimators]

    return run


def largest_error(equations, truth):
    """Under the true members, by kind, as a share of a typical row's term."""
    errors = {}
    for one in equations.sums:
        sums = np.bincount(one.leaf, truth * one.terms, len(one.totals))
        error = np.nanmax(np.abs(sums - one.totals), initial=0) / np.abs(one.terms).mean()
        errors[one.kind] = max(errors.get(one.kind, 0), error)
    return errors


def reasons(report):
    return " ".join(report.result["assessment"]["reasons"])


EXACT = {
    "tree": (DecisionTreeClassifier(min_samples_leaf=9), WORDS, "counts"),
    "tree, class weights": (
        DecisionTreeClassifier(max_depth=4, class_weight="balanced"),
        THREE,
        "counts",
    ),
    "regression tree": (DecisionTreeRegressor(max_depth=4), NUMBER, "counts values"),
    "extra trees": (trees("ExtraTreesClassifier", min_samples_leaf=5), TWO, "counts"),
    "extra trees, numbers": (trees("ExtraTreesRegressor", max_depth=5), NUMBER, "counts values"),
    "forest, no bootstrap": (trees("RandomForestClassifier", bootstrap=False), TWO, "counts"),
    "AdaBoost": (trees("AdaBoostClassifier"), TWO, "counts"),
    "boosting": (trees("GradientBoostingClassifier"), TWO, "counts values"),
    "boosting, 3 classes": (trees("GradientBoostingClassifier"), WORDS, "counts values"),
    "boosting, numbers": (trees("GradientBoostingRegressor"), NUMBER, "counts values"),
    "boosting, Huber": (trees("GradientBoostingRegressor", loss="huber"), NUMBER, "counts"),
    "histograms": (
        trees("HistGradientBoostingClassifier", l2_regularization=2),
        TWO,
        "counts values",
    ),
    "histograms, 3 classes": (trees("HistGradientBoostingClassifier"), WORDS, "counts values"),
    "histograms, numbers": (trees("HistGradientBoostingRegressor"), NUMBER, "counts values"),
    "XGBoost": (xgb(scale_pos_weight=3, reg_alpha=0.3), TWO, "weights values"),
    "XGBoost, 3 classes": (xgb(), THREE, "weights values"),
    "XGBoost, numbers": (xgb("Regressor"), NUMBER, "weights values"),
    "XGBoost, Poisson": (xgb("Regressor", objective="count:poisson"), COUNTS, "weights values"),
    "LightGBM": (lgb(class_weight={0: 1, 1: 3}, reg_lambda=2), TWO, "counts weights values"),
    "LightGBM, 3 classes": (lgb(), WORDS, "counts weights values"),
    "LightGBM, numbers": (lgb(LGBMRegressor, reg_alpha=50), NUMBER, "counts values"),
    "CatBoost": (cat(auto_class_weights="Balanced"), TWO, "weights"),
    "CatBoost, 3 classes": (cat(), WORDS, "weights"),
    "CatBoost, by leaf": (cat("Regressor", grow_policy="Lossguide"), NUMBER, "weights"),
    "logarithm of the label": (
        TransformedTargetRegressor(
            trees("GradientBoostingRegressor"), func=np.log, inverse_func=np.exp
        ),
        NUMBER,
        "counts values",
    ),
    "selector": (
        make_pipeline(
            StandardScaler(), SelectFromModel(trees("ExtraTreesClassifier")), LogisticRegression()
        ),
        TWO,
        "counts",
    ),
}


@pytest.mark.parametrize("name", EXACT)
def test_the_equations_hold_for_the_true_members(read, name):
    model, labels, kinds = EXACT[name]
    report, (equations,) = read(model.fit(X[MEMBER], labels[MEMBER]), labels)
    errors = largest_error(*equations)
    assert set(errors) == set(kinds.split())
    assert max(errors.values()) < 1e-3
    assert "leaves" not in reasons(report)


@pytest.mark.parametrize(
    "model",
    [
        pipeline(trees("ExtraTreesClassifier")),
        pipeline(xgb()),
        xgb(enable_categorical=True),
        lgb(min_data_per_group=5),
        trees("HistGradientBoostingClassifier"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_they_hold_with_categories_and_inside_pipelines(read, model):
    _, (equations,) = read(model.fit(MIXED[MEMBER], TWO[MEMBER]), TWO, MIXED)
    assert max(largest_error(*equations).values()) < 1e-3


@pytest.mark.parametrize("model", [trees("ExtraTreesClassifier"), xgb(), lgb(), cat()], ids=type)
def test_they_hold_with_sample_weights(read, model):
    model.fit(X[MEMBER], TWO[MEMBER], sample_weight=WEIGHTS[MEMBER])
    _, (equations,) = read(model, TWO, weight=WEIGHTS)
    assert max(largest_error(*equations).values()) < 1e-3


def test_the_rate_and_penalties_are_recovered_from_an_xgboost_file(read):
    model = xgb(learning_rate=0.17, reg_lambda=4, reg_alpha=0.4).fit(X[MEMBER], TWO[MEMBER])
    model.save_model("m.json")
    _, (equations,) = read(xgboost.Booster(model_file="m.json"), TWO)
    errors = largest_error(*equations)
    assert (set(errors), max(errors.values()) < 1e-2) == ({"weights", "values"}, True)


@pytest.mark.parametrize(
    "model",
    [
        trees("RandomForestClassifier", min_samples_leaf=3, n_estimators=40),
        trees(
            "RandomForestClassifier", min_samples_leaf=3, n_estimators=40, class_weight="balanced"
        ),
        trees("BaggingClassifier", max_features=0.7, n_estimators=40),
        trees("GradientBoostingClassifier", subsample=0.8, n_estimators=100, max_depth=4),
        trees(
            "HistGradientBoostingClassifier", early_stopping=True, max_iter=60, n_iter_no_change=60
        ),
        lgb(subsample=0.8, subsample_freq=1, min_child_samples=5).set_params(n_estimators=100),
        xgb(subsample=0.8).set_params(n_estimators=100),
        CalibratedClassifierCV(trees("ExtraTreesClassifier", min_samples_leaf=3), cv=3),
    ],
    ids=lambda model: type(model).__name__,
)
def test_trees_that_saw_only_some_rows_still_give_members_away(read, model):
    report, _ = read(model.fit(X[MEMBER], TWO[MEMBER]), TWO)
    assert report.result["attacks"]["leaf_statistics"]["auc_low"] > 0.7
    assert report.verdict == "fail" or "leaves" not in reasons(report)


def test_a_model_of_other_rows_gives_chance(read):
    model = trees("ExtraTreesClassifier", n_estimators=50).fit(*measurements(300, 0.3, seed=1))
    report, _ = read(model, TWO)
    assert report.result["attacks"]["leaf_statistics"]["auc"] == pytest.approx(0.5, abs=0.08)
    assert "do not add up to the rows that are marked" in reasons(report)


@pytest.mark.parametrize(
    "model", [xgb(booster="dart"), lgb(data_sample_strategy="goss", learning_rate=0.5)], ids=type
)
def test_trees_that_cannot_be_read_get_no_pass(read, model):
    report, _ = read(model.fit(X[MEMBER], TWO[MEMBER]), TWO)
    assert "cannot read the leaves" in reasons(report)


@given(st.integers(0, 10**6), st.floats(0.2, 0.8))
def test_as_many_exact_equations_as_people_give_every_member(seed, share):
    rng = np.random.default_rng(seed)
    people = People(np.repeat(np.arange(40), 3), are_declared=True)
    is_member = rng.permutation(40) < round(share * 40)
    leaves = [rng.integers(8, size=120) for _ in range(10)]
    counts = [np.bincount(leaf, is_member[people.of_row], 8) for leaf in leaves]
    sums = [LeafSums.of_counts(*pair) for pair in zip(leaves, counts, strict=True)]
    scores = solve(TreeEquations(sums), people, is_member.mean())
    assert scores[is_member].min() > scores[~is_member].max()


BANK = [
    (xgboost.XGBClassifier(), 0.35),
    (xgboost.XGBClassifier(max_depth=3, learning_rate=0.1), 0.11),
    (xgboost.XGBClassifier(max_depth=3, learning_rate=0.1, subsample=0.8), 0.055),
    (xgboost.XGBClassifier(max_depth=3, learning_rate=0.1, subsample=0.5), 0.039),
    (LGBMClassifier(learning_rate=0.02, min_child_samples=50, verbose=-1), 0.31),
    (ensemble.RandomForestClassifier(min_samples_leaf=5), 0.30),
    (ensemble.RandomForestClassifier(min_samples_leaf=20), 0.15),
    (ensemble.RandomForestClassifier(min_samples_leaf=20, max_samples=0.5), 0.07),
    (ensemble.ExtraTreesClassifier(min_samples_leaf=20), 0.84),
]


@pytest.mark.parametrize(
    ("model", "least_squares"),
    [*(pytest.param(*case, marks=pytest.mark.soak) for case in BANK[:-1]), BANK[-1]],
)
def test_on_bank_it_finds_what_least_squares_does_or_more(real_data, model, least_squares):
    """The figures are of damped least squares, at one seed. These are means of three."""
    found = []
    for seed in range(3):
        rows = table(real_data, "bank").sample(10_000, random_state=100 + seed)
        x, y = pd.get_dummies(rows.drop(columns="y")).to_numpy(float), rows["y"].to_numpy()
        member = halves(10_000, seed=seed)
        model.set_params(random_state=seed).fit(x[member], y[member])
        only = {"adversary": "leaf_statistics", "settings": {"policy": "none"}}
        attacks = leaklab.audit(model, x, y, member, **only).result["attacks"]
        found.append(attacks["leaf_statistics"]["tpr_at_fpr_0.01"])
    print(type(model).__name__, least_squares, np.round(found, 3), np.mean(found).round(3))
    assert np.mean(found) > 0.85 * least_squares


def test_catboost_with_categories_is_read_as_far_as_anyone_can(read):
    table = X.assign(city=np.where(X["x0"] + RNG.normal(size=ROWS) > 0, "abc", "def"))
    table["city"] = [RNG.choice(list(letters)) for letters in table["city"]]
    model = cat(cat_features=["city"]).set_params(iterations=60).fit(table[MEMBER], TWO[MEMBER])
    report, ((equations, _),) = read(model, TWO, table)
    assert {one.noise for one in equations.sums} == {0, 1}
    assert report.result["attacks"]["leaf_statistics"]["auc_low"] > 0.9
