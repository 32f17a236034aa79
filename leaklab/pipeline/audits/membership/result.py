"""The outcome of a membership game, and the files that show it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from leaklab.attacks.membership.attack import Scores
from leaklab.models.store.cache import TrainingRecord
from leaklab.pipeline.audits.membership import plots as charts
from leaklab.pipeline.audits.membership.verdict.groups import Group
from leaklab.pipeline.reporting import wording
from leaklab.pipeline.reporting.pages import render_page
from leaklab.pipeline.reporting.spreadsheet import to_csv
from leaklab.pipeline.runs.output_folder import (
    FEATURES,
    RECORDS_PAGE,
    REPORT,
    SCORES,
    SHAREABLE_REPORT,
    STAGES,
    File,
)
from leaklab.pipeline.stats.bounds import roc_band
from leaklab.pipeline.stats.metrics import Figures, Roc


@dataclass(frozen=True, eq=False)
class MembershipResult:
    """
    All arrays follow the shuffled candidates.

    Attributes:
        order: Puts them in the order of the data.
        examples: By adversary, one row for each record or group that it scored.
        pools: Of the classes and groups that are too small to judge alone.
    """

    figures: Figures
    trainings: Mapping[str, list[TrainingRecord]]
    ids: np.ndarray
    is_member: np.ndarray
    order: np.ndarray
    guesses: Mapping[str, Scores]
    examples: Mapping[str, np.ndarray]
    pools: Sequence[Group]

    def table(self) -> pd.DataFrame:
        columns = {"id": self.ids, "is_member": self.is_member * 1}
        columns |= {name: guess.values for name, guess in self.guesses.items()}
        for name, guess in self.guesses.items():
            if guess.uncertainty is not None:
                unscored = np.isnan(guess.values)
                columns[f"{name}_uncertainty"] = np.where(unscored, np.nan, guess.uncertainty)
        return pd.DataFrame(columns).iloc[self.order].reset_index(drop=True)

    def files(self, result: Mapping[str, Any]) -> Iterator[File]:
        curves, histograms, calibrated, features = {}, [], {}, []
        for name, guess in self.guesses.items():
            rows = self.examples[name]
            truth = self.is_member[rows]
            curves[name] = roc = Roc.of(guess.values[rows], truth).thinned()
            yield File(f"{STAGES}/attacks/{name}/roc.csv", to_csv(pd.DataFrame(asdict(roc))))
            histograms.append(charts.score_histogram(name, guess.values[rows], truth))
            if guess.probabilities is not None:
                calibrated[name] = [charts.reliability_chart(guess.probabilities[rows], truth)]
            if guess.features is not None:
                table = pd.DataFrame(guess.features[rows])
                features.append(table.assign(adversary=name, is_member=truth * 1))
                if guess.controls:
                    calibrated[name] += charts.projection_charts(guess.features[rows], truth)
        if result["config"]["keep_features"] and features:
            yield File(FEATURES, to_csv(pd.concat(features)), private=True)
        yield File(SCORES, to_csv(self.table()), private=True)
        best = result.get("assessment", {}).get("strongest") or next(iter(self.guesses))
        scores, rows = self.guesses[best].values, self.examples[best]
        band = roc_band(*(scores[rows][self.is_member[rows] == side] for side in (True, False)))
        report = render_page(
            "membership.html",
            result=result,
            title=wording.title(result),
            notes=wording.notes(result),
            roc=charts.roc_chart(curves, best, band, result["config"]["policy"]),
            histograms=histograms,
            calibrated=calibrated,
        )
        yield File(REPORT, report)
        yield File(SHAREABLE_REPORT, report)
        records = render_page(
            "records.html",
            result=result,
            title=wording.title(result),
            attack=best,
            exposed=self._most_exposed(scores, result["config"]["report"]["records"]),
            pools=self.pools,
        )
        yield File(RECORDS_PAGE, records, private=True)

    def _most_exposed(self, scores: np.ndarray, count: int) -> list[dict[str, Any]]:
        """The members with the highest scores, and how many non-members score as high."""
        scored = ~np.isnan(scores)
        members = np.flatnonzero(scored & self.is_member)
        others = np.sort(scores[scored & ~self.is_member])
        return [
            {
                "id": self.ids[row],
                "score": scores[row],
                "rivals": len(others) - np.searchsorted(others, scores[row]),
            }
            for row in members[np.argsort(-scores[members], kind="stable")[:count]]
        ]
