"""The figures of a membership report."""

from collections.abc import Mapping, Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from leaklab.pipeline.audits.membership.verdict.policy import Policy
from leaklab.pipeline.reporting.plots import COLOURS, as_svg, styled
from leaklab.pipeline.stats.intervals import proportion
from leaklab.pipeline.stats.metrics import Roc

_POINTS = 400


@styled()
def roc_plot(
    curves: Mapping[str, Roc], banded: str, band: Sequence[np.ndarray], policy: Policy | None
) -> Markup:
    """The ROC curves on logarithmic axes, with a band around one, and the policy's limit."""
    figure = Figure(figsize=(6.4, 4.4))
    axes = figure.add_axes((0.14, 0.11, 0.61, 0.86), xscale="log", yscale="log")
    ticks = 10.0 ** np.arange(-max(2, int(np.ceil(-np.log10(10 * band[0][0]) - 1e-9))), 1)
    for place, (name, roc) in enumerate(curves.items()):
        rates = np.maximum([roc.fpr, roc.tpr], ticks[0] / 10)
        style = "-" if place < len(COLOURS) else ":"
        (line,) = axes.step(*rates, style, where="post", label=name)
        if name == banded:
            fpr, low, high = np.maximum(band, ticks[0] / 10)
            axes.fill_between(
                fpr, low, high, color=line.get_color(), alpha=0.15, label="its 95% band"
            )
    if policy:
        axes.plot(policy.fpr, policy.max_tpr, "kx", label="the limit")
    axes.plot(ticks, ticks, color="#888", linestyle="--", linewidth=1, label="chance")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks, [f"{100 * tick:g}%" for tick in ticks])
        axis.set_minor_locator(NullLocator())
    axes.set(xlim=(ticks[0], 1), ylim=(ticks[0], 1.1))
    axes.set(xlabel="Non-members wrongly called members (FPR)", ylabel="Members found (TPR)")
    axes.grid(color="#e4e4e4")
    axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1))
    return as_svg(axes)


@styled()
def score_histogram(name: str, scores: np.ndarray, is_member: np.ndarray) -> Markup:
    """Both sides' scores. The outer 1% at each end shares a bin, or it would hide the rest."""
    clipped = np.clip(scores, *np.quantile(scores, [0.01, 0.99]))
    low, high = clipped.min(), clipped.max()
    margin = 0.5 if np.isclose(low, high, rtol=1e-9, atol=1e-200) else 0
    edges = np.linspace(low - margin, high + margin, 41)
    axes = _small_axes()
    for label, side in (("members", is_member), ("non-members", ~is_member)):
        shares = 100 * np.histogram(clipped[side], edges)[0] / side.sum()
        axes.stairs(shares, edges, fill=True, alpha=0.55, label=label)
    axes.set(title=name, xlabel="Score", ylabel="% of the records")
    axes.locator_params(nbins=4)
    axes.legend(loc="upper left", fontsize=8)
    return as_svg(axes)


def _small_axes() -> Axes:
    return Figure(figsize=(3.6, 2.4)).add_axes((0.15, 0.19, 0.82, 0.69))


@styled()
def reliability_plot(probabilities: np.ndarray, is_member: np.ndarray) -> Markup:
    """The true share of members against the probability that an attack gives."""
    axes, bins = _small_axes(), np.minimum(10 * probabilities, 9).astype(int)
    points = [
        (
            probabilities[rows].mean(),
            is_member[rows].mean(),
            *proportion(is_member[rows].sum(), rows.sum()),
        )
        for rows in (bins == number for number in np.unique(bins))
    ]
    said, found, low, high = np.array(points).T
    axes.plot([0, 1], [0, 1], color="#888", linestyle="--", linewidth=1)
    axes.errorbar(said, found, [found - low, high - found], fmt="o-", markersize=3)
    axes.set(title="Reliability", xlabel="Probability given", ylabel="Share of members")
    return as_svg(axes)


@styled()
def projection_plots(features: np.ndarray, is_member: np.ndarray) -> list[Markup]:
    """A sample of an attack's features in two dimensions, by PCA and by t-SNE."""
    from leaklab.pipeline.reporting.projections import pca, tsne

    features, is_member = features[:_POINTS], is_member[:_POINTS]
    standard = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-12)
    drawn = []
    for title, project in (("PCA", pca), ("t-SNE", tsne)):
        if len(features) > 4 and standard.any():
            axes, plane = _small_axes(), project(standard)
            for label, side in (("members", is_member), ("non-members", ~is_member)):
                axes.plot(*plane[side].T, ".", markersize=3, alpha=0.6, label=label)
            axes.set(title=f"{title} of the features", xticks=[], yticks=[])
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2)
            drawn.append(as_svg(axes))
    return drawn
