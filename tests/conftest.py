import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import absl.logging
import pandas as pd
import pytest
import torch
from hypothesis import settings
from joblib.externals.loky import reusable_executor
from mlflow import MlflowClient

from leaklab.models.store.cache import Cache
from leaklab.models.store.cached_store import CachedStore
from leaklab.models.training.workers import one_thread
from leaklab.pipeline.cli.main import main
from leaklab.pipeline.runs.stored_jobs import read_jobs
from leaklab.pipeline.tracking.store import mlflow_environment
from tests import generated
from tests.commands import Command
from tests.helpers import ROOT, command

pytest_plugins = ["tests.own_models"]
os.environ.update(mlflow_environment(), KERAS_BACKEND="torch")
# Keras brings this handler. It would close pytest's stream when Hydra sets up its logging.
absl.logging.get_absl_handler().python_handler.stream = sys.__stderr__
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_collection_finish():
    """The collector would otherwise go through the libraries' million objects again and again."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def one_thread_per_test_worker():
    with one_thread():
        yield


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("LEAKLAB_TEST_DATA", ROOT.parent / "shared/data"))
    if not folder.is_dir():
        pytest.skip("needs the real data sets: set LEAKLAB_TEST_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def generated_data(tmp_path_factory):
    """Synthetic files in each publisher's format, laid out like `data_dir`."""
    folder = tmp_path_factory.mktemp("generated")
    generated.write_all(folder)
    return folder


@pytest.fixture(scope="session")
def store(tmp_path_factory, new_store):
    return new_store(tmp_path_factory.mktemp("store") / "mlflow.db")


@pytest.fixture(scope="session")
def new_store(tmp_path_factory):
    """Copies an empty SQLite store to a path, which spares MLflow's migrations. Gives its URI."""
    empty = tmp_path_factory.mktemp("empty") / "mlflow.db"
    MlflowClient(f"sqlite:///{empty}").search_experiments()

    def copy(path):
        path = Path(path).absolute()
        path.parent.mkdir(parents=True, exist_ok=True)
        return f"sqlite:///{shutil.copy(empty, path)}"

    return copy


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, store):
    """No test touches the user's folders or store. It has one core unless it asks for more."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    monkeypatch.delenv("LEAKLAB_DATA", raising=False)
    monkeypatch.delenv("LEAKLAB_TOKEN", raising=False)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    # joblib would reuse its workers, which keep this test's folder and path.
    if executor := reusable_executor._executor:
        executor.shutdown(kill_workers=True)


@pytest.fixture
def all_cores(monkeypatch):
    """Models train in worker processes, as they do for users."""
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")


@pytest.fixture
def model_store(tmp_path):
    return CachedStore(Cache(tmp_path / "cache"))


@dataclass
class Run:
    status: int
    out: str
    err: str
    folder: Path

    @property
    def result(self):
        assert self.status == 0, self.err
        return json.loads((self.folder / "result.json").read_text())

    @property
    def gated(self):
        """The exit status and the verdict."""
        assert self.status in (0, 3, 4), self.err
        return self.status, json.loads((self.folder / "result.json").read_text())["verdict"]

    @property
    def results(self):
        """Of a sweep, in the order of its jobs."""
        assert self.status == 0, self.err
        return [job.result for job in read_jobs(self.folder)]

    @property
    def scores(self):
        assert self.status == 0, self.err
        path = self.folder / "scores.csv"
        return pd.read_csv(path, dtype={"id": str})


@pytest.fixture
def leaklab(tmp_path, monkeypatch, capsys):
    """
    Runs the command in this process. Each call has its own output folder unless it names one.

    MLflow is left out unless the call is `tracked`, or has a `tracking` setting.
    """
    folders = (tmp_path / f"job{number}" for number in range(1000))

    def run(*arguments, folder=None, tracked=False):
        folder = folder or next(folders)
        places = [f"output_dir={folder}", f"cache_dir={tmp_path / 'cache'}"]
        if not (tracked or any("tracking." in argument for argument in arguments)):
            places.append("tracking.enabled=false")
        monkeypatch.setattr(sys, "argv", ["leaklab", *arguments, *places])
        status = message = 0
        try:
            main()
        except SystemExit as stop:
            message = stop.code
            status = 1 if isinstance(message, str) else message
        out, err = capsys.readouterr()
        return Run(status, out, err + (message if isinstance(message, str) else ""), folder)

    return run


@contextmanager
def ending_afterwards():
    """A list for processes that lead groups of their own. Each group is ended afterwards."""
    started = []
    try:
        yield started
    finally:
        for process in started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


@pytest.fixture
def spawn(all_cores):
    """Starts one of leaklab's commands in a process of its own."""
    with ending_afterwards() as started:

        def start(name, *arguments, env=None):
            started.append(Command(name, *arguments, env=env))
            return started[-1]

        yield start


@pytest.fixture
def start_mlflow():
    """Starts MLflow's command on a port of the loopback address."""
    with ending_afterwards() as started:

        def start(*arguments, port, **options):
            words = [command("mlflow"), *arguments, "--host=127.0.0.1", f"--port={port}"]
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            env = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PATH": path}
            started.append(subprocess.Popen(words, env=env, start_new_session=True, **options))
            return started[-1]

        yield start


@pytest.fixture
def file_server(tmp_path):
    """A folder, and the loopback address that serves it."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
