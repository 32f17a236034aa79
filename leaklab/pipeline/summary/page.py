"""`summary.html`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leaklab.pipeline.reporting.pages import render_page
from leaklab.pipeline.reporting.wording import metric_name
from leaklab.pipeline.runs.stored_jobs import StoredJob
from leaklab.pipeline.summary.embedding import embedding_plots
from leaklab.pipeline.summary.plots import defense_plots, fitting_plots, gap_plots
from leaklab.pipeline.summary.table import TARGET, Summary

_UTILITY = r"(train|test)_.*|(subgroup_)?f1"


def render_summary(summary: Summary, jobs: Sequence[StoredJob], name: str) -> str:
    """The page of a sweep: its unfinished jobs, its figures and its tables."""
    table, results = summary.table, [job.result for job in jobs if job.result]
    present = set(table["metric"])

    def wanted(role: str) -> list[str]:
        names = (metric for result in results for metric in result["summary_metrics"][role])
        return [metric for metric in dict.fromkeys(names) if metric in present]

    leakage = wanted("against_utility") if "test_accuracy" in present else []
    sections = {
        "Figures": [plot for key in wanted("plotted") for plot in fitting_plots(summary, key)],
        "Leakage against accuracy": [
            plot for key in leakage for plot in defense_plots(summary, key)
        ],
        "Leakage against overfitting": list(gap_plots(summary))
        if "train_accuracy" in present
        else [],
        "Features": list(embedding_plots(jobs)),
    }
    listed = {
        *wanted("plotted"),
        *wanted("listed"),
        *table.loc[table["published"].notna(), "metric"],
    }
    is_target = table["adversary"] == TARGET
    attacks = [metrics for result in results for metrics in result["attacks"].values()]
    strengths = [metrics["is_strong"] for metrics in attacks if "is_strong" in metrics]
    compares_defenses = any(axis.startswith("defense") for axis in summary.axes)
    return render_page(
        "summary.html",
        title=name,
        jobs=jobs,
        tables={
            "Attacks": _wide(summary, ~is_target & table["metric"].isin(listed)),
            "Targets": _wide(
                summary, is_target & table["metric"].astype(str).str.fullmatch(_UTILITY)
            ),
        },
        sections=sections,
        lacks_strong_attack=compares_defenses and strengths and not any(strengths),
    )


def _wide(summary: Summary, chosen: Any) -> list[list[str]]:
    """A header, then one row per setting and adversary."""
    rows = summary.table[chosen]
    keys = [*(axis for axis in summary.axes if axis != "dataset"), "data", "adversary"]
    metrics = list(rows["metric"].unique())
    lines = []
    for place, part in rows.groupby(keys, sort=False):
        cells = {
            row.metric: f"{row.mean:.3f} [{row.low:.3f}, {row.high:.3f}]"
            + ("" if np.isnan(row.published) else f" published {row.published:g}")
            for row in part.itertuples()
        }
        lines.append([*place, str(part["seeds"].max()), *(cells.get(m, "") for m in metrics)])
    return [[*keys, "seeds", *map(metric_name, metrics)], *lines] if lines else []
