"""What a job prints when it is done."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from leaklab.files import shown
from leaklab.pipeline.reporting.wording import (
    COLUMNS,
    PROPERTY_COLUMNS,
    achievement,
    headline,
    metric_name,
    notes,
    title,
    with_interval,
)
from leaklab.pipeline.runs.output_folder import RECORDS_PAGE, REPORT, RESULT, SCORES


def summary(result: Mapping[str, Any], folder: Path | None) -> str:
    attacks = result["attacks"]
    wanted = PROPERTY_COLUMNS if "property" in result else COLUMNS
    columns = [column for column in wanted if any(column in f for f in attacks.values())]
    rows = [["Adversary", *map(metric_name, columns)]]
    for name, figures in attacks.items():
        rows.append([name, *(with_interval(figures, column) for column in columns)])
        for control, own in figures.get("controls", {}).items():
            rows.append([f"  {control} control", *(with_interval(own, c) for c in columns)])
    lines = [f"{title(result)}: {headline(result)}", "", *table(rows), ""]
    lines += ["Brackets are 95% intervals.", *notes(result)]
    if verdict := result["verdict"]:
        lines += ["", f"Verdict: {verdict}. {achievement(result)}"]
        lines += [f"  {reason}" for reason in result["assessment"]["reasons"]]
        lines += ["  A pass covers these attacks only."] * (verdict == "pass")
    if folder:
        files = {"Report: ": REPORT, "Figures:": RESULT, "Scores: ": SCORES}
        if "property" not in result:
            files["Records:"] = RECORDS_PAGE
        lines += ["", *(f"{label} {shown(folder) / name}" for label, name in files.items())]
    return "\n".join(lines)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
