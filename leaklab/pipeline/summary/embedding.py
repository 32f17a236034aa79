"""The attack features of several jobs in one plane."""

from collections.abc import Iterator, Sequence

import pandas as pd
from markupsafe import Markup

from leaklab.pipeline.reporting.plots import as_svg, canvas, legend_beside, styled
from leaklab.pipeline.runs.output_folder import FEATURES
from leaklab.pipeline.runs.stored_jobs import StoredJob

_PER_JOB = 300
_MAX_JOBS = 8


def embedding_plots(jobs: Sequence[StoredJob]) -> Iterator[Markup]:
    """One job per data set, from those that kept their features."""
    files = {
        job.result["data"]["name"]: job.path / FEATURES
        for job in reversed(jobs)
        if job.result and job.path and (job.path / FEATURES).exists()
    }
    samples = []
    for name, file in list(files.items())[::-1][:_MAX_JOBS]:
        table = pd.read_csv(file)
        table = table[table["adversary"] == table["adversary"].iloc[0]]
        samples.append(table.sample(min(_PER_JOB, len(table)), random_state=0).assign(data=name))
    if samples:
        yield _draw(pd.concat(samples, ignore_index=True).dropna(axis=1))


@styled()
def _draw(table: pd.DataFrame) -> Markup:
    from leaklab.pipeline.reporting.projections import tsne

    plane = tsne(table.drop(columns=["adversary", "is_member", "data"]).to_numpy())
    axes = canvas(8, 4.6)
    for index, (name, rows) in enumerate(table.groupby("data", sort=False)):
        for is_member, marker, side in ((1, "o", "members"), (0, "x", "non-members")):
            points = plane[rows.index[rows["is_member"] == is_member]].T
            axes.plot(*points, marker, label=f"{name}: {side}", markersize=3, color=f"C{index}")
    axes.set(xticks=[], yticks=[], title="t-SNE of the attack's features")
    legend_beside(axes)
    return as_svg(axes)
