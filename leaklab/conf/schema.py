"""
The schema of the top-level options.

Each group's schema is the class that its YAML file names under `_target_`.
"""

import os
from pathlib import Path
from typing import Literal

import platformdirs
from pydantic import Field, NonNegativeInt, PositiveFloat

from leaklab.settings import Settings


class Tracking(Settings):
    """Where results are logged, if they are `enabled`."""

    enabled: bool = True
    uri: str | None = None
    experiment: str = Field("leaklab", min_length=1, max_length=250)
    records: bool = False
    """Log the files that name records too."""
    timeout: PositiveFloat = 60.0
    """Seconds that the upload may spend on one job before it is given up."""

    @property
    def store(self) -> str:
        """The address of the MLflow store."""
        return self.uri or os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"


class PublishedFigures(Settings):
    """A paper's figures, for the jobs whose settings or `adversary` match all of `where`."""

    where: dict[str, str]
    figures: dict[str, float]


class Options(Settings):
    """The settings that belong to no config group."""

    seed: NonNegativeInt = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["float32", "bfloat16"] = "float32"
    gate: bool = False
    keep_features: bool = False
    published: tuple[PublishedFigures, ...] = ()
    output_dir: Path | None = None
    data_dir: Path | None = None
    cache_dir: Path | None = None
    tracking: Tracking = Tracking()

    @property
    def data_folder(self) -> Path:
        """Where published data sets are kept."""
        default = os.environ.get("LEAKLAB_DATA") or platformdirs.user_cache_path("leaklab") / "data"
        return Path(self.data_dir or default).expanduser()

    @property
    def cache_folder(self) -> Path:
        """Where trained models are kept."""
        return (self.cache_dir or platformdirs.user_cache_path("leaklab") / "models").expanduser()
