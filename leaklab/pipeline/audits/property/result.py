"""The outcome of a property game, and the files that show it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from leaklab.data.conditions import described
from leaklab.data.dataset import Data
from leaklab.data.splits.worlds import Property
from leaklab.models.store.cache import TrainingRecord
from leaklab.models.store.cached_store import CachedStore
from leaklab.pipeline.audits.base import data_figures, privacy_figures, stage_figures
from leaklab.pipeline.audits.property.trial import Round, Trial
from leaklab.pipeline.reporting import wording
from leaklab.pipeline.reporting.pages import render_page
from leaklab.pipeline.reporting.plots import as_svg, styled
from leaklab.pipeline.reporting.spreadsheet import to_csv
from leaklab.pipeline.runs.output_folder import REPORT, SCORES, File
from leaklab.pipeline.stats import intervals
from leaklab.pipeline.stats.metrics import Figures, figure, mean_figure


@dataclass(frozen=True, eq=False)
class PropertyResult:
    figures: Figures
    trainings: Mapping[str, list[TrainingRecord]]
    rounds: Mapping[str, Sequence[Round]]

    @staticmethod
    def of(
        data: Data,
        wanted: Property,
        trial: Trial,
        rounds: Mapping[str, Sequence[Round]],
        store: CachedStore,
    ) -> "PropertyResult":
        targets = store.trainings([one.targets for played in rounds.values() for one in played])
        shadows = {
            key: t
            for key in sorted(store.used - targets.keys())
            if (t := store.cache.training(key))
        }
        view, first = trial.view, next(iter(rounds.values()))
        figures = {
            "data": data_figures(data),
            "property": {
                "where": described(wanted.where),
                "t0": wanted.t0,
                "t1": wanted.t1,
                "source": wanted.source,
                "share_in_data": float(view.has_property.mean()),
                "training_rows": view.size,
                "trials": len(first),
                "targets_per_world": trial.targets,
            },
            "target": _utility(first)
            | stage_figures(targets, store)
            | privacy_figures(trial.recipe, data.records, view.size),
            "shadows": stage_figures(shadows, store),
            "attacks": {name: _judge(played) for name, played in rounds.items()},
            "skipped": {},
            "training_seconds": store.seconds,
            "device": trial.recipe.device_type,
        }
        trainings = {"target": list(targets.values()), "shadows": list(shadows.values())}
        return PropertyResult(figures, trainings, rounds)

    def table(self) -> pd.DataFrame:
        """One row per target. A size estimate's targets stand apart, with their true share."""
        columns: dict[str, dict[str, float]] = {}
        for name, played in self.rounds.items():
            for trial, one in enumerate(played):
                truth = "world" if one.guesses_world else "share"
                for index, pair in enumerate(zip(one.truths, one.guesses, strict=True)):
                    row = columns.setdefault(f"{trial}/{truth}/{index}", {"trial": trial})
                    row[truth], row[name] = pair
        return pd.DataFrame.from_dict(columns, "index").convert_dtypes().reset_index(names="id")

    def files(self, result: Mapping[str, Any]) -> Iterator[File]:
        yield File(SCORES, to_csv(self.table()), private=True)
        charts = [
            _signals_chart(name, played[0], result["attacks"][name]["chosen"])
            for name, played in self.rounds.items()
            if played[0].observed
        ]
        page = render_page(
            "property.html",
            result=result,
            title=wording.title(result),
            notes=wording.notes(result),
            charts=charts,
        )
        yield File(REPORT, page)


def _utility(rounds: Sequence[Round]) -> Figures:
    """Means over the trials or, with one, over its targets."""
    figures: Figures = {}
    for metric, values in rounds[0].utility.items():
        means = [one.utility[metric].mean() for one in rounds]
        figures |= mean_figure(metric, means if rounds[1:] else values)
    return figures


def _judge(rounds: Sequence[Round]) -> Figures:
    if rounds[0].guesses_world:
        hits = [one.guesses == one.truths for one in rounds]
        right, targets = int(np.sum(hits)), int(np.size(hits))
        # Trials that happen to agree still leave the error of counting.
        counted = intervals.proportion(right, targets)
        _, *spread = intervals.of_mean([(trial.mean(),) * 3 for trial in hits])
        interval = min(counted[0], spread[0]), max(counted[1], spread[1])
        figures = figure("accuracy", right / targets, interval) | {"right": right}
        figures["accuracy_by_trial"] = [float(trial.mean()) for trial in hits]
    else:
        share, targets = float(rounds[0].truths[0]), sum(len(one.truths) for one in rounds)
        guesses = [one.guesses for one in rounds]
        estimates = guesses[0] if len(rounds) == 1 else np.median(guesses, axis=1)
        figures = figure("estimate", float(np.median(estimates)), intervals.median(estimates))
        figures["true_share"] = share
        if share:
            figures["median_relative_error"] = float(
                np.median(np.abs(np.divide(guesses, share) - 1))
            )
    counts = {key: float(np.mean([one.counts[key] for one in rounds])) for key in rounds[0].counts}
    return (
        figures
        | {"targets": targets}
        | _utility(rounds)
        | {key: int(value) if value.is_integer() else value for key, value in counts.items()}
        | {"chosen": dict(rounds[0].chosen), "seconds": sum(one.seconds for one in rounds)}
    )


@styled()
def _signals_chart(name: str, played: Round, chosen: Mapping[str, Any]) -> Markup:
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
    if "rule" in chosen:
        axes.axvline(chosen["threshold"], color="black", linestyle="--", label="threshold")
    axes.set(title=name, xlabel="Logit of the poison's label", ylabel="% of the queries")
    axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1))
    return as_svg(axes)
