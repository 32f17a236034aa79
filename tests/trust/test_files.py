"""leaklab changes only files that it can show that it wrote, and leaves no process behind."""

import json
import os
import random
import socket
import sqlite3
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import skops.io
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import leaklab as package
from leaklab.attacks.membership.loss import Loss
from leaklab.models.store.cache import Cache
from leaklab.pipeline.cli import cache as cache_command
from leaklab.pipeline.cli.summary import main as summary_main
from tests.helpers import OWN, fitted, is_alive, people, wait_until
from tests.sweeps.helpers import finish, leaklab_in, statuses

TINY = ("target.epochs=1", "adversary=correctness")


def contents(folder):
    files = (file for file in Path(folder).rglob("[!.]*") if file.is_file())
    return {file: file.read_bytes() for file in files}


def test_a_sweep_does_not_delete_its_own_input(leaklab, tmp_path):
    people().to_csv("summary.csv", index=False)
    before = contents(tmp_path)
    run = leaklab("-m", *OWN, "dataset.path=summary.csv", "seed=0,1", folder=".")
    assert ("summary.csv is an input" in run.err, contents(tmp_path)) == (True, before)


@pytest.mark.parametrize(
    ("sweep", "name"),
    [
        *(((), name) for name in ("scores.csv", "report.html", "stages/plan.txt", "job.json")),
        *((("-m",), name) for name in ("summary.csv", "summary.html", "multirun.yaml")),
        *((("-m",), name) for name in ("sweep.json", "0/scores.csv")),
    ],
)
def test_a_users_file_in_the_way_stops_the_job_and_stays(leaklab, tmp_path, sweep, name):
    (file := tmp_path / "out" / name).parent.mkdir(parents=True)
    file.write_text('{"mine": true}')
    before = contents(tmp_path)
    assert "no setting 'sed'" in leaklab(*sweep, "sed=1", folder="out").err
    assert f"{name} is in the way" in leaklab(*sweep, *TINY, folder="out").err
    assert contents(tmp_path) == before


def test_an_output_that_the_user_has_edited_is_theirs(leaklab):
    first = leaklab(*TINY)
    (first.folder / "scores.csv").write_text("with my notes")
    before = contents(first.folder)
    assert "has been changed since" in leaklab(*TINY, folder=first.folder).err
    assert contents(first.folder) == before


def test_a_sweep_leaves_the_other_things_in_its_folder_alone(
    leaklab, tmp_path, monkeypatch, new_store
):
    leaklab(*TINY, folder=tmp_path / "out/earlier")
    Path("out/theirs").mkdir()
    for name in ("job.json", "result.json", "sweep.json"):
        Path("out/theirs", name).write_text('{"sweep": null}')
    before, store = contents("out"), new_store("own.db")
    for seeds in ("0,1", "2"):
        run = leaklab("-m", *TINY, f"seed={seeds}", f"tracking.uri={store}", folder="out")
    assert ("1 of 1 jobs finished" in run.out, before.items() <= contents("out").items()) == (
        True,
    ) * 2
    assert statuses(store) == [["FINISHED"] * 2, ["FINISHED"] * 3]
    Path("out/earlier/summary.csv").write_text("mine")
    monkeypatch.setattr(sys, "argv", ["leaklab-summary", "out/earlier"])
    with pytest.raises(SystemExit, match="is in the way"):
        summary_main()


def test_pruning_spares_strangers_and_paid_answers(tmp_path, monkeypatch):
    cache, (theirs, paid, model) = Cache(tmp_path), (letter * 64 for letter in "abc")
    (tmp_path / theirs).mkdir()
    (tmp_path / theirs / "model.safetensors").write_text("a download")
    (cache.folder(paid) / "answers-0a.json").write_text("{}")
    cache.put_model(model, b"weights")
    (cache.folder(model) / "notes.txt").write_text("mine")

    def left(*words):
        monkeypatch.setattr(sys, "argv", ["leaklab-cache", str(tmp_path), "--max-gb=0", *words])
        cache_command.main()
        return {f"{file.parent.name[0]}/{file.name}" for file in tmp_path.glob("*/*.*[nst]")}

    strangers = {"a/model.safetensors", "c/notes.txt"}
    assert left() == {*strangers, "b/answers-0a.json"}
    with cache.locked_folder(paid):
        assert left("--answers") == {*strangers, "b/answers-0a.json"}
    assert left("--answers") == strangers


def older_store(path):
    """MLflow's first tables, with all but its last migrations."""
    import sqlalchemy
    from alembic.command import upgrade
    from alembic.script import ScriptDirectory
    from mlflow.store.db.utils import _get_alembic_config
    from mlflow.store.tracking.dbmodels.initial_models import Base

    Base.metadata.create_all(sqlalchemy.create_engine(uri := f"sqlite:///{path}"))
    revisions = list(
        ScriptDirectory.from_config(config := _get_alembic_config(uri)).walk_revisions()
    )
    upgrade(config, revisions[15].revision)


def users_database(path):
    with sqlite3.connect(path) as connection:
        connection.execute("create table patients (name)")


@pytest.mark.parametrize(
    ("make", "message"), [(older_store, "mlflow db upgrade"), (users_database, "not an MLflow")]
)
def test_a_store_is_never_migrated(leaklab, tmp_path, monkeypatch, make, message):
    make(database := tmp_path / "mlflow.db")
    before = database.read_bytes()
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    run = leaklab(*TINY, tracked=True)
    assert (run.result["format"], message in run.err) == (1, True)
    people().to_csv("people.csv", index=False)
    registered = ("target=file", "target.path=models:/mine/1", "target.trusted=true")
    assert message in leaklab(*OWN, *registered).err
    assert database.read_bytes() == before


@pytest.mark.parametrize("model", [RandomForestClassifier(2), HistGradientBoostingClassifier()])
def test_trees_in_a_skops_file_need_trust(leaklab, model):
    (table := people()).to_csv("people.csv", index=False)
    skops.io.dump(fitted(model, table, ["monthly pay"]), "model.skops")
    job = (*OWN, "target=file", "target.path=model.skops", "adversary=correctness")
    assert "add target.trusted=true" in leaklab(*job).err
    assert leaklab(*job, "target.trusted=true").status == 0


def test_two_jobs_in_one_folder_are_both_uploaded(spawn, tmp_path, new_store):
    store = new_store("mlflow.db")
    job = ("leaklab", *TINY, "output_dir=out", f"tracking.uri={store}")
    outputs = [finish(process) for process in [spawn(*job, f"seed={seed}") for seed in (0, 1)]]
    assert sum("Waiting for the job" in output for output in outputs) == 1
    assert statuses(store) == [[], ["FINISHED"] * 2]
    assert len(list(tmp_path.glob("mlruns/*/artifacts/result.json"))) == 2


def test_workers_end_with_the_sweep_that_started_them(spawn, tmp_path):
    sweep = leaklab_in(spawn, "a", "target.epochs=100000", "seed=0,1", "hydra/launcher=local")
    wait_until(lambda: len(list(tmp_path.glob("a/out/*/job.json"))) == 2)
    children = psutil.Process(sweep.pid).children(recursive=True)
    sweep.terminate()
    sweep.wait()

    try:
        wait_until(lambda: not any(map(is_alive, children)), 30)
    finally:
        for process in filter(is_alive, children):
            process.kill()
    assert len(children) >= 3


def test_a_store_that_hangs_does_not_hold_up_the_gate(spawn):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        store = f"tracking.uri=http://127.0.0.1:{silent.getsockname()[1]}"
        patient = os.environ | {"MLFLOW_HTTP_REQUEST_TIMEOUT": "100000"}
        job = (*TINY, store, "tracking.timeout=1", "gate=true", "output_dir=out")
        assert "no answer within" in finish(spawn("leaklab", *job, env=patient), status=4)
    assert json.loads(Path("out/result.json").read_text())["verdict"] == "inconclusive"


def test_an_audit_on_one_core_leaves_the_callers_generators_alone():
    model = fitted(LogisticRegression(), table := people(), ["age"])
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    package.audit(
        model, table.assign(age=table["age"] + np.arange(240) / 999), "income", "in_train"
    )
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002


def test_an_attack_gets_nothing_from_the_target_but_answers(leaklab, monkeypatch):
    seen, score = [], Loss.score
    monkeypatch.setattr(Loss, "score", lambda self, view: seen.append(view) or score(self, view))
    assert leaklab("target.epochs=1", "adversary=loss").status == 0
    offered = {name for name, value in vars(seen[0].target).items() if value}
    assert offered == {"offers", "query", "reveal"}
