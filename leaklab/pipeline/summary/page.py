"""`summary.html`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leaklab.pipeline.reporting.pages import render_page
from leaklab.pipeline.reporting.wording import metric_name
from leaklab.pipeline.runs.stored_jobs import StoredJob
from leaklab.pipeline.summary.embedding import embedding_figures
from leaklab.pipeline.summary.plots import defense_figures, fitting_figures, gap_figures
from leaklab.pipeline.summary.table import TARGET, Summary

_MEMBERSHIP = ["auc", "tpr_at_fpr_0.01", "macro_precision", "macro_recall"]
_CONTROLS = ["aupr", "controls/blind/auc", "controls/untrained/auc", "controls/loss/auc"]
_PROPERTY = ["accuracy", "estimate"]
_UTILITY = ["train_accuracy", "test_accuracy", "test_error", "test_loss", "f1", "subgroup_f1"]
_STRONG = {"lira", "rmia", "meta"}


def render_summary(summary: Summary, jobs: Sequence[StoredJob], name: str) -> str:
    table = summary.table
    present = set(table["metric"])
    membership = "auc" in present
    drawn = [m for m in (_MEMBERSHIP if membership else [*_PROPERTY, "f1"]) if m in present]
    listed = {
        *drawn,
        *["subgroup_f1", "seconds"] * (not membership),
        *_CONTROLS,
        *table.loc[table["published"].notna(), "metric"],
    }
    leakage = [m for m in drawn if m in ("auc", "tpr_at_fpr_0.01", "accuracy")]
    sections = {
        "Figures": [f for metric in drawn for f in fitting_figures(summary, metric)],
        "Leakage against accuracy": [f for m in leakage for f in defense_figures(summary, m)]
        if "test_accuracy" in present
        else [],
        "Leakage against overfitting": list(gap_figures(summary))
        if "train_accuracy" in present
        else [],
        "Features": list(embedding_figures(jobs)),
    }
    weak = membership and any(axis.startswith("defense") for axis in summary.axes)
    own = table["adversary"] == TARGET
    return render_page(
        "summary.html",
        title=name,
        jobs=jobs,
        tables={
            "Attacks": _wide(summary, ~own & table["metric"].isin(listed)),
            "Targets": _wide(summary, own & table["metric"].isin(_UTILITY)),
        },
        sections=sections,
        lacks_strong_attack=weak and not _STRONG & set(table["adversary"]),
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
