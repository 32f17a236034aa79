import errno
import os
import sys

import joblib
import numpy as np
import pytest

from leaklab.defenses.dp_sgd import DpSgd
from leaklab.models.architectures.networks import Cnn, Mlp
from leaklab.models.plan import Plan
from leaklab.models.store.cache import Cache
from leaklab.models.training import checkpoints
from leaklab.models.training.workers import cores, ignore_progress, one_thread
from leaklab.pipeline.cli import cache as cache_command
from tests.helpers import OWN, QUICK, noise, people


@pytest.mark.parametrize(
    "recipe",
    [
        Mlp(epochs=6, batch_size=5, hidden_dropout=0.3),
        Cnn(epochs=6, batch_size=5, filters=2, input_dropout=0.1),
        DpSgd().apply(Mlp(epochs=6, batch_size=5)),
    ],
)
def test_a_long_training_goes_on_from_its_checkpoint(recipe, tmp_path, monkeypatch):
    records, plans, shares = noise(80, (1, 6, 6)), [Plan(np.arange(80), 0)], []

    def dying(share):
        if share > 0.6:
            raise MemoryError

    def fit(progress):
        with one_thread(), checkpoints.checkpointing(tmp_path / "saved"):
            return recipe.fit(records, plans, progress)[0]

    whole = fit(ignore_progress)
    monkeypatch.setattr(checkpoints, "SECONDS", 0)
    with pytest.raises(MemoryError):
        fit(dying)
    resumed = fit(shares.append)
    assert (resumed.to_bytes(), resumed.losses) == (whole.to_bytes(), whole.losses)
    assert (len(shares), (tmp_path / "saved").exists()) == (3, False)


def test_a_sweep_taken_up_again_notices_changed_data_and_drops_old_jobs(leaklab):
    people().to_csv("people.csv", index=False)
    first = leaklab("-m", *OWN, *QUICK, "seed=0,1")
    ids = [result["id"] for result in first.results]
    again = leaklab("-m", *OWN, *QUICK, "seed=0,1", folder=first.folder)
    assert [result["id"] for result in again.results] == ids
    people(seed=1).to_csv("people.csv", index=False)
    changed = leaklab("-m", *OWN, *QUICK, "seed=0,1", folder=first.folder)
    assert [result["models_trained"] for result in changed.results] == [5, 5]
    assert len(leaklab("-m", *OWN, *QUICK, "seed=2", folder=first.folder).results) == 1


@pytest.mark.parametrize("writes", [3, 18, 24])
def test_a_full_disk_leaves_no_half_written_result(leaklab, tmp_path, monkeypatch, writes):
    left = iter(range(writes))

    def fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    run = leaklab(*QUICK)
    assert (run.status, "No space left on device. Make room" in run.err) == (1, True)
    assert not [*tmp_path.rglob("*.tmp"), *tmp_path.rglob("result.json")]


def test_launchers_do_not_oversubscribe(monkeypatch, all_cores):
    workers = max(2, cores())
    assert joblib.Parallel(workers)(joblib.delayed(cores)() for _ in range(2)) == [1, 1]
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert cores() == 1


def test_under_slurm_a_single_job_leaves_sqlite_alone(leaklab, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    assert "leaklab-upload" in leaklab(*QUICK, "tracking.uri=sqlite:///shared.db").out
    assert not (tmp_path / "shared.db").exists()


def test_pruning_takes_the_oldest_and_nothing_else(leaklab, tmp_path, monkeypatch, capsys):
    leaklab(*QUICK)
    cache = Cache(tmp_path / "cache")
    (cache.root / "notes").mkdir()
    old, busy, *_ = (entry.key for entry in cache.entries())
    os.utime(cache.root / old, (0, 0))

    def prune(*words):
        monkeypatch.setattr(sys, "argv", ["leaklab-cache", f"cache_dir={cache.root}", *words])
        cache_command.main()
        return capsys.readouterr().out

    assert ": 5 models, 0.001 GB" in prune()
    assert (": 4 models" in prune("--max-days=30"), (cache.root / old).exists()) == (True, False)
    with cache.lock(busy):
        prune("--max-gb=0")
    assert {path.name for path in cache.root.iterdir()} == {busy, "notes"}
