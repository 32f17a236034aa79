import sys

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

from leaklab.pipeline.cli.summary import main
from leaklab.pipeline.stats.intervals import of_mean
from tests.helpers import OWN, QUICK, people


def summarise(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["leaklab-summary", *map(str, arguments)])
    main()


def test_intervals_over_seeds():
    runs = [(value, value, value) for value in (0.5, 0.6, 0.7)]
    assert of_mean(runs) == pytest.approx((0.6, 0.35159, 0.84841), abs=1e-5)
    assert of_mean([(0.5, 0.4, 0.7)]) == pytest.approx((0.5, 0.4, 0.7))
    assert of_mean([(1, 0.8, 1)] * 4) == pytest.approx((1, 0.9, 1))


def test_a_sweep_becomes_a_table_a_page_and_a_parent_run(leaklab, store, monkeypatch):
    experiment = "tracking.experiment=summary"
    run = leaklab("-m", *QUICK, "defense=none,dropout", "seed=0,1", experiment)
    summarise(monkeypatch, run.folder)
    table = pd.read_csv(run.folder / "summary.csv")
    (row,) = table.query("defense == 'dropout' and adversary == 'lira' and metric == 'auc'").index
    aucs = [result["attacks"]["lira"]["auc"] for result in run.results[2:]]
    assert table.loc[row, ["mean", "seeds"]].tolist() == pytest.approx([np.mean(aucs), 2])
    page = (run.folder / "summary.html").read_text()
    assert "Leakage against accuracy" in page
    assert "No strong attack" not in page

    client = MlflowClient(store)
    runs = client.search_runs([client.get_experiment_by_name("summary").experiment_id])
    (parent,) = [r for r in runs if "mlflow.parentRunId" not in r.data.tags]
    files = {entry.path for entry in client.list_artifacts(parent.info.run_id)}
    assert (parent.info.status, files) == ("FINISHED", {"summary.csv", "summary.html"})
    children = {r.info.run_name: r.data.tags for r in runs if r is not parent}
    assert len(children) == len(runs) - 1 == 4
    tags = children["digits mlp dropout lira seed=1"]
    assert (tags["mlflow.parentRunId"], tags["defense"]) == (parent.info.run_id, "dropout")


def test_published_values_stand_beside_ours(leaklab, generated_data):
    small = ("dataset=location", f"dataset.path={generated_data}", "target.epochs=1")
    run = leaklab("experiment=ml_leaks/dropout", "adversary=ml_leaks_1", *small)
    table = pd.read_csv(run.folder / "summary.csv").dropna(subset="published")
    assert table[["defense", "metric", "published"]].to_numpy().tolist() == [
        ["none", "macro_precision", 0.88],
        ["none", "macro_recall", 0.86],
    ]
    page = (run.folder / "summary.html").read_text()
    for text in ("published 0.88", "subset or altered copy", "No strong attack"):
        assert text in page


def test_separate_runs_are_summarised_together(leaklab, tmp_path, monkeypatch):
    for epochs in (1, 2):
        leaklab(f"target.epochs={epochs}", "adversary=correctness", folder=tmp_path / f"a/{epochs}")
    summarise(monkeypatch, tmp_path / "a")
    assert set(pd.read_csv(tmp_path / "a/summary.csv")["target.epochs"]) == {1, 2}


def test_a_folder_without_jobs(tmp_path, monkeypatch):
    with pytest.raises(SystemExit, match="There are no jobs under"):
        summarise(monkeypatch, tmp_path / "absent")


def test_a_failed_job_is_named_without_the_cell_that_it_choked_on(leaklab):
    people().assign(in_train=["secret", *[0, 1] * 119, 0]).to_csv("people.csv", index=False)
    run = leaklab("-m", *OWN, "seed=0,1")
    page = (run.folder / "summary.html").read_text()
    assert ("secret" in run.out, "secret" in page, "A member column holds" in page) == (
        True,
        False,
        True,
    )
