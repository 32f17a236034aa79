"""Figures as inline SVG."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31"]


@contextmanager
def styled() -> Iterator[None]:
    """Draw in leaklab's style, whatever the caller has set in matplotlib."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rc("svg", fonttype="none", hashsalt="leaklab")
        matplotlib.rc("text", parse_math=False)
        matplotlib.rc("font", size=9)
        matplotlib.rc("legend", frameon=False)
        matplotlib.rc("axes.spines", top=False, right=False)
        matplotlib.rc("axes", prop_cycle=cycler(color=COLOURS))
        yield


def canvas(width: float, height: float) -> Axes:
    """Axes that make room for their labels."""
    return Figure(figsize=(width, height), layout="constrained").add_subplot()


def legend_beside(axes: Axes) -> None:
    """Put the legend to the right of the axes."""
    axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1), fontsize=8)


def as_svg(axes: Axes) -> Markup:
    """The axes' figure as an SVG element, with no date in it."""
    text, figure = io.StringIO(), axes.get_figure(root=True)
    assert figure
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"])
    )
    svg = text.getvalue()
    return Markup(svg[svg.index("<svg") :])
