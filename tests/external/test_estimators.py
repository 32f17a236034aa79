from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import leaklab as package
from leaklab.errors import InputError
from tests.helpers import FEATURES, OWN, fitted, free_port, listening, pipeline, wait_until

JOBLIB = ("target=file", "target.path=model.joblib", "target.trusted=true")
LOSS = ("adversary=loss", "policy=none")
BOTH = ["loss", "lira"]
NUMBERS = ["age", "monthly pay"]


def expected(model, table, features=FEATURES, labels="income"):
    own = pd.Index(model.classes_).get_indexer(table[labels])
    return np.log(model.predict_proba(table[features])[np.arange(len(table)), own])


def test_one_model_gives_the_same_scores_in_every_form(leaklab, table, model, service):
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType

    skops.io.dump(model, "model.skops")
    types = [
        (n, (StringTensorType if n == "city" else FloatTensorType)([None, 1])) for n in FEATURES
    ]
    for name, options in (("maps", None), ("tensor", {LogisticRegression: {"zipmap": False}})):
        onnx = to_onnx(model, initial_types=types, options=options)
        Path(f"{name}.onnx").write_bytes(onnx.SerializeToString())
    said = pd.DataFrame(model.predict_proba(table[FEATURES]), table["person"], model.classes_)
    said[::-1][["low", "high"]].to_csv("all.csv")
    said[["high"]].rename(int).rename(columns=str.upper).to_csv("one.csv", sep=";", decimal=",")
    files = [
        ("target=file", f"target.path={n}") for n in ("model.skops", "maps.onnx", "tensor.onnx")
    ]
    joined = [("target=predictions", f"target.path={name}") for name in ("all.csv", "one.csv")]
    for target in (JOBLIB, *files, *joined, service.target):
        scores = leaklab(*OWN, *target, *LOSS).scores
        np.testing.assert_allclose(
            scores["loss"], expected(model, table), atol=1e-5, err_msg=target
        )


def test_a_table_as_people_save_it_reaches_the_model_as_a_clean_one(leaklab, table):
    table.loc[::9, "age"], table.loc[::7, "city"] = np.nan, np.nan
    joblib.dump(model := fitted(pipeline(LogisticRegression()), table), "model.joblib")
    saved = table.assign(
        city=table["city"].str.upper(), in_train=table["in_train"].map({0: "No", 1: "YES"})
    )
    text = saved.rename(columns=str.title).to_csv(index=False, sep=";", decimal=",")
    Path("people.csv").write_text("\ufeffExport of March\n\n" + text + ";;;;;\n", newline="\r\n")
    before = Path("people.csv").read_bytes()
    scores = leaklab(*OWN, *JOBLIB, *LOSS).scores
    np.testing.assert_allclose(scores["loss"], expected(model, table), atol=1e-9)
    assert scores["id"].tolist() == table["person"].tolist()
    assert Path("people.csv").read_bytes() == before


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_boosted_trees_with_categories_and_a_class_that_shadows_miss(table, library):
    make = LGBMClassifier if library == "lightgbm" else pytest.importorskip("xgboost").XGBClassifier
    own = (
        {"verbose": -1, "min_child_samples": 2}
        if library == "lightgbm"
        else {"enable_categorical": True}
    )
    table.loc[table.index[table["in_train"] == 1][0], "income"] = "average"
    table["code"] = pd.factorize(table["income"], sort=True)[0]
    typed = table.astype({"city": "category"})
    model = fitted(make(n_estimators=30, n_jobs=1, **own), typed, labels="code")
    report = package.audit(
        model, table[FEATURES], table["income"], table["in_train"], adversary=BOTH
    )
    np.testing.assert_allclose(
        report.scores["loss"], expected(model, typed, labels="code"), atol=1e-5
    )
    assert report.result["assessment"]["checks"]["resemblance"]["passed"]
    assert report.result["attacks"]["lira"]["auc_low"] > 0.55


def test_dummies_arrays_and_a_single_logit(table):
    dummies = pd.get_dummies(table[FEATURES]).join(table[["income", "in_train"]])
    names = list(dummies)[:-2]
    model = fitted(LogisticRegression(max_iter=1000), dummies, names)
    report = package.audit(model, table, "income", "in_train", id="person", adversary="loss")
    np.testing.assert_allclose(report.scores["loss"], expected(model, dummies, names), atol=1e-9)

    inputs, labels, member = table[NUMBERS].to_numpy(), table["income"], table["in_train"] == 1
    machine = make_pipeline(StandardScaler(), LinearSVC()).fit(inputs[member], labels[member])
    margin = machine.decision_function(inputs) * np.where(labels == "low", 1, -1)
    report = package.audit(machine, inputs, labels.to_numpy(), member.to_numpy(), adversary=BOTH)
    np.testing.assert_allclose(report.scores["loss"], -np.logaddexp(0, -margin))
    assert "<iframe" in report._repr_html_()
    assert "Verdict" in repr(report)


def test_shadows_are_reseeded_clones_that_follow_the_split_and_the_model(leaklab, table):
    def audit(table, **settings):
        forest = RandomForestClassifier(10, random_state=0, **settings)
        joblib.dump(fitted(pipeline(forest), table), "model.joblib")
        table.to_csv("people.csv", index=False)
        return leaklab(*OWN, *JOBLIB, "policy=none", "adversary=lira").result

    first, resplit = audit(table), audit(table.assign(in_train=1 - table["in_train"]))
    assert (first["models_trained"], first["shadows"]["count"]) == (16, 16)
    assert min(r["attacks"]["lira"]["auc"] for r in (first, resplit)) > 0.65
    stumps = audit(table, max_depth=1)
    assert (stumps["models_trained"], stumps["attacks"]["lira"]["auc"] < 0.65) == (16, True)


def test_what_rules_out_a_pass(table):
    def reasons(model, **settings):
        report = package.audit(
            model,
            table[NUMBERS],
            table["income"],
            table["in_train"],
            adversary="lira",
            settings=settings,
        )
        return " ".join(report.result["assessment"]["reasons"])

    def logistic(step):
        return fitted(make_pipeline(step, LogisticRegression()), table, NUMBERS)

    frozen = logistic(FrozenEstimator(StandardScaler().fit(table[NUMBERS])))
    assert "fitted beforehand" in reasons(frozen)
    assert "fitted on 400 rows" in reasons(frozen)
    assert "fitted" not in reasons(logistic(StandardScaler()))
    assert "fitted on 900 rows" in reasons(
        logistic(StandardScaler()), **{"target.training_size": 900}
    )
    assert "stand-in" in reasons(logistic(StandardScaler()), **{"target.stand_in": "logistic"})


def test_classes_in_the_wrong_order_are_noticed(table, model):
    def backwards(rows):
        return model.predict_proba(rows)[:, ::-1]

    arguments = backwards, table, "income", "in_train"
    with pytest.raises(InputError, match=r'"target.classes": \["low","high"\]'):
        package.audit(*arguments, id="person")
    report = package.audit(*arguments, id="person", settings={"target.classes": ["low", "high"]})
    np.testing.assert_allclose(report.scores["loss"], expected(model, table))
    assert list(report.result["attacks"]) == ["loss", "lira", "rmia", "meta", "quantile"]


class Marker:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("target.trusted=false target.path=marker.joblib", "add target.trusted=true"),
        ("target.trusted=false target.path=runs:/1/model", "add target.trusted=true"),
        ("target.path=modle.joblib", "Did you mean 'model.joblib'?"),
        ("target.path=people.csv", "no known ending"),
        ("target.path=blank.joblib", "is not fitted"),
        ("dataset.member=null policy.basis=model", "dataset.member=<column>"),
        ("dataset.drop=city", "needs the column 'city'"),
        ("dataset.label=city dataset.drop=income", "needs the column"),
        ("defense=dropout", "already trained"),
        ("report.by=town", "There is no column 'town'"),
        ("policy.max_tpr=5", "less than 1"),
        ("policy.fpr=0.1", "Both are fractions"),
        ("policy=none gate=true", "with a policy"),
    ],
)
def test_bad_input(leaklab, model, tmp_path, arguments, message):
    joblib.dump(Marker(), "marker.joblib")
    joblib.dump(LogisticRegression(), "blank.joblib")
    run = leaklab(*OWN, *JOBLIB, *arguments.split())
    assert (run.status, message in run.err) == (1, True), run.err
    assert not [*tmp_path.glob("cache/*"), *tmp_path.glob("ran")]


def test_mlflow_models_by_uri_and_served(
    leaklab, table, model, new_store, monkeypatch, start_mlflow
):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", store := new_store("mlflow.db"))
    mlflow.set_tracking_uri(store)
    mlflow.set_experiment("models")
    with mlflow.start_run() as run:
        logged = mlflow.sklearn.log_model(
            model,
            name="model",
            pip_requirements=[],
            serialization_format="cloudpickle",
            pyfunc_predict_fn="predict_proba",
        )
    mlflow.set_tracking_uri(None)
    port = free_port()
    start_mlflow("models", "serve", "-m", logged.model_uri, "--env-manager=local", port=port)
    for uri in (logged.model_uri, f"runs:/{run.info.run_id}/model"):
        audit = leaklab(*OWN, *JOBLIB, f"target.path={uri}", *LOSS)
        np.testing.assert_allclose(audit.scores["loss"], expected(model, table))
        assert audit.result["shadows"]["own_recipe"]
    wait_until(lambda: listening(port))
    served = leaklab(*OWN, "target=http", f"target.url=http://127.0.0.1:{port}/invocations", *LOSS)
    np.testing.assert_allclose(served.scores["loss"], expected(model, table))


def test_a_made_feature_is_not_mistaken_for_a_dummy(table):
    made = table.assign(age_squared=table["age"] ** 2)
    model = fitted(LogisticRegression(), made, ["age", "age_squared"])
    with pytest.raises(InputError, match="needs the column 'age_squared'"):
        package.audit(model, table, "income", "in_train")


def test_a_column_that_the_model_never_reads_does_not_sway_the_checks(table, model):
    ordered = table.sort_values("in_train").assign(row=range(len(table)))
    report = package.audit(model, ordered, "income", "in_train", adversary="loss")
    assert report.result["assessment"]["checks"]["same_population"]["passed"]
