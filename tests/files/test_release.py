"""`policy.release`: what is judged by default, and what the verdict says of it. Synthetic data."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import leaklab
from leaklab.errors import LeaklabError
from leaklab.models.external.estimators.clones import _Clone
from tests.helpers import halves, measurements

X, Y = measurements(4000)
MEMBER = halves(4000)
ANSWERS = {"policy.release": "answers"}


def audit(model, **more):
    return leaklab.audit(model.fit(X[MEMBER], Y[MEMBER]), X, Y, MEMBER, **more)


@pytest.fixture
def opened_shadows(monkeypatch):
    opened, original = [], _Clone.opened
    monkeypatch.setattr(_Clone, "opened", lambda *a: opened.append(a) or original(*a))
    return opened


@pytest.mark.parametrize(
    ("model", "attack"),
    [
        (make_pipeline(KNNImputer(), LogisticRegression()), "stored_data"),
        (ExtraTreesClassifier(60, min_samples_leaf=25, random_state=0), "leaf_statistics"),
    ],
)
def test_a_file_fails_whose_answers_pass_and_each_verdict_names_the_other(
    model, attack, opened_shadows
):
    as_file, on_answers = audit(model), audit(model, settings=ANSWERS)
    assert (as_file.verdict, on_answers.verdict) == ("fail", "pass")
    file, answers = as_file.result["assessment"], on_answers.result["assessment"]
    assert (file["release"], file["strongest"], answers["release"]) == ("file", attack, "answers")
    assert (file["other_release"]["verdict"], answers["other_release"]["verdict"]) == (
        "pass",
        "fail",
    )
    assert "With policy.release=answers, it would pass." in repr(as_file)
    assert "includes every member" in as_file.html
    assert list(on_answers.result["attacks"]) == ["loss", "lira", "rmia", "meta"]
    assert as_file.scores["meta"].equals(on_answers.scores["meta"])
    assert opened_shadows == []


def test_a_linear_model_passes_either_way_and_its_weights_are_named_as_not_examined():
    report = audit(LogisticRegression())
    found = report.result["assessment"]
    assert (report.verdict, found["other_release"]["verdict"]) == ("pass", "pass")
    assert "Not examined in the file: a linear model's coefficients." in repr(report)


def test_a_pass_of_a_tree_rests_on_the_shadows_files_too_and_they_are_cached(opened_shadows):
    first, count = audit(DecisionTreeClassifier(max_depth=3)), len(opened_shadows)
    again = audit(DecisionTreeClassifier(max_depth=3))
    assert (first.verdict, count, len(opened_shadows)) == ("pass", 5, 5)
    shadows = [report.result["assessment"]["shadows"] for report in (first, again)]
    assert shadows[0]["leaf_statistics"] == shadows[1]["leaf_statistics"]


def test_a_function_and_an_output_defense_are_judged_by_their_answers():
    model = make_pipeline(KNNImputer(), LogisticRegression()).fit(X[MEMBER], Y[MEMBER])
    quick = {"adversary": "loss", "train_function": lambda x, y: clone(model).fit(x, y)}
    for given, settings in ((model.predict_proba, {}), (model, {"defense": "rounding"})):
        report = leaklab.audit(given, X, Y, MEMBER, settings=settings, **quick)
        assert report.result["assessment"]["release"] == "answers"
        with pytest.raises(LeaklabError, match=r"only its answers|does not protect"):
            leaklab.audit(given, X, Y, MEMBER, settings=settings | {"policy.release": "file"})
    with pytest.raises(LeaklabError, match="this audit is of its answers"):
        leaklab.audit(model, X, Y, MEMBER, adversary="stored_data", settings=ANSWERS)


def test_the_pipelines_own_forest_is_attacked_as_a_file_on_request(leaklab):
    forest = ("target=forest", "target.trees=30", "target.min_samples_leaf=3", "shadows.count=4")
    assert leaklab(*forest).result["assessment"]["release"] == "answers"
    result = leaklab(*forest, "policy.release=file").result
    assert result["assessment"]["release"] == "file"
    assert result["attacks"]["leaf_statistics"]["auc_low"] > 0.8
    assert result["assessment"]["shadows"]["leaf_statistics"]["tpr_low"] > 0.05


def test_trees_in_an_onnx_file_get_no_pass_as_a_file(leaklab):
    from skl2onnx import to_onnx

    rows = X.to_numpy(np.float32)
    model = DecisionTreeClassifier(max_depth=2).fit(rows[MEMBER], Y[MEMBER])
    with open("m.onnx", "wb") as file:
        file.write(to_onnx(model, rows[:1]).SerializeToString())
    X.assign(y=Y, member=MEMBER * 1).to_csv("t.csv", index=False)
    run = leaklab(
        *("dataset=file", "dataset.path=t.csv", "dataset.label=y", "dataset.member=member"),
        *("target=file", "target.path=m.onnx", "adversary=leaf_statistics"),
    )
    assert "cannot read the leaves of its TreeEnsembleClassifier" in run.out
