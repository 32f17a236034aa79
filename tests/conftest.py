import json
import os
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
import torch
from hypothesis import settings

from leaklab.models.store.cache import Cache
from leaklab.models.store.cached_store import CachedStore
from leaklab.pipeline.cli.main import main
from leaklab.pipeline.runs.stored_jobs import read_jobs
from leaklab.pipeline.tracking.store import mlflow_environment
from tests import generated
from tests.helpers import ROOT

pytest_plugins = ["tests.own_models"]
os.environ.update(mlflow_environment())
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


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
def store(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('store')}/mlflow.db"


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, store):
    """No test touches the user's folders or store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    monkeypatch.delenv("LEAKLAB_DATA", raising=False)
    monkeypatch.delenv("LEAKLAB_TOKEN", raising=False)
    monkeypatch.setattr(sys, "path", sys.path.copy())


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


@pytest.fixture
def spawn():
    """Starts processes in groups of their own, and ends each group afterwards."""
    started = []

    def start(*words, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
        started.append(subprocess.Popen(list(map(str, words)), start_new_session=True, **options))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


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
