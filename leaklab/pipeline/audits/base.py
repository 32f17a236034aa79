"""What the membership game and the property game have in common."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any, Protocol

import numpy as np
import pandas as pd

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.errors import SettingError
from leaklab.models.recipe import Recipe
from leaklab.models.store.cache import TrainingRecord
from leaklab.models.store.cached_store import CachedStore
from leaklab.models.target import Access
from leaklab.pipeline.runs.output_folder import File
from leaklab.pipeline.stats.metrics import Figures


class Outcome(Protocol):
    @property
    def figures(self) -> Figures:
        """The game's part of `result.json`."""

    @property
    def trainings(self) -> Mapping[str, list[TrainingRecord]]:
        """How the target and the shadows trained."""

    def table(self) -> pd.DataFrame:
        """The content of `scores.csv`."""

    def files(self, result: Mapping[str, Any]) -> Iterator[File]: ...


class PreparedAudit(Protocol):
    """A game whose input is read and checked. Nothing has been trained yet."""

    @property
    def inputs(self) -> str | None:
        """A digest of what shapes the outcome beside the config, or None if that is unknown."""

    def play(self) -> Outcome: ...


def lacking(needs: Access, offers: Access) -> str | None:
    """Why an adversary with these needs cannot attack such a target."""
    if missing := needs & ~offers:
        return f"it needs {missing.describe()}, but this target offers only {offers.describe()}."
    return None


def refuse_unfit(unfit: Mapping[str, str]) -> SettingError:
    return SettingError("\n".join(f"adversary={n} cannot run: {why}" for n, why in unfit.items()))


def stage_figures(models: Mapping[str, TrainingRecord], store: CachedStore) -> Figures:
    return {
        "count": len(models),
        "trained": len(store.trained & models.keys()),
        "learned_nothing": sum(not model.learned for model in models.values()),
        "seconds": sum(model.seconds for key, model in models.items() if key in store.trained),
    }


def data_figures(data: Data) -> Figures:
    records = data.records
    return {
        "name": data.name,
        "digest": records.digest,
        "records": len(records),
        "features": int(np.prod(records.shape)),
        "classes": len(records.classes),
        "notes": [*data.notes, *data.encoding_notes],
    }


def privacy_figures(recipe: Recipe, records: Records, rows: int) -> Figures:
    guarantee = recipe.guarantee(records, rows)
    return {"dp": asdict(guarantee)} if guarantee else {}
