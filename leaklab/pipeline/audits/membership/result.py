"""The result of a membership audit, and the files that show it."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd

from leaklab.pipeline.audits.membership import plots
from leaklab.pipeline.audits.membership.evaluator import ScoreMetrics
from leaklab.pipeline.audits.membership.extraction import Extraction
from leaklab.pipeline.audits.membership.scored_records import ScoredRecords
from leaklab.pipeline.audits.membership.verdict.assessment import Assessment
from leaklab.pipeline.audits.membership.verdict.groups import Group
from leaklab.pipeline.audits.result import AuditResult
from leaklab.pipeline.reporting.pages import render_page
from leaklab.pipeline.reporting.spreadsheet import to_csv
from leaklab.pipeline.runs.output_folder import (
    FEATURES,
    RECORDS_PAGE,
    SHAREABLE_REPORT,
    STAGES,
    File,
)
from leaklab.pipeline.runs.stored_jobs import MEMBERSHIP_METRICS
from leaklab.pipeline.stats.bounds import roc_band
from leaklab.pipeline.stats.flatten import IF_SET, INLINE, NOT_STORED


@dataclass(frozen=True)
class PeopleCounts:
    """How many people have a row among the members, and how many have none."""

    members: int
    non_members: int


@dataclass(frozen=True)
class SplitCounts:
    """How the records were divided and, where they are declared, their people."""

    members: int
    non_members: int
    auxiliary: int
    duplicates_across_split: int
    people: Annotated[PeopleCounts | None, IF_SET] = None
    left_out: Annotated[int | None, IF_SET] = None


@dataclass(frozen=True)
class AttackMetrics:
    """
    One attack's part of the result.

    Attributes:
        parts: By the component of the target that learned the member.
        chosen: What the attack tuned, and to which values.
        group_size: How many records it scores as one.
    """

    overall: Annotated[ScoreMetrics, INLINE]
    parts: Annotated[Mapping[str, ScoreMetrics] | None, IF_SET]
    chosen: Mapping[str, float | str]
    notes: Sequence[str]
    group_size: int
    is_strong: bool
    seconds: float


@dataclass(frozen=True, eq=False, kw_only=True)
class MembershipResult(AuditResult):
    """Which records the attacks picked out and, under a policy, what that means."""

    title = "Membership audit"
    table_metrics = ("auc", "tpr_at_fpr_0.01", "tpr_at_fpr_0.001", "accuracy")
    summary_metrics = MEMBERSHIP_METRICS

    attacks: Mapping[str, AttackMetrics]
    assessment: Annotated[Assessment | None, IF_SET]
    extraction: Annotated[Extraction | None, IF_SET]
    records: Annotated[ScoredRecords, NOT_STORED]
    small_groups: Annotated[Sequence[Group], NOT_STORED]
    listed_records: Annotated[int, NOT_STORED]
    usual_target: Annotated[str, NOT_STORED]

    @property
    def headline_attack(self) -> str:
        """The attack whose band is drawn, and whose most exposed records are listed."""
        return self.assessment.strongest if self.assessment else next(iter(self.attacks))

    def headline(self) -> str:
        split = self.data.split
        counts = f"{split.members:,} members, {split.non_members:,} non-members."
        if people := split.people:
            counts = (
                f"{people.members:,} people are members, with {split.members:,} rows, and "
                f"{people.non_members:,} are not."
            )
        return f"{counts} {self.target.utility_in_words()}"

    def conclusion(self) -> list[str]:
        if self.assessment is None:
            return []
        reasons = self.assessment.reasons or ["A pass covers these attacks only."]
        verdict = f"Verdict: {self.verdict}. {self.assessment.achievement()}"
        return [
            verdict,
            *(textwrap.indent(line, "  ") for line in [*reasons, *self.assessment.scope()]),
        ]

    def table_rows(self) -> Iterator[tuple[str, Any]]:
        for name, metrics in self.attacks.items():
            yield name, metrics
            for control, ranking in (metrics.overall.controls or {}).items():
                yield f"  {control} control", ranking

    def notes(self) -> Iterator[str]:
        if self.assessment and self.assessment.withheld:
            yield "These figures are not the model's leakage: the two samples differ without it."
        if self.records.retrained:
            yield (
                "With no hold-out, these figures are of retrained models: each record counts once "
                "as a member and once as a non-member."
            )
        rankings = [metrics.overall.ranking for metrics in self.attacks.values()]
        points = [point for ranking in rankings for point in ranking.points.values()]
        if any(point.tpr and not point.reliable for point in points):
            yield "* Unreliable: that FPR allows fewer than 10 false positives here."
        if any(point.tpr is None for point in points):
            yield "A TPR of n/a means too few non-members to measure so low an FPR."
        if count := self.data.split.duplicates_across_split:
            yield (
                f"{count:,} candidates have an exact duplicate across the member split, and are "
                "not scored."
            )
        if count := self.data.split.left_out:
            yield (
                f"{count:,} rows are not scored, as they have no token to score or would make the "
                "sides uneven. Every shadow trains on the members among them."
            )
        if self.extraction and not (self.assessment and self.extraction.is_excess):
            yield str(self.extraction)
        for name, metrics in self.attacks.items():
            yield from (f"{name}: {note}" for note in metrics.notes)
        yield from super().notes()

    def scores(self) -> pd.DataFrame:
        records = self.records
        columns = {"id": records.ids, "is_member": records.is_member.astype(int)}
        if records.people is not None:
            columns["person"] = records.people
        columns |= {name: scores.values for name, scores in records.scores.items()}
        for name, scores in records.scores.items():
            if scores.uncertainty is not None:
                is_unscored = np.isnan(scores.values)
                columns[f"{name}_uncertainty"] = np.where(is_unscored, np.nan, scores.uncertainty)
        return pd.DataFrame(columns).iloc[records.data_order].reset_index(drop=True)

    def report(self, job: Any) -> str:
        records = self.records
        values, is_member = records.scored(self.headline_attack)
        band = roc_band(values[is_member], values[~is_member])
        policy = self.assessment.policy if self.assessment else None
        return render_page(
            "membership.html",
            job=job,
            result=self,
            title=job.title,
            roc=plots.roc_plot(records.curves, self.headline_attack, band, policy),
            histograms=[
                plots.score_histogram(name, *records.scored(name)) for name in self.attacks
            ],
            attack_plots={name: list(self._plots_of(name)) for name in self.attacks},
        )

    def more_files(self, job: Any, report: str) -> Iterator[File]:
        records = self.records
        yield File(SHAREABLE_REPORT, report)
        for name, roc in records.curves.items():
            yield File(f"{STAGES}/attacks/{name}/roc.csv", to_csv(pd.DataFrame(asdict(roc))))
        if job.config["keep_features"] and (tables := list(self._feature_tables())):
            yield File(FEATURES, to_csv(pd.concat(tables)), private=True)
        exposed = records.most_exposed(self.headline_attack, self.listed_records)
        page = render_page("records.html", result=self, title=job.title, exposed=exposed)
        yield File(RECORDS_PAGE, page, private=True)

    def _plots_of(self, attack: str) -> Iterator[Any]:
        scores = self.records.scores[attack]
        if scores.probabilities is not None:
            yield plots.reliability_plot(*self.records.scored(attack, "probabilities"))
        if scores.section and scores.section.plots_features:
            yield from plots.projection_plots(*self.records.scored(attack, "features"))

    def _feature_tables(self) -> Iterator[pd.DataFrame]:
        for name, scores in self.records.scores.items():
            if scores.features is not None:
                features, is_member = self.records.scored(name, "features")
                yield pd.DataFrame(features).assign(adversary=name, is_member=is_member.astype(int))
