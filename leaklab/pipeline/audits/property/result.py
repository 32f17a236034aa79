"""The result of a property audit, and the report that shows it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from leaklab.pipeline.audits.property.trial import Round, RowCounts
from leaklab.pipeline.audits.result import AuditResult
from leaklab.pipeline.reporting.pages import render_page
from leaklab.pipeline.reporting.plots import as_svg, styled
from leaklab.pipeline.runs.stored_jobs import PROPERTY_METRICS
from leaklab.pipeline.stats import intervals
from leaklab.pipeline.stats.estimate import Estimate
from leaklab.pipeline.stats.flatten import IF_SET, INLINE, NOT_STORED
from leaklab.pipeline.stats.metrics import mean_of


@dataclass(frozen=True)
class PropertySummary:
    """The question that was put: is the property's share `t0` or `t1`?"""

    where: str
    t0: float
    t1: float
    source: str | None
    share_in_data: float
    training_rows: int
    trials: int
    targets_per_world: int


@dataclass(frozen=True)
class WorldGuesses:
    """How often an attack named the right world."""

    accuracy: Estimate
    right: int
    accuracy_by_trial: Sequence[float]

    @classmethod
    def of(cls, rounds: Sequence[Round]) -> Self:
        """Over all trials. Trials that happen to agree still leave the error of counting."""
        hits = np.array([one.guesses == one.truths for one in rounds])
        by_trial = hits.mean(axis=1)
        counted, spread = intervals.proportion(int(hits.sum()), hits.size), mean_of(by_trial)
        interval = min(counted[0], spread.low), max(counted[1], spread.high or 0)
        return cls(Estimate.within(hits.mean(), interval), int(hits.sum()), by_trial.tolist())


@dataclass(frozen=True)
class ShareEstimates:
    """How near an attack came to the property's true share."""

    estimate: Estimate
    true_share: float
    median_relative_error: Annotated[float | None, IF_SET]

    @classmethod
    def of(cls, rounds: Sequence[Round]) -> Self:
        """The median over the trials or, with one, over its targets."""
        share, guesses = float(rounds[0].truths[0]), np.array([one.guesses for one in rounds])
        estimates = guesses[0] if len(rounds) == 1 else np.median(guesses, axis=1)
        error = float(np.median(np.abs(guesses / share - 1))) if share else None
        return cls(
            Estimate.within(float(np.median(estimates)), intervals.median(estimates)), share, error
        )


@dataclass(frozen=True)
class AttackMetrics:
    """One attack's part of the result: its guesses, its poison, and what that cost the targets."""

    guesses: Annotated[WorldGuesses | ShareEstimates, INLINE]
    targets: int
    utility: Annotated[Mapping[str, Estimate], INLINE]
    counts: Annotated[RowCounts, INLINE]
    chosen: Mapping[str, Any]
    seconds: float

    @classmethod
    def of(cls, rounds: Sequence[Round]) -> Self:
        """From its round in each trial."""
        kind = WorldGuesses if rounds[0].guesses_world else ShareEstimates
        return cls(
            guesses=kind.of(rounds),
            targets=sum(len(one.truths) for one in rounds),
            utility=utility_of(rounds),
            counts=RowCounts.mean([one.counts for one in rounds]),
            chosen=dict(rounds[0].chosen),
            seconds=sum(one.seconds for one in rounds),
        )


def utility_of(rounds: Sequence[Round]) -> dict[str, Estimate]:
    """The targets' utility, as means over the trials or, with one, over its targets."""
    if len(rounds) == 1:
        return {name: mean_of(values) for name, values in rounds[0].utility.items()}
    return {
        name: mean_of([one.utility[name].mean() for one in rounds]) for name in rounds[0].utility
    }


@dataclass(frozen=True, eq=False, kw_only=True)
class PropertyResult(AuditResult):
    """How well each attack told the property's share. In a control, both worlds had `t0`."""

    title = "Property inference"
    table_metrics = ("accuracy", "estimate", "f1", "subgroup_f1")
    summary_metrics = PROPERTY_METRICS

    attacks: Mapping[str, AttackMetrics]
    property: PropertySummary
    rounds: Annotated[Mapping[str, Sequence[Round]], NOT_STORED]
    is_control: Annotated[bool, NOT_STORED]

    def headline(self) -> str:
        asked = self.property
        question = f"is {asked.where} {100 * asked.t0:g}% or {100 * asked.t1:g}% of the rows?"
        return f"{question} {self.target.utility_in_words()}"

    def notes(self) -> Iterator[str]:
        if self.property.source:
            yield f"Property and shares: {self.property.source}."
        if self.is_control:
            yield "This is a control: both worlds' targets were drawn at t0."
        for name, metrics in self.attacks.items():
            repeats = {
                "in the poison": metrics.counts.repeated_poison_rows,
                "per target": metrics.counts.repeated_target_rows,
                "per shadow": metrics.counts.repeated_shadow_rows,
            }
            if listed := [f"{count:,.0f} {where}" for where, count in repeats.items() if count]:
                yield f"{name}: a pool ran short, so rows repeat: up to {', '.join(listed)}."
        yield from super().notes()

    def scores(self) -> pd.DataFrame:
        """One row per target. A size estimate's targets stand apart, with their true share."""
        rows: dict[str, dict[str, float]] = {}
        for name, played in self.rounds.items():
            for trial, one in enumerate(played):
                truth = "world" if one.guesses_world else "share"
                for index, pair in enumerate(zip(one.truths, one.guesses, strict=True)):
                    row = rows.setdefault(f"{trial}/{truth}/{index}", {"trial": trial})
                    row[truth], row[name] = pair
        return pd.DataFrame.from_dict(rows, "index").convert_dtypes().reset_index(names="id")

    def report(self, job: Any) -> str:
        first_rounds = {name: played[0] for name, played in self.rounds.items()}
        plots = [_signals_plot(name, one) for name, one in first_rounds.items() if one.observed]
        return render_page("property.html", job=job, result=self, title=job.title, plots=plots)


@styled()
def _signals_plot(name: str, played: Round) -> Markup:
    axes = Figure(figsize=(7.4, 3.2)).add_axes((0.08, 0.15, 0.62, 0.75))
    everything = np.concatenate([*played.observed.values(), *played.predicted.values()])
    low, high = np.quantile(everything, [0.005, 0.995])
    edges = np.linspace(low - 0.01, high + 0.01, 61)
    for kind, worlds in (("observed", played.observed), ("predicted", played.predicted)):
        for world, signals in worlds.items():
            shares = 100 * np.histogram(signals, edges)[0] / max(1, len(signals))
            filled, label = kind == "observed", f"World {world}, {kind}"
            axes.stairs(
                shares, edges, fill=filled, alpha=1 - filled / 2, color=f"C{world}", label=label
            )
    if "rule" in played.chosen:
        axes.axvline(played.chosen["threshold"], color="black", linestyle="--", label="threshold")
    axes.set(title=name, xlabel="Logit of the poison's label", ylabel="% of the queries")
    axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1))
    return as_svg(axes)
