"""What Hydra runs for each job: it turns the config into a `Job`, and runs that in its folder."""

import gc
import logging
import os
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from leaklab.errors import LeaklabError, shareable_reason
from leaklab.pipeline.cli.sweep import LAUNCHER_ID
from leaklab.pipeline.config.arguments import refuse_clashes, settings_given
from leaklab.pipeline.config.builder import read_options, resolve
from leaklab.pipeline.folder_run import FolderRun
from leaklab.pipeline.reporting.console import log_to_console
from leaklab.pipeline.runs.output_folder import OutputFolder
from leaklab.pipeline.runs.stored_jobs import GATE_STATUS
from leaklab.processes import end_with, is_joblib_worker
from leaklab.sources import allow_imports_from

log = logging.getLogger(__name__)


def run_hydra_job(config: DictConfig) -> None:
    """Run one job. Outside a sweep, exit with its error or with its gate's status."""
    log_to_console()
    is_local_worker = is_joblib_worker() or os.environ.get("SUBMITIT_EXECUTOR") == "local"
    if is_local_worker and LAUNCHER_ID in os.environ:
        end_with(int(os.environ[LAUNCHER_ID]))
    hydra = HydraConfig.get()
    in_sweep = hydra.mode == RunMode.MULTIRUN
    try:
        status = _run(
            config, hydra, OutputFolder(Path(hydra.sweep.dir)).sweep() if in_sweep else None
        )
    except Exception as error:
        if in_sweep:
            # Hydra reports only the first job that raised, and a launcher may log what is raised.
            log.error("Job %s failed: %s", hydra.job.num, shareable_reason(error))
            raise LeaklabError(shareable_reason(error)) from None
        if isinstance(error, LeaklabError):
            sys.exit(f"Error: {error}")
        raise
    if status and not in_sweep:
        sys.exit(status)


def _run(config: DictConfig, hydra: Any, sweep: dict[str, Any] | None) -> int:
    """The exit status that the job's gate asks for."""
    overrides = settings_given(hydra.overrides.task)
    metadata: dict[str, Any] = {
        "names": _names(config, hydra.runtime.choices),
        "overrides": overrides,
        "started": time.time(),
    }
    run = FolderRun(OutputFolder(Path(hydra.runtime.output_dir)), metadata, sweep, sys.argv[1:])
    with run.held():
        _open_users_config_folders(hydra.runtime.config_sources)
        values = resolve(config)
        options = read_options(values)
        run.start(options.tracking)
        with _quick_imports():
            from leaklab.pipeline.config.job_config import build_job

            command = shlex.join(["leaklab", *map("=".join, overrides.items())])
            job = build_job(values, options, command=command, **metadata)
        finished = run.finish(job)
    return GATE_STATUS[finished.result.verdict] if finished and options.gate else 0


def _names(config: DictConfig, choices: Any) -> dict[str, str]:
    """The chosen option of each config group. `adversary` and `defense` may have several."""
    lists = {
        "adversary": ",".join(config.get("adversary") or ()),
        "defense": ",".join(config.get("defense") or ()) or "none",
    }
    singles = {group: name for group, name in choices.items() if name and "/" not in group}
    unnamed = ("adversary", "defense", "policy")
    return {group: name for group, name in singles.items() if group not in unnamed} | lists


def _open_users_config_folders(sources: Any) -> None:
    """The classes that a user's YAML files name may lie beside them."""
    folders = [Path(one.path) for one in sources if one.schema == "file" and one.provider != "main"]
    refuse_clashes(folders)
    for folder in folders:
        allow_imports_from(folder)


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
