"""Output folders as MLflow runs: one per job, under one per sweep. Nothing is logged twice."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from leaklab.conf.schema import Tracking
from leaklab.files import read_json
from leaklab.hashing import digest
from leaklab.pipeline.runs.output_folder import (
    JOB,
    RECORDS_PAGE,
    REPORT,
    RESULT,
    SCORES,
    SHAREABLE_REPORT,
    STAGES,
    SUMMARY_OUTPUTS,
    SWEEP,
    OutputFolder,
)
from leaklab.pipeline.runs.stored_jobs import (
    Scope,
    StoredJob,
    job_folders,
    read_job,
    read_jobs,
    read_sweeps,
)
from leaklab.pipeline.tracking.store import open_experiment

_LOGGED = ("models_trained", "training_seconds", "seconds", "data", "target", "shadows", "attacks")
_SLOT, _CONTENT, _SWEEP = "leaklab.job", "leaklab.result", "leaklab.sweep"
"""Tags: a job's place in its sweep, the id of what it left there, and a sweep's id."""


class RunLogger:
    """Logs the jobs in a scope under `root`, and calls `on_job_done` after each."""

    def __init__(
        self, tracking: Tracking, root: Path, scope: Scope, on_job_done: Callable[[], None]
    ) -> None:
        self.tracking = tracking
        self.root = root
        self.scope = scope
        self.on_job_done = on_job_done
        self._watched: set[Path] = set()
        self._parents: dict[str, str] = {}

    @cached_property
    def _opened(self) -> tuple[Any, str]:
        return open_experiment(self.tracking.store, self.tracking.experiment)

    @cached_property
    def _sweeps(self) -> dict[str, tuple[Path, dict[str, Any]]]:
        return {sweep["id"]: (path, sweep) for path, sweep in read_sweeps(self.root, self.scope)}

    def open(self) -> Any:
        """MLflow's client, with the store and the experiment made if need be."""
        return self._opened[0]

    def log_finished(self) -> None:
        """Log the jobs that have finished since the last call."""
        self.open()
        for path, metadata in job_folders(self.root, self.scope):
            if path not in self._watched and (job := read_job(path, metadata)).result:
                self._log_job(job)
                self._watched.add(path)
                self.on_job_done()

    def log_all(self) -> None:
        """Log all jobs, those that failed or died too, and close each sweep that is over."""
        client, jobs = self.open(), read_jobs(self.root, self.scope)
        for job in jobs:
            if job.state in ("finished", "failed", "killed"):
                self._log_job(job)
                self.on_job_done()
        sweeps = dict(self._sweeps)
        root = OutputFolder(self.root)
        if self.scope == "all" and root.own_files(SUMMARY_OUTPUTS) and not root.sweep():
            loose = {"id": digest(str(self.root)), "name": f"summary {self.root.name}"}
            sweeps[loose["id"]] = self.root, loose
        for path, sweep in sweeps.values():
            parent = self._parent(path, sweep)
            for name in OutputFolder(path).own_files(SUMMARY_OUTPUTS):
                client.log_artifact(parent, str(path / name))
            states = {job.state for job in jobs if job.metadata["sweep"] == sweep["id"]}
            if "running" not in states:
                client.set_terminated(parent, "FINISHED" if states <= {"finished"} else "FAILED")

    def _tagged(self, tag: str, value: str) -> list[Any]:
        client, experiment = self._opened
        if not re.fullmatch(r"\w+", value):
            raise ValueError(f"{self.root} holds a damaged {JOB} or {SWEEP}")
        return client.search_runs([experiment], f"tags.`{tag}` = '{value}'")

    def _parent(self, path: Path, sweep: Mapping[str, Any]) -> str:
        if sweep["id"] not in self._parents:
            client, experiment = self._opened
            with _only_uploader(path):
                runs = self._tagged(_SWEEP, sweep["id"]) or [
                    client.create_run(experiment, None, {_SWEEP: sweep["id"]}, sweep["name"])
                ]
            self._parents[sweep["id"]] = runs[0].info.run_id
        return self._parents[sweep["id"]]

    def _log_job(self, job: StoredJob) -> None:
        assert job.path
        client, experiment = self._opened
        metadata, result = job.metadata, job.result
        slot = digest(metadata["sweep"] or metadata["started"], metadata["overrides"])
        content = result["id"] if result else digest(metadata["started"], job.state)
        status = {"finished": "FINISHED", "failed": "FAILED", "killed": "KILLED"}[job.state]
        tags = metadata["names"] | {_SLOT: slot, _CONTENT: content}
        if result:
            tags |= result["names"] | {"data": result["data"]["name"], "device": result["device"]}
            tags |= {"verdict": result["verdict"]} if result["verdict"] else {}
        name = " ".join(filter(None, map(tags.get, ("dataset", "target", "defense", "adversary"))))
        if metadata["sweep"] in self._sweeps:
            path, sweep = self._sweeps[metadata["sweep"]]
            tags["mlflow.parentRunId"] = self._parent(path, sweep)
            for key, value in metadata["overrides"].items():
                if key not in tags and any(other.get(key) != value for other in sweep["jobs"]):
                    name += f" {key}={value}"
        with _only_uploader(job.path):
            for run in self._tagged(_SLOT, slot):
                if (run.data.tags[_CONTENT], run.info.status) == (content, status):
                    return
                if run.info.status != "FINISHED":
                    client.delete_run(run.info.run_id)
            start = int(1000 * metadata["started"])
            run = client.create_run(experiment, start, tags, name[:250] or "job").info
            end = start + int(1000 * (result["seconds"] if result else 0))
            if result:
                self._log_result(run, job.path, result, end)
            else:
                client.set_tag(run.run_id, "mlflow.note.content", job.shareable_reason[:5000])
            client.set_terminated(run.run_id, status, end)

    def _log_result(self, run: Any, folder: Path, result: Mapping[str, Any], end: int) -> None:
        from mlflow.entities import Metric, Param

        figures = _flat({key: result[key] for key in _LOGGED}, "/")
        metrics = [Metric(k, float(v), end, 0) for k, v in figures if isinstance(v, int | float)]
        trainings: Any = read_json(folder / STAGES / "target/training.json")
        for step, loss in enumerate(trainings[0]["losses"] if trainings else []):
            metrics.append(Metric("target/loss", loss, end, step + 1))
        params = [Param(key, str(value)) for key, value in _flat(result["config"], ".")]
        self.open().log_batch(run.run_id, metrics, params)
        with tempfile.TemporaryDirectory() as staging:
            for name, source in self._artifacts(OutputFolder(folder)).items():
                Path(staging, name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(folder / source, Path(staging, name))
            self.open().log_artifacts(run.run_id, staging)

    def _artifacts(self, folder: OutputFolder) -> dict[str, str]:
        """Each artifact's source among the job's files. Only those listed here leave the folder."""
        wanted = [RESULT, STAGES, *([SCORES, RECORDS_PAGE] if self.tracking.records else [])]
        sources = {name.removeprefix(f"{STAGES}/"): name for name in folder.own_files(wanted)}
        # In a result of version 0.1, report.html has ids. The second report never has any.
        has_second = (folder.path / SHAREABLE_REPORT).exists()
        for name in folder.own_files([SHAREABLE_REPORT if has_second else REPORT]):
            sources[REPORT] = name
        return sources


def _only_uploader(folder: Path) -> AbstractContextManager[Any]:
    """Keeps two uploads of one folder from both finding it missing."""
    return FileLock(folder / ".uploading") if os.access(folder, os.W_OK) else nullcontext()


def _flat(node: Mapping[str, Any], separator: str, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Leaves under keys that MLflow accepts: one bad key would lose the whole batch."""
    for name, value in node.items():
        key = prefix + re.sub(r"[^\w.\- ]", "_", name)
        if isinstance(value, Mapping):
            yield from _flat(value, separator, key + separator)
        else:
            yield key, value
