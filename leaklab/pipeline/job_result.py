"""A finished job: its audit's result, and what it takes to repeat it."""

import platform
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import PurePath
from typing import Annotated, Any

import leaklab
from leaklab.conf.schema import PublishedFigures
from leaklab.models.external.provenance import Provenance
from leaklab.pipeline.audits.result import AuditResult
from leaklab.pipeline.reporting.console import aligned
from leaklab.pipeline.runs.output_folder import RESULT, STAGES, File
from leaklab.pipeline.runs.stored_jobs import SummaryMetrics
from leaklab.pipeline.stats.flatten import INLINE, NOT_STORED, to_json

RESULT_FORMAT = 1
_LIBRARIES = ("torch", "pytorch-lightning", "scikit-learn", "numpy")


@cache
def library_versions() -> dict[str, str]:
    """The versions of leaklab, Python and the libraries that shape a result."""
    versions = {"leaklab": leaklab.__version__, "python": platform.python_version()}
    return versions | {name: version(name) for name in _LIBRARIES}


@dataclass(frozen=True, eq=False, kw_only=True)
class JobResult:
    """
    The content of `result.json`.

    Attributes:
        audit: The name of the kind of audit.
        inputs: A digest of the data, the target and the code.
        published: Papers' figures, of which those that match this job stand beside its attacks'.
    """

    format: int = RESULT_FORMAT
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    audit: str
    result: Annotated[AuditResult, INLINE]
    models_trained: int
    training_seconds: float
    names: Mapping[str, str]
    config: Mapping[str, Any]
    overrides: Mapping[str, str]
    command: str | None
    inputs: str | None
    versions: Mapping[str, str] = field(default_factory=library_versions)
    started: float
    seconds: float
    published: Annotated[Sequence[PublishedFigures], NOT_STORED] = ()

    @property
    def title(self) -> str:
        """The model, its defenses and the data, in a few words."""
        settings = self.config["target"]
        source = str(settings.get("path") or settings.get("name") or "")
        target = source if ":/" in source else PurePath(source).name or self.names["target"]
        defense = "" if self.names["defense"] == "none" else f" with {self.names['defense']}"
        return f"{target}{defense} on {self.result.data.name}"

    @property
    def provenance(self) -> dict[str, Any]:
        """When the audit began, in UTC, and what identifies a user's model."""
        date = datetime.fromtimestamp(self.started, UTC).isoformat(timespec="seconds")
        return {"date": date, **to_json(self.result.provenance or Provenance())}

    def to_json(self) -> dict[str, Any]:
        """The result in format 1."""
        stored = to_json(self) | {"provenance": self.provenance}
        shown = self.result.summary_metrics or SummaryMetrics(self.result.table_metrics)
        stored["summary_metrics"] = to_json(shown)
        for name, metrics in stored["attacks"].items():
            facts = {**self.names, **self.overrides, "adversary": name}
            for entry in self.published:
                if entry.where.items() <= facts.items():
                    metrics.setdefault("published", {}).update(entry.figures)
        return stored

    def files(self) -> list[File]:
        """All that the job writes. `result.json` is last, so a folder that has it is complete."""
        stages = {"target": self.result.target, "shadows": self.result.shadows}
        trainings = [
            File.of_json(
                f"{STAGES}/{name}/training.json", [one.shareable for one in models.trainings]
            )
            for name, models in stages.items()
        ]
        return [*trainings, *self.result.files(self), File.of_json(RESULT, self.to_json())]

    def __str__(self) -> str:
        """The result as the console shows it."""
        result = self.result
        lines = [f"{self.title}: {result.headline()}", "", *aligned(result.table()), ""]
        lines += ["Brackets are 95% intervals.", *result.notes()]
        if conclusion := result.conclusion():
            lines += ["", *conclusion]
        return "\n".join(lines)
