"""What a job prints when it is done."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from leaklab.conf.schema import Tracking
from leaklab.pipeline.output_folder import REPORT, RESULT, SCORES
from leaklab.pipeline.tracking import without_secrets
from leaklab.pipeline.wording import COLUMNS, notes, title, with_interval


def summary(result: Mapping[str, Any], folder: Path) -> str:
    data, target = result["data"], result["target"]
    rows = [["Adversary", *COLUMNS.values()]]
    for name, figures in result["attacks"].items():
        rows.append([name, *(with_interval(figures, column) for column in COLUMNS)])
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    return "\n".join(
        [
            f"{title(result)}: {data['members']:,} members, {data['non_members']:,} non-members, "
            f"train accuracy {target['train_accuracy']:.3f}, test {target['test_accuracy']:.3f}",
            "",
            *table(rows),
            "",
            "Brackets are 95% intervals.",
            *notes(result),
            "",
            f"Report:  {shown / REPORT}",
            f"Figures: {shown / RESULT}",
            f"Scores:  {shown / SCORES}",
        ]
    )


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def ui_command(tracking: Tracking) -> str:
    words = ["leaklab-ui"]
    if tracking.uri:
        words.append(f"tracking.uri={without_secrets(tracking.uri)}")
    if tracking.experiment != Tracking().experiment:
        words.append(f"tracking.experiment={tracking.experiment}")
    return shlex.join(words)
