"""Models whose files hold their training rows or rare values, and some that do not. Synthetic."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.impute import KNNImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

import leaklab
from leaklab.attacks.membership.files.stored_data.rows import find_rows
from leaklab.data.records import Records
from leaklab.models.inspection.opened import OpenedModel
from tests.helpers import halves, measurements

ROWS = 600
X, Y = measurements(ROWS)
MEMBER = halves(ROWS)
NAMED = X.assign(name=[f"Zoë Name{7919 * row % 100_003}" for row in range(ROWS)])
ALONE = {"adversary": "stored_data", "settings": {"policy.basis": "model"}}


def audit(model, x=X, **more):
    return leaklab.audit(model, x, Y, MEMBER, **ALONE | more)


def fit(model, x=X):
    return model.fit(x[MEMBER], Y[MEMBER])


def held(report):
    """By attribute, how many members and non-members it matches."""
    stored = report.result["assessment"]["stored"]
    return {one["attribute"]: (one["members"], one["non_members"]) for one in stored}


def reasons(report):
    return " ".join(report.result["assessment"]["reasons"])


def then_logistic(*steps):
    return make_pipeline(*steps, LogisticRegression())


class Remembers(ClassifierMixin, BaseEstimator):
    """A user's own class. `keep` makes something of the training rows."""

    def __init__(self, keep=None):
        self.keep = keep

    def fit(self, rows, labels):
        self.inner_ = LogisticRegression().fit(rows, labels)
        self.classes_, self.notes_ = self.inner_.classes_, {"debug": [self.keep(rows, labels)]}
        return self

    def predict_proba(self, rows):
        return self.inner_.predict_proba(rows)

    def predict(self, rows):
        return self.inner_.predict(rows)


@pytest.mark.parametrize(
    ("model", "attribute"),
    [
        (make_pipeline(StandardScaler(), KNeighborsClassifier(100)), "KNeighborsClassifier._fit_X"),
        (then_logistic("passthrough", PCA(4), KNNImputer()), "KNNImputer._fit_X"),
        (GaussianProcessClassifier(), "_BinaryGaussianProcessClassifierLaplace.X_train_"),
        (LabelSpreading(gamma=0.1), "LabelSpreading.X_"),
        (
            VotingClassifier([("a", GaussianNB()), ("b", KNeighborsClassifier())], voting="soft"),
            "KNeighborsClassifier._fit_X",
        ),
        (CalibratedClassifierCV(KNeighborsClassifier(), cv=2), "KNeighborsClassifier._fit_X"),
        (
            then_logistic(make_column_transformer((KNNImputer(), ["x1", "x0", "x4"]), n_jobs=2)),
            "KNNImputer._fit_X",
        ),
        (Remembers(lambda rows, y: rows.assign(y=y, more=1)), "Remembers.notes_"),
        (Remembers(lambda rows, y: rows.to_numpy(np.float32).T), "Remembers.notes_"),
        (Remembers(lambda rows, y: np.c_[rows, y].tolist()), "Remembers.notes_"),
        (Remembers(lambda rows, y: sparse.csr_array(rows.to_numpy())), "Remembers.notes_"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_all_the_rows_are_found_and_their_attribute_is_named(model, attribute):
    report = audit(fit(model))
    assert (report.verdict, held(report)[attribute]) == ("fail", (ROWS // 2, 0))
    assert f"{attribute} holds the whole rows of 300 members." in reasons(report)


def test_the_rows_found_in_a_kernel_model_are_the_ones_that_it_keeps():
    svc, landmarks = fit(SVC(kernel="linear")), fit(then_logistic(Nystroem(n_components=45)))
    for model, kept in ((svc, svc.support_), (landmarks, landmarks[0].component_indices_)):
        scores = audit(model).scores["stored_data"]
        assert set(np.flatnonzero(scores == scores.max())) == set(np.flatnonzero(MEMBER)[kept])


def test_two_whole_rows_fail_a_file_although_their_share_is_under_the_limit():
    report = audit(fit(Remembers(lambda rows, y: rows[:2])))
    assert (report.verdict, held(report)) == ("fail", {"Remembers.notes_": (2, 0)})


def test_rows_that_are_there_for_both_sides_are_no_evidence():
    report = audit(fit(Remembers(lambda rows, y: X[:200])))
    assert (report.verdict, held(report)) == ("inconclusive", {})


def test_a_row_that_many_share_is_no_evidence_even_if_the_members_have_it_more_often():
    table = X.assign(a=MEMBER * 1, b=0)
    encoder = make_column_transformer((OneHotEncoder(categories=[[0, 1], [0, 1]]), ["a", "b"]))
    assert held(audit(fit(then_logistic(encoder), table), table)) == {}


def with_names(encoder):
    return then_logistic(make_column_transformer((encoder, ["name"]), remainder="passthrough"))


def test_an_encoder_lists_the_names_even_with_a_least_frequency():
    encoder = OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=10)
    report = audit(fit(with_names(encoder), NAMED), NAMED)
    assert (report.verdict, held(report)["OneHotEncoder.categories_"]) == ("fail", (300, 0))
    assert "Zo" not in report.html + str(report.result)


@pytest.mark.parametrize("least", [1, 2])
def test_a_vocabulary_gives_away_the_texts_with_its_rarest_words(least):
    rng = np.random.default_rng(0)
    texts = pd.Series([" ".join(f"w{n}" for n in rng.integers(5000, size=9)) for _ in range(ROWS)])
    report = audit(fit(then_logistic(TfidfVectorizer(min_df=least)), texts), texts)
    members, others = held(report)["TfidfVectorizer.vocabulary_"]
    assert (report.verdict, members > 150, others) == ("fail", True, 0)


def test_quantiles_that_are_the_training_values_are_found():
    report = audit(fit(then_logistic(QuantileTransformer(n_quantiles=300))))
    assert held(report)["QuantileTransformer.quantiles_"] == (300, 0)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_the_names_in_a_boosters_categories_rule_out_a_pass(library):
    """The members' own frame has only their names as categories."""
    module, quiet = pytest.importorskip(library), {"verbose": 0, "allow_writing_files": False}
    make = {
        "lightgbm": lambda: module.LGBMClassifier(n_estimators=2, verbose=-1),
        "xgboost": lambda: module.XGBClassifier(n_estimators=2, enable_categorical=True),
        "catboost": lambda: module.CatBoostClassifier(2, cat_features=["name"], **quiet),
    }[library]
    names = NAMED["name"].str.replace("ë", "e") if library == "lightgbm" else NAMED["name"]
    table = NAMED.assign(name=names)
    model = make().fit(table[MEMBER].astype({"name": "category"}), Y[MEMBER])
    if library == "xgboost":
        model.fit(table.astype({"name": "category"})[MEMBER], Y[MEMBER])  # It rejects new ones.
    report = audit(model, table.astype({"name": "category"}))
    if library == "lightgbm":
        assert held(report)["Booster.pandas_categorical"] == (300, 0)
    else:
        assert "100% of the rows have a category of their own" in reasons(report)


@pytest.mark.parametrize("ensemble", [RandomForestClassifier, BaggingClassifier])
def test_out_of_bag_predictions_are_matched_to_their_rows(ensemble):
    inner = {"max_depth": 3} if ensemble is RandomForestClassifier else {"estimator": GaussianNB()}
    report = audit(fit(ensemble(n_estimators=40, oob_score=True, random_state=0, **inner)))
    members, others = held(report)[f"{ensemble.__name__}.oob_decision_function_"]
    assert (report.verdict, members > 150, others <= 3) == ("fail", True, True)


def test_an_unexplained_entry_per_training_row_rules_out_a_pass():
    report = audit(fit(Remembers(lambda rows, y: np.sin(rows.to_numpy().sum(axis=1)))))
    assert "Remembers.notes_ has one entry for each training row" in reasons(report)
    balanced = RandomForestClassifier(3, max_depth=2, class_weight="balanced")
    assert "one entry" not in reasons(audit(fit(balanced)))


def test_statsmodels_keeps_its_rows_until_they_are_removed():
    table = sm.add_constant(X)
    result = sm.Logit(Y[MEMBER], table[MEMBER]).fit(disp=0)
    assert audit(result, table).verdict == "fail"
    result.remove_data()
    assert held(audit(result, table)) == {}


class WithMemory(torch.nn.Linear):
    def __init__(self):
        super().__init__(6, 2)
        self.register_buffer("memory", torch.zeros(20, 6))


def test_a_torch_buffer_and_the_rest_of_a_checkpoint(leaklab):
    network, rows = WithMemory(), torch.tensor(X[MEMBER].to_numpy(), dtype=torch.float32)
    network.weight.data = torch.tensor([[-1.0] + [0] * 5, [1.0] + [0] * 5])
    network.memory[:] = rows[:20]
    torch.save({"state_dict": network.state_dict(), "last_batch": rows[50:58].clone()}, "m.pt")
    X.assign(y=Y, member=MEMBER * 1).to_csv("t.csv", index=False)
    run = leaklab(
        *("dataset=file", "dataset.path=t.csv", "dataset.label=y", "dataset.member=member"),
        *("target=file", "target.path=m.pt", f"target.module={__name__}.WithMemory"),
        "adversary=stored_data",
    )
    assert held(run) == {"WithMemory.memory": (20, 0), "file.last_batch": (8, 0)}
    assert run.result["assessment"]["unexamined"] == ["a network's weights"]


@pytest.mark.parametrize("last", [KNeighborsClassifier(), SVC(), LogisticRegression()], ids=str)
def test_an_onnx_file_after_a_scaler(leaklab, last):
    from skl2onnx import to_onnx

    rows = X.to_numpy(np.float32)
    model = fit(make_pipeline(StandardScaler(), last), rows)
    with open("m.onnx", "wb") as file:
        file.write(to_onnx(model, rows[:1]).SerializeToString())
    X.assign(y=Y, member=MEMBER * 1).to_csv("t.csv", index=False)
    run = leaklab(
        *("dataset=file", "dataset.path=t.csv", "dataset.label=y", "dataset.member=member"),
        *("target=file", "target.path=m.onnx", "adversary=stored_data"),
        *(["target.classes=[1,0]"] if isinstance(last, SVC) else []),  # Its export swaps them.
    )
    kept = getattr(last, "n_samples_fit_", len(getattr(last, "support_", ())))
    assert list(held(run).values()) == ([(kept, 0)] if kept else [])


def test_the_input_example_of_an_mlflow_model_is_part_of_its_file(leaklab):
    import mlflow.sklearn

    mlflow.sklearn.save_model(
        fit(LogisticRegression()), "model", input_example=X[MEMBER][:5], pip_requirements=[]
    )
    X.assign(y=Y, member=MEMBER * 1).to_csv("t.csv", index=False)
    run = leaklab(
        *("dataset=file", "dataset.path=t.csv", "dataset.label=y", "dataset.member=member"),
        *("target=file", "target.path=model", "target.trusted=true", "adversary=stored_data"),
    )
    assert (run.result["verdict"], held(run)) == ("fail", {"file.input_example": (5, 0)})


@pytest.mark.parametrize(
    "model",
    [
        then_logistic(StandardScaler(), PCA(3)),
        GaussianNB(),
        MLPClassifier((ROWS // 2,), max_iter=3),
        RandomForestClassifier(5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_nothing_is_found_in_a_model_that_keeps_no_rows_and_it_is_left_as_it_was(model):
    before = joblib.hash(pickle.loads(pickle.dumps(fit(model))))
    report = audit(model)
    assert (held(report), "one entry" in reasons(report)) == ({}, False)
    assert report.result["attacks"]["stored_data"]["auc"] == 0.5
    assert joblib.hash(pickle.loads(pickle.dumps(model))) == before


def test_a_model_of_other_rows_gives_chance():
    model = KNeighborsClassifier().fit(*measurements(300, seed=1))
    assert audit(model).result["attacks"]["stored_data"]["auc"] == 0.5


@given(st.integers(2, 12), st.integers(-8, 8), st.integers(0, 10**6), st.booleans())
def test_just_the_stored_rows_match_at_any_scale_and_precision(width, exponent, seed, is_single):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(60, width)) * 10.0 ** (exponent * rng.random(width))
    table[rng.random(60) < 0.1, 0] = np.nan
    is_kept = rng.permutation(60) < 20
    stored = table[is_kept].astype(np.float32 if is_single else np.float64)
    records = Records(np.arange(60), table, np.zeros(60, int), ("a",))
    (finding,) = find_rows(OpenedModel({"kept": stored}, records, ask=list))
    assert (finding.matched == is_kept).all()
