"""`leaklab.audit`: the command's audit, for a model and data that are already in memory."""

import html
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from leaklab.attacks.base import Attack
from leaklab.data.user.in_memory import InMemoryTable
from leaklab.errors import LeaklabError
from leaklab.models.external.objects import InMemoryModel
from leaklab.pipeline.config.builder import read_options
from leaklab.pipeline.config.job_config import build_job
from leaklab.pipeline.config.python_settings import config_from, worded_for_python
from leaklab.pipeline.folder_run import FolderRun
from leaklab.pipeline.job import Job
from leaklab.pipeline.job_result import JobResult
from leaklab.pipeline.runs.output_folder import OutputFolder
from leaklab.settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """A finished audit, whose typed result is `job`. In a notebook it displays as the report."""

    job: JobResult

    @property
    def verdict(self) -> str | None:
        """`pass`, `fail` or `inconclusive`, or None without a policy."""
        return self.job.result.verdict

    @cached_property
    def result(self) -> dict[str, Any]:
        """The content of `result.json`."""
        return self.job.to_json()

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row per record, in the order given."""
        return self.job.result.scores()

    @cached_property
    def html(self) -> str:
        """The content of `report.html`."""
        return self.job.result.report(self.job)

    def __repr__(self) -> str:
        return str(self.job)

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 48rem; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


class GateError(LeaklabError):
    """With `gate` set, the verdict is not a pass. `report` holds the whole audit."""

    def __init__(self, report: Report) -> None:
        super().__init__("\n".join(report.job.result.conclusion()))
        self.report = report


def audit(
    model: Any,
    data: Any,
    label: Any = None,
    member: Any = None,
    *,
    test: Any = None,
    id: Any = None,
    person: Any = None,
    weight: Any = None,
    adversary: str | Attack | Sequence[str | Attack] | None = None,
    train_function: Any = None,
    output_dir: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Report:
    """
    Audit a fitted model. Neither it nor the data is changed.

    Args:
        model: A fitted classifier or regressor of any library, or a function of the rows.
        data: One row per record: a pandas or polars DataFrame, an array, a tensor, or a torch
            Dataset of inputs and labels.
        label: A column's name, or one value per row. So are `member`, `id`, `person` and `weight`.
        member: Whether the model was trained on the row. Without it or `test`, every row was.
        test: In place of `member`, the rows that were held out: a frame with the same columns,
            or `(inputs, labels)`. `data` then holds the training rows alone.
        person: Whose row it is, if a person can have several. The audit is then of people.
        weight: The sample weights that the model was trained with.
        adversary: Attacks by name or as objects, such as `["rmia", Lira(mode="offline")]`.
        train_function: `fit(inputs, labels)`, which returns a model trained as this one was. For
            a torch module it may be `train(module, inputs, labels)`.
        output_dir: Also write the job's files there, and log them to MLflow.
        settings: Any of the command's, such as `{"shadows.count": 32, "report.by": ["sex"]}`.

    Raises:
        leaklab.errors.LeaklabError: With the cause and the cure. With `{"gate": True}`, also
            for any verdict but a pass; its `report` then holds the audit.
    """
    with worded_for_python():
        started = time.time()
        values, overrides = config_from(settings or {}, adversary, output_dir)
        table = {
            "data": data,
            "test": test,
            "label": label,
            "member": member,
            "id": id,
            "person": person,
            "weight": weight,
        }
        in_memory = {
            "dataset": _node(InMemoryTable, values["dataset"], table),
            "target": _node(
                InMemoryModel, values["target"], {"model": model, "train_function": train_function}
            ),
        }
        names = {"dataset": "table", "target": type(model).__name__}
        options = read_options(values)
        job = build_job(values, options, overrides, in_memory, names=names, started=started)
        report = Report(
            job.run() if options.output_dir is None else _run_in(options.output_dir, job)
        )
    if options.gate and report.verdict != "pass":
        raise GateError(report)
    return report


def _node(
    kind: type[Settings], settings: Mapping[str, Any], arguments: Mapping[str, Any]
) -> dict[str, Any]:
    """A config node for `kind`, from the settings of its counterpart for files."""
    node = {name: value for name, value in settings.items() if name in kind.model_fields}
    node |= {name: value for name, value in arguments.items() if value is not None}
    return node | {"_target_": f"{kind.__module__}.{kind.__name__}"}


def _run_in(folder: Path, job: Job) -> JobResult:
    metadata = {"names": job.names, "overrides": job.overrides, "started": job.started}
    run = FolderRun(OutputFolder(folder.expanduser()), metadata)
    with run.held():
        run.start(job.options.tracking)
        finished = run.finish(job)
    assert finished, "only a sweep skips a job"
    return finished
