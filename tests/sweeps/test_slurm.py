import os
import subprocess

import pytest

from tests.helpers import wait_until
from tests.sweeps.helpers import SMALL, finish, leaklab_in, scores_under, statuses


def slurm(cluster, *words):
    options = {"env": os.environ | cluster, "check": True, "capture_output": True, "text": True}
    return subprocess.run(words, **options).stdout.split()


def running_job(cluster):
    return slurm(cluster, "squeue", "--noheader", "--states=running", "--sort=i", "--format=%i")[0]


def test_a_sweep_gives_the_same_scores_as_a_local_one(cluster, spawn, leaklab, tmp_path):
    sweep = (*SMALL, "seed=0,1")
    launcher = "hydra/launcher=submitit_slurm"
    finish(leaklab_in(spawn, "a", *sweep, launcher, env=os.environ | cluster))
    local = scores_under(leaklab("-m", *sweep).folder)
    assert (scores_under(tmp_path / "a/out"), len(local)) == (local, 2)
    assert statuses(f"sqlite:///{tmp_path}/a/mlflow.db") == [["FINISHED"], ["FINISHED"] * 2]


@pytest.mark.soak
def test_a_cancelled_job_is_named_and_the_other_finishes(cluster, spawn, tmp_path):
    sweep = ("shadows.count=2", "target.epochs=100000,3", "hydra/launcher=slurm_cpu")
    sweep += ("hydra.launcher.cpus_per_task=2",)
    process = leaklab_in(spawn, "a", *sweep, env=os.environ | cluster)
    wait_until((tmp_path / "a/out/1/result.json").exists)
    slurm(cluster, "scancel", running_job(cluster))
    assert "target.epochs=100000" in finish(process, status=1).rpartition("1 of 2 jobs finished")[2]
    parents, jobs = statuses(f"sqlite:///{tmp_path}/a/mlflow.db")
    assert (parents, jobs.count("FINISHED"), "RUNNING" in jobs) == (["FAILED"], 1, False)


@pytest.mark.soak
def test_a_job_that_runs_out_of_time_is_requeued(cluster, spawn, leaklab, tmp_path):
    job = ("shadows.count=2", "target.epochs=1500")
    process = leaklab_in(spawn, "a", *job, "hydra/launcher=slurm_cpu", env=os.environ | cluster)
    wait_until(lambda: any(tmp_path.glob("a/cache/*/lock")))
    # This is the signal that SLURM sends shortly before a job's time is up.
    slurm(cluster, "scancel", "--signal=USR2", running_job(cluster))
    finish(process)
    assert (tmp_path / "a/out/0/previous/1/job.json").exists()
    assert (tmp_path / "a/out/0/scores.csv").read_text() == (
        leaklab(*job).folder / "scores.csv"
    ).read_text()
