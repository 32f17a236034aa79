"""
The job's side of MLflow: files first, and the upload after.

MLflow runs in a process of its own. Importing it and creating a store then overlap with the job,
and a store that hangs or fails cannot cost a result.
"""

import json
import logging
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from leaklab.addresses import public_address
from leaklab.conf.schema import Tracking
from leaklab.errors import SettingError
from leaklab.pipeline.runs.stored_jobs import Scope
from leaklab.pipeline.tracking.store import SQLITE, absolute, mlflow_environment

log = logging.getLogger(__name__)


def serialise_tracking(tracking: Tracking) -> dict[str, Any]:
    """What a later upload needs, from whichever folder it is started, and without any secret."""
    return tracking.model_dump() | {"uri": public_address(absolute(tracking.store))}


def given_tracking(words: Sequence[str], stored: Mapping[str, Any] | None = None) -> Tracking:
    """The settings from `tracking.key=value` arguments, on top of those that a folder stores."""
    settings = dict(stored or {})
    if public_address(whole := os.environ.get("MLFLOW_TRACKING_URI", "")) == settings.get("uri"):
        settings["uri"] = whole
    for key, _, value in (word.partition("=") for word in words):
        settings[key.removeprefix("tracking.")] = value
    try:
        return Tracking.model_validate(settings)
    except ValueError:
        keys = ", ".join(f"tracking.{name}" for name in Tracking.model_fields)
        raise SettingError(f"This command takes only {keys}, as key=value.") from None


class Upload:
    """
    Logs the jobs of one folder. It starts at once, and a sweep's jobs go up as they finish.

    A single job under SLURM leaves SQLite alone, as its locks cannot be trusted between machines.
    """

    def __init__(self, tracking: Tracking, folder: Path, scope: Scope) -> None:
        self.tracking, self.folder = tracking, folder
        on_a_cluster = scope == "job" and "SLURM_JOB_ID" in os.environ
        self._is_unsafe = on_a_cluster and tracking.store.startswith(SQLITE)
        self._process: Any = None
        if tracking.enabled and not self._is_unsafe:
            # -P keeps the working folder, with the user's own modules, off the import path.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "leaklab.pipeline.tracking.uploader"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=mlflow_environment(),
                text=True,
            )
            settings = tracking.model_dump() | {"uri": absolute(tracking.store)}
            self._send({"tracking": settings, "folder": str(folder.absolute()), "scope": scope})

    def finish(self) -> bool:
        """Log whatever the store still lacks, and say how that went. Returns whether it did."""
        later = shlex.join(["leaklab-upload", str(self.folder)])
        if self._process is None:
            if self.tracking.enabled:
                log.info(
                    "MLflow:  SQLite is not safe on a cluster. From one machine, run: %s", later
                )
            return False
        problem = self._final_report()
        self.cancel()
        if problem:
            log.warning(
                "Warning: the files are complete, but not in MLflow: %s\n"
                "Upload them later with: %s",
                problem,
                later,
            )
        else:
            log.info("MLflow:  %s", self._ui_command())
        return not problem

    def cancel(self) -> None:
        """End the process, if it is still there."""
        if process := self._process:
            self._process = None
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=3)
            process.kill()
            process.wait()

    def _send(self, message: Any) -> None:
        with suppress(BrokenPipeError):
            print(json.dumps(message), file=self._process.stdin, flush=True)

    def _final_report(self) -> str | None:
        """What went wrong, if anything did. An empty line says that one more job is done."""
        self._send("finish")
        reply = "\n"
        while reply == "\n":
            timer = threading.Timer(self.tracking.timeout, self._process.kill)
            timer.start()
            try:
                reply = self._process.stdout.readline()
            finally:
                timer.cancel()
        if reply:
            return json.loads(reply)
        store, seconds = public_address(self.tracking.store), self.tracking.timeout
        return f"{store} gave no answer within tracking.timeout={seconds:g} seconds."

    def _ui_command(self) -> str:
        words, usual = ["leaklab-ui"], Tracking()
        if absolute(self.tracking.store) != absolute(usual.store):
            words.append(f"tracking.uri={public_address(self.tracking.store)}")
        if self.tracking.experiment != usual.experiment:
            words.append(f"tracking.experiment={self.tracking.experiment}")
        return shlex.join(words)
