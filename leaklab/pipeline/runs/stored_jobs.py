"""Finding the jobs under a folder, finished or not. It needs neither Hydra nor torch."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from leaklab.files import read_json
from leaklab.pipeline.runs.output_folder import FAILURE, RESULT, OutputFolder, folders_under

GATE_STATUS: dict[str | None, int] = {None: 4, "pass": 0, "fail": 3, "inconclusive": 4}
State = Literal["finished", "failed", "killed", "running", "not started"]
Scope = Literal["job", "sweep", "all"]
"""Of the jobs under a folder: the folder's own, those of the folder's sweep, or all of them."""


@dataclass(frozen=True)
class SummaryMetrics:
    """
    Which of an audit's metrics a sweep's summary shows. Each result stores them.

    Attributes:
        plotted: Each has a figure, and a column in the table.
        against_utility: Those that are also drawn against the targets' accuracy.
        listed: Further columns of the table.
    """

    plotted: tuple[str, ...]
    against_utility: tuple[str, ...] = ()
    listed: tuple[str, ...] = ()


MEMBERSHIP_METRICS = SummaryMetrics(
    plotted=("auc", "tpr_at_fpr_0.01", "macro_precision", "macro_recall"),
    against_utility=("auc", "tpr_at_fpr_0.01"),
    listed=("aupr", "controls/blind/auc", "controls/untrained/auc", "controls/loss/auc"),
)
PROPERTY_METRICS = SummaryMetrics(
    plotted=("accuracy", "estimate", "f1"),
    against_utility=("accuracy",),
    listed=("subgroup_f1", "seconds"),
)


@dataclass(frozen=True)
class StoredJob:
    """
    A job as its folder shows it.

    Attributes:
        metadata: The content of `job.json`: its `overrides`, `names`, `tracking` and `sweep`.
        reason: Why it has no result. For a failed job it may quote the data.
    """

    path: Path | None
    metadata: dict[str, Any]
    state: State
    result: dict[str, Any] | None = None
    reason: str = ""

    @property
    def shareable_reason(self) -> str:
        """Why it has no result, in words that the job declared free of data."""
        if self.state != "failed":
            return self.reason
        return self.metadata.get("failure", "Its message is in the job's failure.txt.")

    @property
    def settings(self) -> str:
        """Its overrides, as on a command line."""
        return " ".join(f"{key}={value}" for key, value in self.metadata["overrides"].items())


def gate_status(result: Any) -> int:
    """A stored result's exit status. With a gate, it is 0 for a pass alone."""
    return GATE_STATUS[result["verdict"]] if result["config"]["gate"] else 0


def read_sweeps(root: Path, scope: Scope = "all") -> Iterator[tuple[Path, dict[str, Any]]]:
    """The folder and the plan of each sweep in the scope."""
    for path in {"job": [], "sweep": [root], "all": folders_under(root)}[scope]:
        if sweep := OutputFolder(path).sweep():
            yield path, sweep


def job_folders(root: Path, scope: Scope = "all") -> Iterator[tuple[Path, dict[str, Any]]]:
    """The folder and the metadata of each job in the scope that has started."""
    sweep = OutputFolder(root).sweep()
    for path in [root] if scope == "job" else folders_under(root):
        metadata = OutputFolder(path).metadata()
        if metadata and (scope != "sweep" or (sweep and metadata["sweep"] == sweep["id"])):
            yield path, metadata


def read_job(path: Path, metadata: dict[str, Any]) -> StoredJob:
    """The job in this folder, with its result if it has one."""
    running = OutputFolder(path).is_in_use()
    if result := read_json(path / RESULT):
        return StoredJob(path, metadata, "finished", _with_later_keys(result))
    if (path / FAILURE).exists():
        return StoredJob(
            path, metadata, "failed", reason=(path / FAILURE).read_text("utf-8").strip()
        )
    if running:
        return StoredJob(path, metadata, "running", reason="It is still running.")
    return StoredJob(path, metadata, "killed", reason="It was stopped before it wrote a result.")


def read_jobs(root: Path, scope: Scope = "all") -> list[StoredJob]:
    """The jobs that started, then those that a sweep planned and never started."""
    jobs = [read_job(path, metadata) for path, metadata in job_folders(root, scope)]
    started = {
        (job.metadata["sweep"], frozenset(job.metadata["overrides"].items())) for job in jobs
    }
    for _, sweep in read_sweeps(root, scope):
        for overrides in sweep["jobs"]:
            if (sweep["id"], frozenset(overrides.items())) not in started:
                metadata = {"overrides": overrides, "sweep": sweep["id"]}
                jobs.append(StoredJob(None, metadata, "not started", reason="It has not started."))
    return jobs


def _with_later_keys(result: dict[str, Any]) -> dict[str, Any]:
    """A result of version 0.1, with the keys that format 1 has gained since. Its file stays."""
    if "audit" in result:
        return result
    if "property" in result:
        return result | {"audit": "property", "summary_metrics": asdict(PROPERTY_METRICS)}
    for name, metrics in result["attacks"].items():
        mode = result["config"]["adversary"].get(name, {}).get("mode", "online")
        metrics["is_strong"] = name in ("lira", "rmia", "meta") and mode == "online"
    return result | {"audit": "membership", "summary_metrics": asdict(MEMBERSHIP_METRICS)}
