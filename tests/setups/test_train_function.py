"""The user's own training function: what it is given, and what it must not do."""

import re
import subprocess
import sys
import textwrap

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import leaklab
from leaklab.errors import LeaklabError
from tests.helpers import FEATURES as PEOPLES_FEATURES
from tests.helpers import OWN, pipeline
from tests.setups import catalogue
from tests.setups.catalogue import FEATURES, IS_MEMBER, NUMBERS, SETTINGS, TABLE, TRAIN

ROWS = TABLE[NUMBERS], TABLE["tier"], IS_MEMBER


def forest():
    return RandomForestClassifier(10, random_state=0).fit(TRAIN[NUMBERS], TRAIN["tier"])


def fit_like_the_service(inputs, labels):
    return pipeline(LogisticRegression()).fit(inputs[PEOPLES_FEATURES], labels)


@pytest.mark.parametrize("gives_labels", [False, True])
def test_a_service_gets_shadows_of_its_own(leaklab, service, gives_labels):
    if gives_labels:
        service.reply = lambda rows: {"predictions": service.model.predict(rows).tolist()}
    function = f"target.train_function={__name__}.fit_like_the_service"
    result = leaklab(*OWN, *service.target, function, "adversary=lira").result
    assert result["shadows"]["own_recipe"]
    assert result["assessment"]["checks"]["resemblance"]["passed"]
    assert service.rows == 400


def test_it_gets_each_shadows_rows_with_their_types_index_weights_and_a_seed():
    table = TABLE.astype({"city": "category"}).set_index("id")
    calls = []

    def fit(inputs, labels, sample_weight, seed):
        calls.append((inputs, labels, sample_weight, seed))
        return lambda rows: np.full(len(rows), 0.4)

    data, constant = (
        table[[*FEATURES, "churn", "survey_weight"]],
        lambda rows: np.full(len(rows), 0.4),
    )
    leaklab.audit(
        constant,
        data,
        "churn",
        IS_MEMBER,
        weight="survey_weight",
        train_function=fit,
        settings=SETTINGS,
    )
    for inputs, labels, weights, _ in calls:
        pd.testing.assert_frame_equal(inputs, table.loc[inputs.index, FEATURES])
        pd.testing.assert_series_equal(labels, table.loc[inputs.index, "churn"])
        assert weights.tolist() == table.loc[inputs.index, "survey_weight"].tolist()
    assert [len(call[0]) for call in calls] == [300] * 8
    assert len({call[3] for call in calls}) == 8


def test_a_shadow_that_lacks_a_class_keeps_the_others_apart():
    labels = TABLE["tier"].mask(TABLE.index == 0, "lone")

    def fit(inputs, labels):
        return DecisionTreeClassifier(max_depth=2).fit(inputs, labels).predict_proba

    model = fit(TRAIN[NUMBERS], labels[IS_MEMBER])
    report = leaklab.audit(model, ROWS[0], labels, IS_MEMBER, train_function=fit, settings=SETTINGS)
    assert report.result["assessment"]["checks"]["resemblance"]["passed"]


def test_refitting_the_audited_model_is_refused_and_undone():
    model = forest()
    before = model.predict_proba(ROWS[0])
    with pytest.raises(LeaklabError, match="returns the very model that is audited"):
        leaklab.audit(model, *ROWS, train_function=lambda rows, labels: model.fit(rows, labels))
    with pytest.raises(LeaklabError, match="returns the very model that is audited"):
        leaklab.audit(
            model.predict_proba, *ROWS, train_function=lambda *rows: model.fit(*rows).predict_proba
        )
    np.testing.assert_array_equal(model.predict_proba(ROWS[0]), before)


def test_a_function_that_ignores_its_rows_gets_no_pass():
    def fit(inputs, labels):
        return catalogue.fit_scaled_logistic(TRAIN[NUMBERS], TRAIN["tier"])

    report = leaklab.audit(fit(None, None), *ROWS, train_function=fit, settings=SETTINGS)
    assert any("all give the same answers" in why for why in report.result["assessment"]["reasons"])


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (lambda inputs, labels: None, {}, "returns nothing"),
        (lambda inputs, labels: inputs["nothing"], {}, "training function fails: KeyError"),
        (lambda module, inputs, labels: module, {}, "only a torch module's takes more"),
        (lambda inputs: inputs, {}, "must take the inputs and the labels"),
        (catalogue.fit_forest, {"weight": TABLE["survey_weight"]}, "no sample_weight parameter"),
        (3, {}, "is no function"),
    ],
)
def test_a_wrong_function_gets_one_message(function, arguments, message):
    with pytest.raises(LeaklabError, match=message):
        leaklab.audit(forest(), *ROWS, train_function=function, **arguments)


def lost_settings():
    from xgboost import Booster

    model = catalogue.fit_xgboost(TRAIN[FEATURES], TRAIN["churn"]).get_booster()
    return Booster(model_file=model.save_raw()), catalogue.TYPED, TABLE["churn"]


def unseen_weights():
    model = DecisionTreeClassifier(max_depth=2)
    return model.fit(TRAIN[NUMBERS], TRAIN["tier"], TRAIN["survey_weight"]), *ROWS[:2]


def only_answers():
    return catalogue.fit_scaled_logistic(TRAIN[NUMBERS], TRAIN["tier"]).predict_proba, *ROWS[:2]


def resampled_by_hand():
    model = catalogue.fit_scaled_logistic(*(pd.concat([TRAIN[c]] * 2) for c in (NUMBERS, "tier")))
    return model, *ROWS[:2]


@pytest.mark.parametrize("case", [lost_settings, unseen_weights, only_answers, resampled_by_hand])
def test_a_recipe_that_cannot_be_recovered_is_asked_for_in_three_lines(case):
    report = leaklab.audit(*case(), IS_MEMBER, settings=SETTINGS)
    shown = re.search(r"\n( +def fit\(inputs, labels\):\n.*\n +return .*)\n", str(report))
    compile(textwrap.dedent(shown[1]), "the advice", "exec")
    assert report.verdict == "inconclusive"


def test_the_cache_follows_the_function_and_the_weights(leaklab, tmp_path):
    TABLE[[*NUMBERS, "tier", "survey_weight"]].assign(m=IS_MEMBER).to_csv("t.csv", index=False)
    joblib.dump(forest(), "m.joblib")
    code = "from sklearn.tree import DecisionTreeClassifier as Tree\n"
    code += (
        "def fit(x, y, sample_weight):\n    return Tree(max_depth={}).fit(x, y, sample_weight)\n"
    )

    def trained(module):
        roles = "dataset.label=tier", "dataset.member=m", "dataset.weight=survey_weight"
        words = *catalogue.from_file("m.joblib"), f"target.train_function={module}.fit", *roles
        run = leaklab("dataset=file", "dataset.path=t.csv", "adversary=loss", *words)
        sys.modules.pop(module)
        return run.result["models_trained"]

    (tmp_path / "shallow.py").write_text(code.format(2))
    assert [trained("shallow"), trained("shallow")] == [1, 0]
    (tmp_path / "shallow.py").write_text(code.format(12))
    assert trained("shallow") == 1
    pd.read_csv("t.csv").assign(survey_weight=2).to_csv("t.csv", index=False)
    assert trained("shallow") == 1


NOTEBOOK = """
import leaklab, numpy as np, polars as pl
from sklearn.linear_model import LogisticRegression

rng = np.random.default_rng(0)
frame = pl.DataFrame({"a": rng.normal(size=400), "group": rng.choice(["x", "y", "z"], 400)})
frame = frame.with_columns(y=pl.col("a") + rng.normal(size=400) > 0)

def fit(inputs, labels):
    means = inputs.with_columns(labels).group_by("group").agg(rate=pl.col("y").mean())
    prepared = lambda rows: rows.join(means, "group", maintain_order="left").select("a", "rate")
    model = LogisticRegression().fit(prepared(inputs), labels)
    return lambda rows: model.predict_proba(prepared(rows))

model = fit(frame[:200].drop("y"), frame[:200]["y"])
arguments = {"train_function": fit, "adversary": "lira", "settings": {"shadows.count": 8}}
report = leaklab.audit(model, frame[:200], "y", test=frame[200:], **arguments)
assert report.result["assessment"]["checks"]["resemblance"]["passed"]
"""


def test_a_function_in_no_file_trains_in_workers_even_with_a_library_that_cannot_fork(all_cores):
    done = subprocess.run(
        [sys.executable, "-c", NOTEBOOK], capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["catboost_file", "native_xgboost", "lightgbm_file"])
def test_boosters_train_in_forked_workers_and_leave_no_files(name, leaklab, all_cores, tmp_path):
    assert catalogue.SETUPS[name](leaklab).result["assessment"]["checks"]["resemblance"]["passed"]
    assert not (tmp_path / "catboost_info").exists()
