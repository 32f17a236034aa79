"""Finding the jobs under a folder, finished or not. It needs neither Hydra nor torch."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from leaklab.pipeline.output_folder import FAILURE, JOB, PREVIOUS, RESULT, OutputFolder

SWEEP = "sweep.json"
SUMMARY_TABLE = "summary.csv"
SUMMARY_PAGE = "summary.html"

GATE_STATUS = {"pass": 0, "fail": 3, "inconclusive": 4}

State = Literal["finished", "failed", "killed", "running", "not started"]


@dataclass(frozen=True)
class Job:
    """
    Attributes:
        card: The content of `job.json`: its `overrides`, `names`, `tracking` and `sweep`.
        reason: Why it has no result.
    """

    path: Path | None
    card: dict[str, Any]
    state: State
    result: dict[str, Any] | None = None
    reason: str = ""

    @property
    def shareable_reason(self) -> str:
        """Without the cells that the message about a bad file or condition may quote."""
        last = re.sub(r"(never holds .*?\)\.) .*", r"\1", self.reason.splitlines()[-1])
        return re.sub(r"has '.*' in row", "has a bad value in row", last)

    @property
    def settings(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.card["overrides"].items())


def gate_status(result: Any) -> int:
    """A gate opens for a pass alone."""
    return GATE_STATUS.get(result["verdict"], 4) if result["config"]["gate"] else 0


def read_json(path: Path) -> dict[str, Any] | None:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def folders_with(name: str, root: Path) -> Iterator[Path]:
    """In the order of job numbers. Retired results are left out."""
    for folder, children, files in os.walk(root):
        wanted = (child for child in children if child != PREVIOUS and not child.startswith("."))
        children[:] = sorted(wanted, key=lambda child: (len(child), child))
        if name in files:
            yield Path(folder)


def read_job(path: Path) -> Job:
    card = read_json(path / JOB) or {"overrides": {}, "names": {}, "sweep": None, "started": 0}
    running = OutputFolder(path).is_in_use()
    if result := read_json(path / RESULT):
        return Job(path, card, "finished", result)
    if (path / FAILURE).exists():
        return Job(path, card, "failed", reason=(path / FAILURE).read_text("utf-8").strip())
    if running:
        return Job(path, card, "running", reason="It is still running.")
    return Job(path, card, "killed", reason="It was stopped before it wrote a result.")


def read_jobs(root: Path) -> list[Job]:
    """The jobs that started, then those that a sweep planned and never started."""
    jobs = [read_job(path) for path in folders_with(JOB, root)]
    started = {(job.card["sweep"], frozenset(job.card["overrides"].items())) for job in jobs}
    for folder in folders_with(SWEEP, root):
        sweep = read_json(folder / SWEEP) or {"jobs": []}
        for overrides in sweep["jobs"]:
            if (sweep["id"], frozenset(overrides.items())) not in started:
                card = {"overrides": overrides, "sweep": sweep["id"]}
                jobs.append(Job(None, card, "not started", reason="It has not started."))
    return jobs
