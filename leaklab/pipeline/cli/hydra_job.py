"""What Hydra runs for each job: its folder's upkeep, around the job itself."""

import gc
import json
import os
import shlex
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from leaklab.conf.schema import Tracking
from leaklab.errors import LeaklabError, print_on_any_console, shareable_reason
from leaklab.files import read_json
from leaklab.pipeline.cli.arguments import refuse_clashes, settings_given
from leaklab.pipeline.cli.sweep import LAUNCHER_ID
from leaklab.pipeline.config.builder import read_options, resolve
from leaklab.pipeline.reporting import console
from leaklab.pipeline.runs.output_folder import FAILURE, JOB, RESULT, File, OutputFolder
from leaklab.pipeline.runs.stored_jobs import gate_status
from leaklab.pipeline.tracking.client import is_unsafe_here, serialise_tracking, tracker, upload
from leaklab.processes import end_with, is_joblib_worker
from leaklab.sources import allow_imports_from


def run_task(config: DictConfig) -> None:
    """Run one job in its folder. Outside a sweep, also upload it and exit with its status."""
    print_on_any_console()
    hydra = HydraConfig.get()
    is_local_worker = is_joblib_worker() or os.environ.get("SUBMITIT_EXECUTOR") == "local"
    if is_local_worker and LAUNCHER_ID in os.environ:
        end_with(int(os.environ[LAUNCHER_ID]))
    task = _Task(config, hydra)
    with task.folder.held():
        try:
            result, tracking = task.run()
        except Exception as error:
            task.record_failure(error)
            if task.in_sweep:
                # Exiting would end the whole sweep, and a launcher may log what is raised.
                raise LeaklabError(shareable_reason(error)) from None
            if isinstance(error, LeaklabError):
                sys.exit(f"Error: {error}")
            raise
        if task.in_sweep:
            return
        if is_unsafe_here(tracking):
            command = shlex.join(["leaklab-upload", str(task.folder.path)])
            print(f"MLflow:  SQLite is not safe on a cluster. From one machine, run: {command}")
        else:
            upload(tracking, task.folder.path, "job")
    if status := gate_status(result):
        sys.exit(status)


class _Task:
    def __init__(self, config: DictConfig, hydra: Any) -> None:
        self.config, self.hydra = config, hydra
        self.folder = OutputFolder(Path(hydra.runtime.output_dir))
        self.in_sweep = hydra.mode == RunMode.MULTIRUN
        sweep = OutputFolder(Path(hydra.sweep.dir)).sweep() if self.in_sweep else None
        choices = hydra.runtime.choices
        self.metadata: dict[str, Any] = {
            "sweep": sweep and sweep["id"],
            "names": {group: choices[group] for group in ("dataset", "target")}
            | {"adversary": ",".join(config.get("adversary") or ())}
            | {"defense": ",".join(config.get("defense") or ()) or "none"}
            | {group: choices[group] for group in ("property", "experiment") if choices.get(group)},
            "overrides": settings_given(hydra.overrides.task),
            "tracking": sweep["tracking"] if sweep else serialise_tracking(Tracking()),
            "started": time.time(),
        }
        self.claimed = False

    def run(self) -> tuple[dict[str, Any], Tracking]:
        earlier = self._earlier_result()
        if earlier is None:
            self.folder.retire_results(sys.argv[1:])
        sources = self.hydra.runtime.config_sources
        own = [Path(s.path) for s in sources if s.schema == "file" and s.provider != "main"]
        refuse_clashes(own)
        for folder in own:
            allow_imports_from(folder)
        values = resolve(self.config)
        options = read_options(values)
        if not self.in_sweep:
            self.metadata["tracking"] = serialise_tracking(options.tracking)
            if not is_unsafe_here(options.tracking):
                # The store opens in another process while this one imports torch.
                tracker().prepare(options.tracking)
        if earlier is None:
            self._claim()
        with _quick_imports():
            from leaklab.pipeline.job import Job, write_files

            job = Job(values, options, *map(self.metadata.get, ("names", "overrides", "started")))  # type: ignore[arg-type]
        prepared = job.prepare()
        config = json.loads(json.dumps(job.config))
        if (
            earlier
            and prepared.inputs
            and (earlier["inputs"], earlier["config"]) == (prepared.inputs, config)
        ):
            print("Already finished, with the same data, settings and code.")
            return earlier, options.tracking
        self._claim()
        result, outcome = prepared.run()
        write_files(result, outcome, self.folder)
        print(console.summary(result, self.folder.path), flush=True)
        return result, options.tracking

    def record_failure(self, error: Exception) -> None:
        known = isinstance(error, LeaklabError)
        reason = str(error) if known else "".join(traceback.format_exception(error))
        if self.in_sweep:
            # Hydra reports only the first job that raised.
            print(f"Job {self.hydra.job.num} failed: {shareable_reason(error)}", file=sys.stderr)
        with suppress(LeaklabError, OSError):
            self._claim()
            metadata = File.of_json(JOB, self.metadata | {"failure": shareable_reason(error)})
            self.folder.write(metadata, File(FAILURE, reason.rstrip() + "\n", private=True))

    def _earlier_result(self) -> dict[str, Any] | None:
        """What this same job of this same sweep left, before the sweep was taken up again."""
        metadata = self.folder.metadata() or {}
        same = all(metadata.get(key) == self.metadata[key] for key in ("sweep", "overrides"))
        return read_json(self.folder.path / RESULT) if self.in_sweep and same else None

    def _claim(self) -> None:
        if not self.claimed:
            self.folder.retire_results(sys.argv[1:])
            self.folder.write(File.of_json(JOB, self.metadata))
            self.claimed = True


@contextmanager
def _quick_imports() -> Iterator[None]:
    """The collector finds nothing among a million new module objects, so keep it off them."""
    first_time = "torch" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if first_time:
            gc.freeze()
        gc.enable()
