"""Settings, consoles, schedulers and library versions that differ from the usual ones."""

import io
import os
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from packaging.requirements import Requirement

from leaklab import memory
from leaklab.models.architectures.networks import Mlp
from leaklab.models.architectures.resnet import ResNet18
from leaklab.models.plan import Plan
from leaklab.models.store.cache import Cache
from leaklab.models.training.precision import bfloat16_products
from leaklab.pipeline.tracking.store import open_experiment
from tests.helpers import QUICK, ROOT, noise

PLAN = Plan(np.arange(200), 0)


def test_training_is_the_same_after_another_library_asked_for_tf32():
    (usual,) = Mlp(epochs=1).train(noise(), [PLAN])
    with torch.backends.flags(fp32_precision="tf32"):
        (model,) = Mlp(epochs=1).train(noise(), [PLAN])
        assert torch.backends.mkldnn.matmul.fp32_precision == "tf32"
    assert model.to_bytes() == usual.to_bytes()


def test_bfloat16_gradients_are_right_on_a_map_of_one_pixel():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Conv2d(32, 64, 7, 2, 3), torch.randn(50, 32, 1, 1)
    (expected,) = torch.autograd.grad(layer(inputs).square().sum(), layer.weight)
    with bfloat16_products("cpu", may_convolve=True):
        outputs = layer(inputs)
    torch.testing.assert_close(
        torch.autograd.grad(outputs.square().sum(), layer.weight)[0], expected
    )
    recipe = ResNet18(width=8, epochs=3, batch_size=20, precision="bfloat16")
    (model,) = recipe.train(noise(shape=(3, 8, 8)), [PLAN])
    assert model.losses[-1] < model.losses[0]


def test_a_console_that_lacks_epsilon(leaklab, monkeypatch):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert leaklab(*QUICK, "defense=dp_sgd", "adversary=correctness").status == 0
    console.flush()
    assert b"DP-SGD spent" in console.buffer.getvalue()


def test_no_file_is_deleted_while_it_is_open(tmp_path, monkeypatch):
    """Windows would refuse."""
    deleted, unlink = [], os.unlink

    def checked_unlink(path, **options):
        still_open = [os.fstat(file.fd) for file in psutil.Process().open_files()]
        is_open = any(os.path.samestat(os.stat(path, **options), own) for own in still_open)
        deleted.append((Path(path).name, is_open))
        unlink(path, **options)

    monkeypatch.setenv("MLFLOW_SQLALCHEMYSTORE_POOLCLASS", "")
    monkeypatch.delenv("MLFLOW_SQLALCHEMYSTORE_POOLCLASS")
    (cache := Cache(tmp_path)).put_model(key := "a" * 64, b"weights")
    monkeypatch.setattr(os, "unlink", checked_unlink)
    assert (cache.drop(key), (tmp_path / key).exists()) == (True, False)
    open_experiment(f"sqlite:///{tmp_path}/mlflow.db", "leaklab")
    assert {("lock", False), ("mlflow.db", False)} <= set(deleted)
    assert not {("lock", True), ("mlflow.db", True)} & set(deleted)


def test_training_goes_on_through_a_sigterm_that_the_program_handles():
    received = []
    usual = signal.signal(signal.SIGTERM, lambda *_: received.append(True))
    try:
        (model,) = Mlp().fit(noise(), [PLAN], lambda _: os.kill(os.getpid(), signal.SIGTERM))
    finally:
        signal.signal(signal.SIGTERM, usual)
    assert (len(model.losses), any(received)) == (50, True)


@pytest.mark.parametrize(
    ("own_groups", "file"),
    [
        ("0::/slurm/job_7/step_0", "slurm/job_7/memory.max"),
        ("5:cpu:/\n4:memory:/slurm/job_7/step_0", "memory/slurm/job_7/memory.limit_in_bytes"),
    ],
)
def test_the_memory_limit_of_a_slurm_job_counts(tmp_path, monkeypatch, own_groups, file):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("1000000000\n")
    (tmp_path / "own").write_text(own_groups)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS_ROOT", tmp_path)
    assert memory.memory_limit() == 10**9


@pytest.mark.soak
def test_the_suite_passes_on_the_lowest_versions_that_are_admitted(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    features = [line for name, lines in extras.items() if name != "dev" for line in lines]
    lowest = [
        f"{own.name}=={bound.version}"
        for own in map(Requirement, project["dependencies"] + features)
        if own.marker is None or own.marker.evaluate()
        for bound in own.specifier
        if bound.operator == ">="
    ]
    # The model server of MLflow 3.10, which one test starts, does not run on Starlette 1.
    lowest.append("starlette<1")
    python = tmp_path / "lowest/bin/python"
    try:
        subprocess.run([sys.executable, "-m", "venv", tmp_path / "lowest"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", f"{ROOT}[dev]", *lowest], check=True)
        tests = [python, "-m", "pytest", "-q", "-n", "2", "--dist", "worksteal", "-m", "not soak"]
        # That test runs the released commit, which needs a later torchmetrics than it admits.
        tests.append("--ignore=tests/test_stored_data.py")
        assert subprocess.run(tests, cwd=ROOT).returncode == 0
    finally:
        shutil.rmtree(tmp_path / "lowest")
