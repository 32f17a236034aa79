"""
The job's side of MLflow.

MLflow runs in a helper process: importing it and creating a store then overlap with the job,
and a store that hangs or fails cannot cost a result.
"""

import atexit
import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from leaklab.conf.schema import Tracking


def mlflow_environment() -> dict[str, str]:
    """MLflow reads these when it is imported. They keep it from calling home, or waiting long."""
    patience = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
    private = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
    return patience | dict(os.environ) | private


def without_secrets(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


class Tracker:
    """Speaks to `leaklab.pipeline.mlflow_store` in lines of JSON."""

    def __init__(self) -> None:
        # -P keeps the working folder, with the user's own modules, off the import path.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "leaklab.pipeline.mlflow_store"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=mlflow_environment(),
            text=True,
        )
        atexit.register(self._stop)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def prepare(self, tracking: Tracking) -> None:
        """Start opening the store, without waiting for it."""
        self._send(tracking, None)

    def log(self, tracking: Tracking, folder: Path) -> str | None:
        """Log a finished output folder. Returns what went wrong, if anything did."""
        assert self._process.stdout
        self._send(tracking, str(folder))
        reply = self._process.stdout.readline()
        problem = json.loads(reply) if reply else "its process ended early"
        return problem and without_secrets(problem)

    def _send(self, tracking: Tracking, folder: str | None) -> None:
        settings = tracking.model_dump() | {"uri": tracking.store}
        message = {"tracking": settings, "cwd": os.getcwd(), "folder": folder}
        with suppress(BrokenPipeError):
            print(json.dumps(message), file=self._process.stdin, flush=True)

    def _stop(self) -> None:
        self._process.terminate()
        self._process.communicate()


_start = cache(Tracker)


def tracker() -> Tracker:
    """One helper serves all the jobs of this process."""
    if not _start().alive:
        _start.cache_clear()
    return _start()
