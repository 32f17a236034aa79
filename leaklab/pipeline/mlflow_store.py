"""Opening an MLflow store and experiment, however many processes do so at once."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from filelock import FileLock

from leaklab.pipeline.tracking import SQLITE


def open_experiment(uri: str, name: str) -> tuple[Any, str]:
    """A client and the experiment's id. Both the store and the experiment are made if need be."""
    if not uri.startswith(SQLITE):
        return _connect(uri, name, None)
    database = Path(uri.removeprefix(SQLITE))
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{database}.lock"):
        if not database.exists():
            _create_database(database)
        return _connect(uri, name, (database.parent / "mlruns").as_uri())


def _create_database(database: Path) -> None:
    """Migrations that are cut short leave a broken store, so they run on a draft."""
    from mlflow import MlflowClient

    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "mlflow.db")
        MlflowClient(f"{SQLITE}{draft}").search_experiments(max_results=1)
        finished = Path(shutil.copy(draft, f"{database}.new"))
    # Programs other than leaklab do not take its lock.
    finished.unlink() if database.exists() else finished.replace(database)


def _connect(uri: str, name: str, artifacts: str | None) -> tuple[Any, str]:
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    client = MlflowClient(uri)
    if (experiment := client.get_experiment_by_name(name)) is None:
        try:
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return client, client.create_experiment(name, artifacts, tags)
        except MlflowException:
            if (experiment := client.get_experiment_by_name(name)) is None:
                raise
    if experiment.lifecycle_stage == "deleted":
        raise RuntimeError(f"the experiment '{name}' was deleted. Set tracking.experiment")
    return client, experiment.experiment_id
