"""Results as a tidy table: one row per setting, adversary and metric, averaged over seeds."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from leaklab.pipeline.runs.stored_jobs import StoredJob
from leaklab.pipeline.stats.intervals import of_mean

TARGET = "target"
"""Stands in the `adversary` column for the target's own figures."""
_COLUMNS = ["data", "adversary", "metric", "mean", "low", "high", "seeds", "published"]

ValueWithLimits = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Summary:
    """
    A sweep's metrics as one table.

    `axes` are the settings, other than the seed and the adversary, that differ between jobs.
    """

    table: pd.DataFrame
    axes: list[str]

    @staticmethod
    def of(jobs: Sequence[StoredJob]) -> "Summary":
        """The summary of those jobs that have a result."""
        results = [job.result for job in jobs if job.result]
        settings = [_settings(result) for result in results]
        keys = dict.fromkeys(key for given in settings for key in given)
        axes = [key for key in keys if len({given.get(key) for given in settings}) > 1]
        runs: dict[tuple[str, ...], dict[int, ValueWithLimits]] = defaultdict(dict)
        published = {}
        for result, given in zip(results, settings, strict=True):
            place = (*(given.get(axis, "default") for axis in axes), result["data"]["name"])
            for owner, metrics in [(TARGET, result["target"]), *result["attacks"].items()]:
                for metric, estimate in _estimates(metrics):
                    runs[*place, owner, metric][result["config"]["seed"]] = estimate
                for metric, value in metrics.get("published", {}).items():
                    whose = owner if metric in metrics else TARGET
                    published[*place, whose, metric] = value
        rows = [
            (*key, *of_mean(list(seeds.values())), len(seeds), published.get(key, np.nan))
            for key, seeds in runs.items()
        ]
        return Summary(pd.DataFrame(rows, columns=[*axes, *_COLUMNS]), axes)


def _settings(result: Mapping[str, Any]) -> dict[str, str]:
    given = result["overrides"] | result["names"]
    return {key: value for key, value in given.items() if key not in ("seed", "adversary")}


def _estimates(
    metrics: Mapping[str, Any], prefix: str = ""
) -> Iterator[tuple[str, ValueWithLimits]]:
    for name, value in metrics.items():
        if isinstance(value, Mapping):
            yield from _estimates(value, f"{prefix}{name}/")
        elif name == "seconds":
            yield prefix + name, (value, value, value)
        elif value is not None and f"{name}_low" in metrics:
            yield prefix + name, (value, metrics[f"{name}_low"], metrics[f"{name}_high"])
