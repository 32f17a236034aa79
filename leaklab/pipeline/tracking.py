"""
The job's side of MLflow.

MLflow runs in a helper process: importing it and creating a store then overlap with the job,
and a store that hangs or fails cannot cost a result.
"""

import atexit
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from leaklab.conf.schema import Tracking
from leaklab.errors import InputError

SQLITE = "sqlite:///"


def mlflow_environment() -> dict[str, str]:
    """MLflow reads these when it is imported. They keep it from calling home, or waiting long."""
    patience = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}
    private = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
    return patience | dict(os.environ) | private


def without_secrets(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def absolute(uri: str) -> str:
    if uri.startswith(SQLITE):
        return SQLITE + str(Path(uri.removeprefix(SQLITE)).expanduser().absolute())
    return uri


def remembered(tracking: Tracking) -> dict[str, Any]:
    """What a later upload needs, from whichever folder it is started."""
    return tracking.model_dump() | {"uri": without_secrets(absolute(tracking.store))}


def given_tracking(words: Sequence[str], earlier: Mapping[str, Any] | None = None) -> Tracking:
    """From `tracking.key=value` arguments, on top of what a folder remembers."""
    settings = dict(earlier or {})
    if without_secrets(secret := os.environ.get("MLFLOW_TRACKING_URI", "")) == settings.get("uri"):
        settings["uri"] = secret
    for key, _, value in (word.partition("=") for word in words):
        settings[key.removeprefix("tracking.")] = value
    try:
        return Tracking.model_validate(settings)
    except ValueError as error:
        raise InputError(
            "This command takes only tracking.uri=…, tracking.experiment=… and "
            "tracking.records=true."
        ) from error


def is_unsafe_here(tracking: Tracking) -> bool:
    """SQLite's locks cannot be trusted between the machines of a cluster."""
    return "SLURM_JOB_ID" in os.environ and tracking.store.startswith(SQLITE)


def upload(tracking: Tracking, folder: Path) -> bool:
    """Log whatever under `folder` the store lacks, and say how that went."""
    if problem := tracker().upload(tracking, folder):
        print(
            f"Warning: the files are complete, but not in MLflow: {problem}\n"
            f"Upload them later with: {shlex.join(['leaklab-upload', str(folder)])}",
            file=sys.stderr,
        )
        return False
    words = ["leaklab-ui"]
    if absolute(tracking.store) != absolute(Tracking().store):
        words.append(f"tracking.uri={without_secrets(tracking.store)}")
    if tracking.experiment != Tracking().experiment:
        words.append(f"tracking.experiment={tracking.experiment}")
    print(f"MLflow:  {shlex.join(words)}")
    return True


class Tracker:
    """Speaks to `leaklab.pipeline.mlflow_helper` in lines of JSON."""

    def __init__(self) -> None:
        # -P keeps the working folder, with the user's own modules, off the import path.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "leaklab.pipeline.mlflow_helper"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=mlflow_environment(),
            text=True,
        )
        atexit.register(self._stop)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def prepare(self, tracking: Tracking) -> None:
        """Start opening the store, without waiting for it."""
        self._send("open", tracking, Path())

    def watch(self, tracking: Tracking, folder: Path) -> None:
        """Until the next request, log each job under `folder` as it finishes."""
        self._send("watch", tracking, folder)

    def upload(self, tracking: Tracking, folder: Path) -> str | None:
        """Returns what went wrong, if anything did."""
        assert self._process.stdout
        self._send("upload", tracking, folder)
        reply = self._process.stdout.readline()
        return json.loads(reply) if reply else "its process ended early"

    def _send(self, action: str, tracking: Tracking, folder: Path) -> None:
        settings = tracking.model_dump() | {"uri": absolute(tracking.store)}
        message = {"action": action, "tracking": settings, "folder": str(folder.absolute())}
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
