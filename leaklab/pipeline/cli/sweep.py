"""What the process that launches a sweep does before and after the jobs."""

import itertools
import os
import sys
import time
import uuid
from pathlib import Path
from typing import Any, cast

from filelock import BaseFileLock, FileLock, Timeout
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf, read_write

from leaklab.addresses import hide
from leaklab.conf.schema import Tracking
from leaklab.errors import LeaklabError, SettingError
from leaklab.files import shown
from leaklab.pipeline.config.arguments import settings_given, with_hidden_addresses
from leaklab.pipeline.config.builder import Builder
from leaklab.pipeline.runs.output_folder import (
    JOB_OUTPUTS,
    SUMMARY_OUTPUTS,
    SWEEP,
    SWEEP_OUTPUTS,
    File,
    OutputFolder,
)
from leaklab.pipeline.runs.stored_jobs import gate_status, job_folders, read_jobs
from leaklab.pipeline.tracking.client import Upload, serialise_tracking

LAUNCHER_ID = "LEAKLAB_LAUNCHER_PID"
"""The environment variable through which local workers know the process to end with."""

_started: list[tuple[Upload, BaseFileLock]] = []


def end_sweep(error: Exception | None) -> None:
    """
    Summarise and upload the sweep that this process started, if any, and exit with its status.

    Hydra calls no callback once a job has failed, so the command calls this itself.
    """
    from leaklab.pipeline.cli.summary import summarise

    if not _started:
        return
    upload, lock = _started.pop()
    folder = upload.folder
    try:
        jobs = read_jobs(folder, "sweep")
        if not any(job.path for job in jobs):
            return
        summarise(folder, jobs)
        upload.finish()
    finally:
        upload.cancel()
        lock.release()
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


def _start(config: DictConfig) -> tuple[Upload, BaseFileLock]:
    builder = Builder()
    tracking = builder.build(
        Tracking, OmegaConf.to_container(config.tracking, resolve=True), "tracking"
    )
    builder.finish()
    _hide_addresses(config)
    folder = OutputFolder(Path(config.hydra.sweep.dir).absolute())
    planned = _planned_jobs(config, GlobalHydra.instance().config_loader())
    folder.refuse_obstacles(SWEEP_OUTPUTS, sys.argv[1:])
    for number in range(len(planned)):
        OutputFolder(folder.path / str(number)).refuse_obstacles(JOB_OUTPUTS, sys.argv[1:])
    lock = FileLock(folder.path / ".sweeping")
    try:
        lock.acquire(timeout=2)
    except Timeout:
        raise SettingError(
            f"Another sweep is running in {shown(folder.path)}. Wait for it, or choose another "
            "output_dir."
        ) from None
    experiment = config.hydra.runtime.choices.get("experiment")
    _write_plan(folder, planned, experiment or "/".join(folder.path.parts[-2:]), tracking)
    os.environ[LAUNCHER_ID] = str(os.getpid())
    return Upload(tracking, folder.path, "sweep"), lock


def _write_plan(
    folder: OutputFolder, planned: list[dict[str, str]], name: str, tracking: Tracking
) -> None:
    """The same plan in the same folder is the same sweep, taken up again."""
    earlier = folder.sweep() or {}
    same = earlier.get("jobs") == planned
    if not same:
        for path, _ in list(job_folders(folder.path, "sweep")):
            OutputFolder(path).retire_results(sys.argv[1:])
    for summary in folder.own_files(SUMMARY_OUTPUTS):
        (folder.path / summary).unlink()
    plan = {
        "id": earlier["id"] if same else uuid.uuid4().hex,
        "name": f"sweep {name}",
        "started": earlier["started"] if same else time.time(),
        "tracking": serialise_tracking(tracking),
        "jobs": planned,
    }
    folder.write(File.of_json(SWEEP, plan))


def _hide_addresses(node: DictConfig, holds_axes: bool = False) -> None:
    """Hydra is about to save this config, with any address that a user's YAML file spells out."""
    for key, value in cast(dict[str, Any], OmegaConf.to_container(node)).items():
        if isinstance(value, dict):
            _hide_addresses(node[key], holds_axes=key == "params")
        elif (
            isinstance(value, str) and "://" in value and not OmegaConf.is_interpolation(node, key)
        ):
            as_axis = with_hidden_addresses(f"axis={value}").removeprefix("axis=")
            with read_write(node):
                node[key] = as_axis if holds_axes else hide(value)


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
            raise SettingError(f"A sweep has one store. Give {override.key_or_group} one value.")
    values_by_key = {}
    for override in overrides:
        key, is_axis = override.get_key_element(), override.is_sweep_override()
        values = (
            override.sweep_string_iterator() if is_axis else [override.get_value_element_as_str()]
        )
        values_by_key[key] = [f"{key}={value}" for value in values]
    return [settings_given(job) for job in itertools.product(*values_by_key.values())]
