"""What the process that launches a sweep does before and after the jobs."""

import sys
import time
import uuid
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from leaklab.conf.schema import Tracking
from leaklab.errors import InputError, LeaklabError
from leaklab.pipeline.arguments import settings_given
from leaklab.pipeline.build import Builder
from leaklab.pipeline.output_folder import JOB, OutputFolder
from leaklab.pipeline.sweep_folder import (
    SUMMARY_PAGE,
    SUMMARY_TABLE,
    SWEEP,
    folders_with,
    gate_status,
    read_jobs,
    read_json,
)
from leaklab.pipeline.tracking import remembered, tracker

_started: list[tuple[Path, Tracking]] = []


def end_sweep(error: Exception | None) -> None:
    """
    Summarise and upload the sweep that this process started, if any, and exit with its status.

    Hydra calls no callback once a job has failed, so the command calls this itself.
    """
    from leaklab.pipeline.summary.cli import summarise

    if not _started:
        return
    folder, tracking = _started.pop()
    jobs = read_jobs(folder)
    if not any(job.path for job in jobs):
        return
    summarise(folder, jobs, tracking)
    if missing := sum(job.result is None for job in jobs):
        stopped = not any(job.state == "failed" for job in jobs) and error
        raise LeaklabError(
            f"{missing} of {len(jobs)} jobs have no result{f' ({error})' if stopped else ''}. "
            f"Run the command again with output_dir={folder} to finish only those."
        )
    statuses = filter(None, (gate_status(job.result) for job in jobs))
    if not error and (status := min(statuses, default=0)):
        sys.exit(status)


class StartSweep(Callback):
    """
    Writes the plan, and has this process's helper upload each job as it finishes.

    The jobs of a sweep never open the store. So it has one writer, on one machine.
    """

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        try:
            _started.append(_start(config))
        except (LeaklabError, OSError, HydraException) as error:
            # Hydra would turn an exception into a warning.
            sys.exit(f"Error: {error}")


def _start(config: DictConfig) -> tuple[Path, Tracking]:
    builder = Builder()
    tracking = builder.build(
        Tracking, OmegaConf.to_container(config.tracking, resolve=True), "tracking"
    )
    builder.finish()
    folder = OutputFolder(Path(config.hydra.sweep.dir).absolute())
    planned = _planned_jobs(config, GlobalHydra.instance().config_loader())
    earlier = read_json(folder.path / SWEEP) or {}
    # The same plan in the same folder is the same sweep, taken up again.
    same = earlier.get("jobs") == planned
    for path in folders_with(JOB, folder.path):
        card = read_json(path / JOB) or {}
        if not same and card.get("sweep") in (earlier.get("id"), None):
            OutputFolder(path).retire_results(sys.argv[1:])
    for name in (SUMMARY_TABLE, SUMMARY_PAGE):
        (folder.path / name).unlink(missing_ok=True)
    experiment = config.hydra.runtime.choices.get("experiment")
    manifest = {
        "id": earlier["id"] if same else uuid.uuid4().hex,
        "name": f"sweep {experiment or '/'.join(folder.path.parts[-2:])}",
        "started": earlier["started"] if same else time.time(),
        "tracking": remembered(tracking),
        "jobs": planned,
    }
    folder.write_json(SWEEP, manifest)
    tracker().watch(tracking, folder.path)
    return folder.path, tracking


def _planned_jobs(config: DictConfig, loader: ConfigLoader) -> list[dict[str, str]]:
    """Only the basic sweeper knows its jobs beforehand."""
    if not config.hydra.sweeper._target_.endswith(".BasicSweeper"):
        return []
    axes = [f"{key}={values}" for key, values in (config.hydra.sweeper.params or {}).items()]
    overrides = OverridesParser.create(loader).parse_overrides(
        [*axes, *OmegaConf.to_container(config.hydra.overrides.task)]  # type: ignore[misc]
    )
    for override in overrides:
        if override.is_sweep_override() and override.key_or_group.startswith("tracking."):
            raise InputError(f"A sweep has one store. Give {override.key_or_group} one value.")
    (batch,) = BasicSweeper.split_arguments(overrides, None)
    return [settings_given(job) for job in batch]
