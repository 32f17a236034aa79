import json
import os
import random
import signal
import time

import psutil
import pytest

from tests.helpers import free_port, is_alive, listening, wait_until
from tests.sweeps.helpers import SMALL, finish, leaklab_in, scores_under, statuses


def repeats(count):
    return [0, *(pytest.param(turn, marks=pytest.mark.soak) for turn in range(1, count))]


@pytest.mark.parametrize("turn", repeats(10))
def test_eight_jobs_at_once_train_each_model_once(spawn, tmp_path, turn):
    store = f"sqlite:///{tmp_path}/mlflow.db"
    shared = ("leaklab", *SMALL, "cache_dir=cache", f"tracking.uri={store}")
    for job in [spawn(*shared, f"output_dir=out/{number}") for number in range(8)]:
        assert "MLflow:  leaklab-ui" in finish(job)
    results = [json.loads(file.read_text()) for file in tmp_path.glob("out/*/result.json")]
    assert (len(results), sum(result["models_trained"] for result in results)) == (8, 5)
    assert len(set(scores_under(tmp_path / "out").values())) == 1
    assert statuses(store) == [[], ["FINISHED"] * 8]


@pytest.mark.parametrize("turn", repeats(5))
def test_after_sigkill_a_rerun_finishes_only_what_is_missing(
    spawn, leaklab, tmp_path, new_store, turn
):
    sweep, out = (*SMALL, "target.epochs=30", "seed=0,1,2,3"), tmp_path / "killed/out"
    new_store("killed/mlflow.db")
    process = leaklab_in(spawn, "killed", *sweep)
    wait_until((out / ("1/job.json" if turn == 0 else "0/job.json")).exists)
    time.sleep(random.Random(turn).uniform(0, 0.3 if turn == 0 else 3))
    # The launching process alone, so that its workers and its helper are left behind.
    left_behind = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    wait_until(lambda: not any(map(is_alive, left_behind)), 60)
    done = {file: file.read_bytes() for file in out.glob("*/result.json")}
    assert turn or done

    finish(spawn("leaklab-summary", out))
    parents, jobs = statuses(f"sqlite:///{tmp_path}/killed/mlflow.db")
    assert (jobs.count("FINISHED"), "RUNNING" in parents + jobs) == (len(done), False)
    finish(leaklab_in(spawn, "killed", *sweep))
    assert {file: file.read_bytes() for file in done} == done
    assert scores_under(out) == scores_under(leaklab("-m", *sweep).folder)
    assert statuses(f"sqlite:///{tmp_path}/killed/mlflow.db") == [["FINISHED"], ["FINISHED"] * 4]


def test_a_server_that_stops_in_mid_sweep_loses_nothing(spawn, start_mlflow, new_store, tmp_path):
    port, backend = free_port(), new_store("server.db")
    uri = f"http://127.0.0.1:{port}"

    def serve():
        server = start_mlflow("server", "--workers=1", f"--backend-store-uri={backend}", port=port)
        wait_until(lambda: listening(port))
        return server

    server = serve()
    sweep = leaklab_in(spawn, "a", *SMALL, "seed=range(12)", f"tracking.uri={uri}")
    wait_until(
        lambda: any(tmp_path.glob("mlartifacts/**/result.json")) or (tmp_path / "a/out/10").exists()
    )
    os.killpg(server.pid, signal.SIGKILL)
    assert "leaklab-upload" in finish(sweep)
    assert len(scores_under(tmp_path / "a/out")) == 12
    finish(spawn("leaklab-upload", "a/out"), status=1)
    serve()
    for _ in range(2):
        finish(spawn("leaklab-upload", "a/out"))
        assert statuses(uri) == [["FINISHED"], ["FINISHED"] * 12]


def test_joblib_gives_the_same_scores_and_goes_on_past_a_failure(
    spawn, leaklab, tmp_path, new_store
):
    new_store("a/mlflow.db")
    sweep = (*SMALL, "target.lr=0.001,0,0.002")
    output = finish(leaklab_in(spawn, "a", *sweep, "hydra/launcher=local"), status=1)
    assert "target.lr=0 is not allowed" in output.rpartition("2 of 3 jobs finished")[2]
    assert scores_under(tmp_path / "a/out") == scores_under(leaklab("-m", *sweep).folder)
    wanted = [["FAILED"], ["FAILED", "FINISHED", "FINISHED"]]
    assert statuses(f"sqlite:///{tmp_path}/a/mlflow.db") == wanted
