"""`report.html`: one self-contained file, with aggregates only."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

import jinja2
import numpy as np

from leaklab.pipeline import wording
from leaklab.pipeline.charts import roc_chart, score_histogram
from leaklab.pipeline.membership import Audit
from leaklab.pipeline.metrics import Roc


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("leaklab.pipeline"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["with_interval"] = wording.with_interval
    environment.filters["thousands"] = "{:,}".format
    return environment


def render_report(result: Mapping[str, Any], audit: Audit) -> str:
    judged = {
        name: (scores[~np.isnan(scores)], audit.is_member[~np.isnan(scores)])
        for name, scores in audit.scores.items()
    }
    curves = {name: Roc.of(*pair).thinned() for name, pair in judged.items()}
    return (
        templates()
        .get_template("membership.html")
        .render(
            result=result,
            title=wording.title(result),
            notes=wording.notes(result),
            roc=roc_chart(curves, result["data"]["non_members"]),
            histograms=[score_histogram(name, *pair) for name, pair in judged.items()],
            config=json.dumps(result["config"], indent=2, ensure_ascii=False),
        )
    )
