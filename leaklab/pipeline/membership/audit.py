"""The outcome of a membership game, and the files that show it."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from leaklab.pipeline import wording
from leaklab.pipeline.cache import Training
from leaklab.pipeline.game import File
from leaklab.pipeline.membership.charts import roc_chart, score_histogram
from leaklab.pipeline.metrics import Figures, Roc
from leaklab.pipeline.output_folder import FEATURES, REPORT, SCORES, STAGES
from leaklab.pipeline.pages import render_page
from leaklab.pipeline.spreadsheet import to_csv


@dataclass(frozen=True, eq=False)
class Audit:
    """
    Attributes:
        ids: The candidates, in the order of the data. `is_member` and `scores` follow it.
        scores: By adversary. NaN means not scored.
        features: What each attack model saw, for the adversaries that have one.
    """

    figures: Figures
    trainings: Mapping[str, list[Training]]
    ids: np.ndarray
    is_member: np.ndarray
    scores: Mapping[str, np.ndarray]
    features: Mapping[str, np.ndarray]

    def table(self) -> pd.DataFrame:
        return pd.DataFrame({"id": self.ids, "is_member": self.is_member * 1, **self.scores})

    def files(self, result: Mapping[str, Any]) -> Iterator[File]:
        judged = {
            name: (scores[~np.isnan(scores)], self.is_member[~np.isnan(scores)])
            for name, scores in self.scores.items()
        }
        curves = {name: Roc.of(*pair).thinned() for name, pair in judged.items()}
        for name, roc in curves.items():
            yield File(f"{STAGES}/attacks/{name}/roc.csv", to_csv(pd.DataFrame(asdict(roc))))
        if result["config"]["keep_features"] and self.features:
            tables = [
                pd.DataFrame(features).assign(adversary=name, is_member=self.is_member * 1)
                for name, features in self.features.items()
            ]
            yield File(FEATURES, to_csv(pd.concat(tables)), private=True)
        yield File(SCORES, to_csv(self.table()), private=True)
        page = render_page(
            "membership.html",
            result=result,
            title=wording.title(result),
            notes=wording.notes(result),
            roc=roc_chart(curves, result["data"]["non_members"]),
            histograms=[score_histogram(name, *pair) for name, pair in judged.items()],
        )
        yield File(REPORT, page)
