"""The figure that fits a sweep's axes: bars, curves or a heat map."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from leaklab.pipeline.reporting.plots import as_svg, canvas, legend_beside, styled
from leaklab.pipeline.reporting.wording import metric_name
from leaklab.pipeline.summary.table import TARGET, Summary

_MAX_SERIES = 16
_MARKERS = "osD^v<>P"


def labels(rows: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """One text per row. A number is shown with the name of its setting, and data by its name."""
    parts = []
    for column in columns:
        if column == "dataset":
            parts.append(rows["data"].str.replace(r" \(a subset.*", " (subset)", regex=True))
        else:
            named = _is_numeric(rows[column]) and len(columns) > 1
            prefix = f"{column.rpartition('.')[2]}=" if named else ""
            parts.append(prefix + rows[column])
    return pd.concat(parts, axis=1).agg(", ".join, axis=1) if parts else rows["data"]


def fitting_plots(summary: Summary, metric: str) -> Iterator[Markup]:
    """One metric along the sweep's axes, as bars, curves or heat maps."""
    rows = summary.table[summary.table["metric"] == metric]
    axes: list[str] = []
    for axis in summary.axes:
        # An axis that follows from the others, as a property's data set does, adds nothing.
        if rows.groupby([*axes, axis]).ngroups > (rows.groupby(axes).ngroups if axes else 1):
            axes.append(axis)
    numeric = [axis for axis in axes if _is_numeric(rows[axis])]
    adversary = ["adversary"] if rows["adversary"].nunique() > 1 else []
    crossed = len(axes) == 2 and (set(rows[axes[0]]) & set(rows[axes[1]]))
    if len(axes) == 2 and (len(numeric) == 2 or (crossed and not numeric)):
        for name, part in rows.groupby("adversary", sort=False):
            yield _heat_map(part, axes, f"{metric_name(metric)}: {name}")
        return
    along = max(numeric or axes[:1], key=lambda axis: rows[axis].nunique(), default="adversary")
    series = [axis for axis in [*axes, *adversary] if axis != along]
    groups = list(rows.groupby(labels(rows, series) if series else "adversary", sort=False))
    for first in range(0, len(groups), _MAX_SERIES):
        draw = _curves if numeric else _bars
        yield draw(groups[first : first + _MAX_SERIES], along, metric_name(metric))


def _is_numeric(column: pd.Series) -> bool:
    return bool(pd.to_numeric(column, errors="coerce").notna().all())


def _errors(rows: pd.DataFrame) -> list[Any]:
    return [(rows["mean"] - rows["low"]).clip(0), (rows["high"] - rows["mean"]).clip(0)]


def _mark_published(axes: Axes, x: Any, y: Any) -> None:
    if np.isfinite(np.asarray(x, float) + np.asarray(y, float)).any():
        label = "" if "published" in axes.get_legend_handles_labels()[1] else "published"
        axes.plot(x, y, "D", color="white", markeredgecolor="black", zorder=5, label=label)


@styled()
def _bars(groups: list[tuple[Any, pd.DataFrame]], along: str, title: str) -> Markup:
    names = pd.Index(pd.concat([labels(rows, [along]) for _, rows in groups]).unique())
    axes = canvas(7.5, 1.1 + 0.17 * len(names) * (len(groups) + 1))
    step = 0.85 / len(groups)
    for index, (name, rows) in enumerate(groups):
        places = names.get_indexer(labels(rows, [along])) + (index + 0.5) * step - 0.425
        hatch = "/" if index >= 8 else ""  # The colours repeat after eight.
        axes.barh(places, rows["mean"], step, xerr=_errors(rows), label=name, hatch=hatch)
        _mark_published(axes, rows["published"], places)
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.set_xlabel(title)
    legend_beside(axes)
    return as_svg(axes)


@styled()
def _curves(groups: list[tuple[Any, pd.DataFrame]], along: str, title: str) -> Markup:
    axes = canvas(7.5, 3.6)
    for index, (name, rows) in enumerate(groups):
        rows = rows.sort_values(along, key=pd.to_numeric)
        x = pd.to_numeric(rows[along])
        style = "o-" if index < 8 else "s--"
        axes.errorbar(x, rows["mean"], _errors(rows), fmt=style, markersize=4, label=name)
        _mark_published(axes, x, rows["published"])
    axes.set(xlabel=along, ylabel=title)
    legend_beside(axes)
    return as_svg(axes)


@styled()
def _heat_map(rows: pd.DataFrame, pair: Sequence[str], title: str) -> Markup:
    (y, down), (x, across) = (pd.factorize(labels(rows, [axis])) for axis in pair)
    grid = np.full((len(down), len(across)), np.nan)
    grid[y, x] = rows["mean"]
    axes = canvas(2.4 + 0.55 * len(across), 1.8 + 0.42 * len(down))
    axes.pcolormesh(grid, cmap="Blues")
    dark = 0.4 * np.nanmin(grid) + 0.6 * np.nanmax(grid)
    for row, column, value, published in zip(y, x, rows["mean"], rows["published"], strict=True):
        text = f"{value:.2f}" + ("" if np.isnan(published) else f"\n({published:.2f})")
        colour = "white" if value > dark else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=8)
    axes.set_xticks(np.arange(len(across)) + 0.5, across, rotation=40, ha="right")
    axes.set_yticks(np.arange(len(down)) + 0.5, down)
    axes.invert_yaxis()
    axes.set(title=title, ylabel=pair[0], xlabel=pair[1])
    return as_svg(axes)


def _with_utility(summary: Summary, metric: str) -> pd.DataFrame:
    """The attacks' rows for `metric`, with the target's figures as further columns."""
    table, keys = summary.table, [*summary.axes, "data"]
    utility = table[table["adversary"] == TARGET].pivot(index=keys, columns="metric", values="mean")
    return table[(table["metric"] == metric) & (table["adversary"] != TARGET)].join(
        utility, on=keys
    )


@styled()
def _scatter(rows: pd.DataFrame, x: pd.Series, points: Sequence[str], **texts: str) -> Markup:
    """Colour shows the setting, and shape the adversary."""
    axes = canvas(7.5, 3.8)
    shapes = dict(zip(rows["adversary"].unique(), _MARKERS * 4, strict=False))
    for index, (name, part) in enumerate(rows.groupby(labels(rows, points), sort=False)):
        colour = f"C{index % 8}"
        axes.plot([], [], "-", linewidth=6, color=colour, label=name)
        for adversary, of_adversary in part.groupby("adversary", sort=False):
            style = shapes[adversary]
            axes.errorbar(
                x[of_adversary.index],
                of_adversary["mean"],
                _errors(of_adversary),
                fmt=style,
                color=colour,
            )
    for adversary, shape in shapes.items():
        axes.plot([], [], shape, color="#555", label=adversary)
    axes.set(**texts)
    legend_beside(axes)
    return as_svg(axes)


def defense_plots(summary: Summary, metric: str) -> Iterator[Markup]:
    """Leakage against accuracy, for each setting of the axes that are not a defense's."""
    defenses = [axis for axis in summary.axes if axis.startswith("defense")]
    rows = _with_utility(summary, metric)
    if defenses and len(rows):
        others = [axis for axis in summary.axes if axis not in defenses]
        for name, part in rows.groupby(labels(rows, others), sort=False):
            texts = {"xlabel": "Test accuracy", "ylabel": metric_name(metric), "title": str(name)}
            yield _scatter(part, part["test_accuracy"], defenses, **texts)


def gap_plots(summary: Summary) -> Iterator[Markup]:
    """Leakage against the gap between training and test accuracy, for each data set."""
    rows = _with_utility(summary, "macro_recall")
    if "dataset" in summary.axes and len(rows):
        gap = rows["train_accuracy"] - rows["test_accuracy"]
        yield _scatter(
            rows, gap, ["dataset"], xlabel="Train − test accuracy", ylabel="Macro recall"
        )
