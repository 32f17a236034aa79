"""`leaklab.audit`: the command's audit, for a model and data that are already in memory."""

import html
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from leaklab.data.user.dataset import InMemoryTable
from leaklab.errors import LeaklabError, SettingError
from leaklab.models.external.model_file import InMemoryModel
from leaklab.pipeline.audits.base import Outcome
from leaklab.pipeline.cli.arguments import explain, settings_given
from leaklab.pipeline.config.builder import compose, read_options, resolve
from leaklab.pipeline.job import Job, write_files
from leaklab.pipeline.reporting import console
from leaklab.pipeline.runs.output_folder import JOB, REPORT, File, OutputFolder
from leaklab.pipeline.tracking.client import serialise_tracking, upload
from leaklab.settings import listed

_GIVEN_AS_ARGUMENTS = ("dataset.path", "dataset.label", "dataset.member", "target.path")
_FOR_FILES = ("target.trusted", "target.module", "target.arguments")


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """`result` is the content of `result.json`. In a notebook, it displays as the HTML report."""

    result: dict[str, Any]
    _outcome: Outcome

    @property
    def verdict(self) -> str | None:
        return self.result["verdict"]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row per record, in the order given."""
        return self._outcome.table()

    @cached_property
    def html(self) -> str:
        return next(f.content for f in self._outcome.files(self.result) if f.name == REPORT)

    def __repr__(self) -> str:
        return console.summary(self.result, None)

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 48rem; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


class GateError(LeaklabError):
    """With `gate` set, the verdict is not a pass. `report` holds the whole audit."""

    def __init__(self, report: Report) -> None:
        reasons = " ".join(report.result["assessment"]["reasons"])
        super().__init__(f"The verdict is {report.verdict}. {reasons}")
        self.report = report


def audit(
    model: Any,
    data: pd.DataFrame | np.ndarray,
    label: Any,
    member: Any,
    *,
    id: Any = None,
    adversary: str | Sequence[str] | None = None,
    train_function: Any = None,
    output_dir: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Report:
    """
    Audit a fitted model. Neither it nor the data is changed.

    Args:
        model: A scikit-learn classifier or pipeline, a torch module, or a function of the rows.
        data: One row per record, members and non-members together.
        label: A column's name, or one value per row. Likewise `member` and `id`.
        member: Whether the model was trained on the row.
        train_function: For a torch module, `train(module, inputs, labels)`.
        output_dir: Also write the job's files there, and log them to MLflow.
        settings: Any of the command's, such as `{"shadows.count": 32, "report.by": ["sex"]}`.

    Raises:
        leaklab.errors.LeaklabError: With the cause and the cure. With `{"gate": True}`, also
            for any verdict but a pass; its `report` then holds the audit.
    """
    started, rest = time.time(), dict(settings or {})
    output_dir = output_dir or rest.pop("output_dir", None)
    if adversary and "adversary" in rest:
        raise SettingError("Give the adversary once: as an argument, or in settings.")
    _refuse_unused(rest, writes_files=output_dir is not None)
    chosen = {"adversary": adversary} if adversary else {}
    chosen |= {
        group: rest.pop(group) for group in ("adversary", "defense", "policy") if group in rest
    }
    groups = {
        key: v if isinstance(v, str) else f"[{','.join(listed(v))}]" for key, v in chosen.items()
    }
    words = ["dataset=file", "target=file", *(f"{key}={value}" for key, value in groups.items())]
    config = compose(words)
    for key, value in {"dataset.path": None, "target.path": None, **rest}.items():
        try:
            OmegaConf.update(config, key, str(value) if isinstance(value, Path) else value)
        except OmegaConfBaseException as error:
            raise SettingError(explain(ValueError(f"Could not override '{key}'"), words)) from error
    values = resolve(config)
    options = read_options(values)
    table = {"data": data, "label": label, "member": member}
    table["id"] = values["dataset"]["id"] if id is None else id
    own = {"model": model, "train_function": train_function or values["target"]["train_function"]}
    live = {
        "dataset": _only_fields(InMemoryTable, values["dataset"] | table),
        "target": _only_fields(InMemoryModel, values["target"] | own),
    }
    names = {"dataset": "table", "target": type(model).__name__}
    names["defense"] = ",".join(values["defense"]) or "none"
    overrides = groups | settings_given([f"{key}={value}" for key, value in rest.items()])
    job = Job(values, options, names, overrides, started, live)
    if output_dir is None:
        report = Report(*job.prepare().run())
    else:
        report = _run_in(OutputFolder(Path(output_dir).expanduser()), job)
    if options.gate and report.verdict != "pass":
        raise GateError(report)
    return report


def _run_in(folder: OutputFolder, job: Job) -> Report:
    tracking = job.options.tracking
    with folder.held():
        folder.retire_results()
        result, outcome = job.prepare().run()
        metadata: dict[str, Any] = {"sweep": None, "names": job.names, "overrides": job.overrides}
        metadata |= {"started": job.started, "tracking": serialise_tracking(tracking)}
        folder.write(File.of_json(JOB, metadata))
        write_files(result, outcome, folder)
        upload(tracking, folder.path, "job")
    return Report(result, outcome)


def _refuse_unused(settings: Mapping[str, Any], writes_files: bool) -> None:
    """Settings of the command's that have no meaning for a model and data in memory."""
    nested = {
        f"{group}.{key}"
        for group, node in settings.items()
        if isinstance(node, Mapping)
        for key in node
    }
    for key in [*settings, *nested]:
        if key in _GIVEN_AS_ARGUMENTS or key == "output_dir":
            raise SettingError(f"leaklab.audit takes '{key}' as an argument, not as a setting.")
        if key in _FOR_FILES:
            raise SettingError(f"'{key}' is for a model's file, and this model is in memory.")
        if key.split(".")[0] in ("tracking", "keep_features") and not writes_files:
            raise SettingError(f"'{key}' has no use without output_dir. Give one, or unset it.")


def _only_fields(kind: Any, node: Mapping[str, Any]) -> dict[str, Any]:
    own = {name: value for name, value in node.items() if name in kind.model_fields}
    return own | {"_target_": f"{kind.__module__}.{kind.__name__}"}
