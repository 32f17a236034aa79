"""What a job prints when it is done."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from leaklab.files import shown
from leaklab.pipeline.output_folder import REPORT, RESULT, SCORES
from leaklab.pipeline.wording import COLUMNS, metric_name, notes, title, with_interval


def summary(result: Mapping[str, Any], folder: Path) -> str:
    data, target = result["data"], result["target"]
    rows = [["Adversary", *map(metric_name, COLUMNS)]]
    for name, figures in result["attacks"].items():
        rows.append([name, *(with_interval(figures, column) for column in COLUMNS)])
    folder = shown(folder)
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
            f"Report:  {folder / REPORT}",
            f"Figures: {folder / RESULT}",
            f"Scores:  {folder / SCORES}",
        ]
    )


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
