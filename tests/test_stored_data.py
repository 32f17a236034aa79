"""Results, a sweep and an MLflow store that the released commit wrote, opened by this code."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
from mlflow import MlflowClient

from leaklab.pipeline.cli import summary
from tests.released import unpack_released
from tests.sweeps.helpers import statuses

SWEEP = ["-m", "target.epochs=2", "shadows.count=4", "adversary=[loss,lira]", "defense=none,top_k"]
GAME = ["property=adult/female_sales", "game.targets=2", "target.epochs=1", "shadows.count=2"]
RUN_ALL = """
import json, sys
from leaklab.pipeline.cli import main
for words in json.loads(sys.argv[1]):
    sys.argv[1:] = words
    main()
"""


def keys(node, prefix=""):
    """The paths of a result's values, but for its config."""
    for name, value in node.items():
        if isinstance(value, dict) and name != "config":
            yield from keys(value, f"{prefix}{name}/")
        else:
            yield prefix + name


def results_under(folder):
    return {file: file.read_bytes() for file in sorted(Path(folder).rglob("result.json"))}


def test_what_the_released_commit_stored_opens_whole(
    leaklab, generated_data, new_store, tmp_path, monkeypatch
):
    game, store = [*GAME, f"dataset.path={generated_data}"], new_store("mlflow.db")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    jobs = [[*SWEEP, "output_dir=old/sweep"], [*game, "output_dir=old/game"]]
    released = os.environ | {"PYTHONPATH": str(unpack_released(tmp_path / "code", "leaklab"))}
    subprocess.run([sys.executable, "-c", RUN_ALL, json.dumps(jobs)], env=released, check=True)
    before, table = results_under("old"), pd.read_csv("old/sweep/summary.csv")
    old_game, old_job, _ = map(json.loads, before.values())
    assert old_job["config"]["target"]["_target_"] == "leaklab.models.architectures.Mlp"

    def run(command, *arguments):
        monkeypatch.setattr(sys, "argv", ["leaklab-summary", *arguments])
        command()

    # A summary gives the same table, changes no result, and finds its runs in the store.
    run(summary.main, "old/sweep")
    pd.testing.assert_frame_equal(pd.read_csv("old/sweep/summary.csv"), table)
    page = Path("old/sweep/summary.html").read_text()
    assert ("Leakage against accuracy" in page, "No strong attack" in page) == (True, False)
    assert results_under("old") == before
    assert statuses(store) == [["FINISHED"], ["FINISHED"] * 3]

    # Today's results have every key that those had, and are summarised together with them.
    new_game = leaklab(*game, folder=tmp_path / "old/newer").result
    new_job = leaklab(*SWEEP[1:-1], "defense=none").result
    for old, new in ((old_game, new_game), (old_job, new_job)):
        assert set(keys(old)) - set(keys(new)) == set()
    assert new_job["attacks"]["lira"]["auc"] == old_job["attacks"]["lira"]["auc"]
    run(summary.main, "old", "tracking.enabled=true", "tracking.experiment=again")
    assert {"snap", "lira"} <= set(pd.read_csv("old/summary.csv")["adversary"])
    assert statuses(store, "again")[1] == ["FINISHED"] * 4

    # The old report names records, so its copy without ids is the one that is uploaded.
    client = MlflowClient(store)
    experiment = client.get_experiment_by_name("again").experiment_id
    (logged,) = client.search_runs([experiment], "tags.defense = 'top_k'")
    report = client.download_artifacts(logged.info.run_id, "report.html", str(tmp_path))
    assert Path(report).read_bytes() == Path("old/sweep/1/report_without_ids.html").read_bytes()

    # The sweep can be taken up again in its folder, and its older results are kept.
    shutil.rmtree("old/newer")
    assert len(leaklab(*SWEEP, folder=tmp_path / "old/sweep").results) == 2
    assert set(before.values()) <= set(results_under("old").values())
