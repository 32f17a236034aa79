"""The power that the documentation claims, on the real data."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from leaklab.data.named.adult import Adult
from tests.helpers import OWN, fitted, pipeline


def test_ml_leaks_adversary_1_on_location(leaklab, real_data):
    run = leaklab("dataset=location", "adversary=ml_leaks_1", f"data_dir={real_data}")
    figures = run.result["attacks"]["ml_leaks_1"]
    assert min(figures["macro_precision"], figures["macro_recall"]) >= 0.85


@pytest.mark.parametrize("seeds", [[0], pytest.param([0, 1, 2], marks=pytest.mark.soak)])
def test_lira_and_rmia_on_the_membership_workload(leaklab, real_data, seeds):
    workload = [
        "dataset=location",
        "split.members=2000",
        "target.epochs=30",
        "target.batch_size=64",
        "adversary=[lira,rmia]",
        "policy=none",
    ]
    results = [leaklab(*workload, f"seed={s}", f"data_dir={real_data}").result for s in seeds]
    for name in ("lira", "rmia"):
        assert np.mean([r["attacks"][name]["auc"] for r in results]) >= 0.95
        assert np.mean([r["attacks"][name]["tpr_at_fpr_0.01"] for r in results]) >= 0.45


@pytest.mark.parametrize(
    ("rows", "trees", "share"),
    [(8000, 25, 0.5), *(pytest.param(None, 100, s, marks=pytest.mark.soak) for s in (0.5, 0.8))],
)
def test_on_adult_a_forest_fails_and_a_logistic_regression_passes(
    leaklab, real_data, rows, trees, share
):
    records = Adult().load(real_data).records[:rows]
    table = records.columns.assign(
        income=np.array(records.classes)[records.labels],
        person=records.ids,
        in_train=1 * (np.random.default_rng(0).random(len(records)) < share),
    )
    table.to_csv("people.csv", index=False)
    features, own = (
        list(records.columns),
        ("target=file", "target.path=m.joblib", "target.trusted=true"),
    )
    for classifier, wanted in (
        (LogisticRegression(max_iter=500), (0, "pass")),
        (RandomForestClassifier(trees, random_state=0), (3, "fail")),
    ):
        joblib.dump(model := fitted(pipeline(classifier), table, features), "m.joblib")
        run = leaklab(*OWN, *own, "gate=true")
        assert run.gated == wanted
    said = pd.DataFrame(model.predict_proba(table[features]), table["person"], model.classes_)
    said.sample(frac=1, random_state=0).to_csv("p.csv")
    joined = leaklab(*OWN, "target=predictions", "target.path=p.csv", "adversary=[loss,lira]")
    np.testing.assert_allclose(
        joined.scores["loss"], pd.read_csv(run.folder / "scores.csv")["loss"], atol=1e-9
    )
    assert joined.result["verdict"] != "pass"
