"""
The job's side of MLflow.

MLflow runs in a helper process: importing it and creating a store then overlap with the job,
and a store that hangs or fails cannot cost a result.
"""

import atexit
import json
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from leaklab.addresses import escaped, has_secret, public_address
from leaklab.conf.schema import Tracking
from leaklab.errors import LeaklabError, SettingError
from leaklab.pipeline.runs.stored_jobs import Scope

SQLITE = "sqlite:///"
_CREDENTIALS = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "DATABRICKS_TOKEN")


def mlflow_environment() -> dict[str, str]:
    """MLflow reads these when it is imported. They keep it from calling home, or waiting long."""
    patience = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}
    private = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
    return patience | dict(os.environ) | private


def describe_failure(error: Exception, store: str) -> str:
    """What went wrong with a store. Libraries and servers may repeat a secret in their messages."""
    uses_secret = has_secret(store) or any(map(os.environ.get, _CREDENTIALS))
    if isinstance(error, LeaklabError) or not uses_secret:
        return f"{public_address(store)}: {str(error).strip()[:600]}"
    return (
        f"{public_address(store)}: {type(error).__name__}. Its message is not shown, as it could "
        "repeat your credentials. Check them, and that the store is up"
    )


def absolute(uri: str) -> str:
    """The address as MLflow needs it, from whichever folder it is used."""
    if uri.startswith(SQLITE):
        return SQLITE + str(Path(uri.removeprefix(SQLITE)).expanduser().absolute())
    return escaped(uri)


def serialise_tracking(tracking: Tracking) -> dict[str, Any]:
    """What a later upload needs, from whichever folder it is started."""
    return tracking.model_dump() | {"uri": public_address(absolute(tracking.store))}


def given_tracking(words: Sequence[str], earlier: Mapping[str, Any] | None = None) -> Tracking:
    """From `tracking.key=value` arguments, on top of what a folder remembers."""
    settings = dict(earlier or {})
    if public_address(secret := os.environ.get("MLFLOW_TRACKING_URI", "")) == settings.get("uri"):
        settings["uri"] = secret
    for key, _, value in (word.partition("=") for word in words):
        settings[key.removeprefix("tracking.")] = value
    try:
        return Tracking.model_validate(settings)
    except ValueError:
        raise SettingError(
            "This command takes only tracking.uri=…, tracking.experiment=…, "
            "tracking.records=true and tracking.timeout=…."
        ) from None


def is_unsafe_here(tracking: Tracking) -> bool:
    """SQLite's locks cannot be trusted between the machines of a cluster."""
    return "SLURM_JOB_ID" in os.environ and tracking.store.startswith(SQLITE)


def upload(tracking: Tracking, folder: Path, scope: Scope) -> bool:
    """Log whichever jobs in the scope the store lacks, and say how that went."""
    if problem := tracker().upload(tracking, folder, scope):
        print(
            f"Warning: the files are complete, but not in MLflow: {problem}\n"
            f"Upload them later with: {shlex.join(['leaklab-upload', str(folder)])}",
            file=sys.stderr,
        )
        return False
    words = ["leaklab-ui"]
    if absolute(tracking.store) != absolute(Tracking().store):
        words.append(f"tracking.uri={public_address(tracking.store)}")
    if tracking.experiment != Tracking().experiment:
        words.append(f"tracking.experiment={tracking.experiment}")
    print(f"MLflow:  {shlex.join(words)}")
    return True


class Tracker:
    """Speaks to `leaklab.pipeline.tracking.uploader` in lines of JSON."""

    def __init__(self) -> None:
        # -P keeps the working folder, with the user's own modules, off the import path.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "leaklab.pipeline.tracking.uploader"],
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
        self._send("open", tracking, Path(), "job")

    def watch(self, tracking: Tracking, folder: Path) -> None:
        """Until the next request, log each job of the folder's sweep as it finishes."""
        self._send("watch", tracking, folder, "sweep")

    def upload(self, tracking: Tracking, folder: Path, scope: Scope) -> str | None:
        """Returns what went wrong, if anything did. An empty line says that a job is done."""
        assert self._process.stdout
        self._send("upload", tracking, folder, scope)
        reply = "\n"
        while reply == "\n":
            timer = threading.Timer(tracking.timeout, self._process.kill)
            timer.start()
            try:
                reply = self._process.stdout.readline()
            finally:
                timer.cancel()
        if reply:
            return json.loads(reply)
        self._stop()
        return (
            f"{public_address(tracking.store)} gave no answer within "
            f"tracking.timeout={tracking.timeout:g} seconds."
        )

    def _send(self, action: str, tracking: Tracking, folder: Path, scope: Scope) -> None:
        settings = tracking.model_dump() | {"uri": absolute(tracking.store)}
        place = {"folder": str(folder.absolute()), "scope": scope}
        with suppress(BrokenPipeError):
            message = {"action": action, "tracking": settings} | place
            print(json.dumps(message), file=self._process.stdin, flush=True)

    def _stop(self) -> None:
        if self._process.stdin and not self._process.stdin.closed:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.communicate(timeout=3)
            self._process.kill()
            self._process.wait()


_start = cache(Tracker)


def tracker() -> Tracker:
    """One helper serves all the jobs of this process."""
    if not _start().alive:
        _start.cache_clear()
    return _start()
