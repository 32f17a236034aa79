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

from leaklab.data.user_table import LiveTable
from leaklab.errors import InputError
from leaklab.models.supplied.own_model import LiveModel
from leaklab.pipeline import console
from leaklab.pipeline.arguments import explain
from leaklab.pipeline.build import compose, read_options, resolve
from leaklab.pipeline.game import Outcome
from leaklab.pipeline.job import Job, write_files
from leaklab.pipeline.output_folder import JOB, REPORT, OutputFolder
from leaklab.pipeline.tracking import remembered, upload
from leaklab.settings import listed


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
        leaklab.errors.LeaklabError: With the cause and the cure.
    """
    started, rest = time.time(), dict(settings or {})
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
            raise InputError(explain(ValueError(f"Could not override '{key}'"), words)) from error
    values = resolve(config)
    options = read_options(values)
    table = {"data": data, "label": label, "member": member, "id": id}
    live = {
        "dataset": _only_fields(LiveTable, values["dataset"] | table),
        "target": _only_fields(
            LiveModel, values["target"] | {"model": model, "train_function": train_function}
        ),
    }
    names = {"dataset": "table", "target": type(model).__name__}
    names["defense"] = ",".join(values["defense"]) or "none"
    overrides = groups | {key: str(value) for key, value in rest.items()}
    job = Job(values, options, names, overrides, started, live)
    folder = OutputFolder(Path(output_dir).expanduser()) if output_dir else None
    if folder:
        folder.retire_results()
    result, outcome = job.prepare().run()
    if folder:
        card = {"sweep": None, "names": names, "overrides": overrides, "started": started}
        folder.write_json(JOB, card | {"tracking": remembered(options.tracking)})
        write_files(result, outcome, folder)
        upload(options.tracking, folder.path)
    return Report(result, outcome)


def _only_fields(kind: Any, node: Mapping[str, Any]) -> dict[str, Any]:
    own = {name: value for name, value in node.items() if name in kind.model_fields}
    return own | {"_target_": f"{kind.__module__}.{kind.__name__}"}
