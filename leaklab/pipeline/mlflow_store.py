"""
Logs finished output folders to MLflow, one run each.

Run as a module, it serves `leaklab.pipeline.tracking.Tracker`.
"""

import gc
import json
import os
import re
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from leaklab.conf.schema import Tracking
from leaklab.pipeline.output_folder import REPORT, RESULT, SCORES, STAGES

_SQLITE = "sqlite:///"
_LOGGED = ("models_trained", "training_seconds", "seconds", "data", "target", "shadows", "attacks")


def absolute(uri: str) -> str:
    if uri.startswith(_SQLITE):
        return _SQLITE + str(Path(uri.removeprefix(_SQLITE)).expanduser().absolute())
    return uri


@cache
def open_experiment(uri: str, name: str) -> tuple[Any, str]:
    """A client and the experiment's id. Both the store and the experiment are made if need be."""
    if not uri.startswith(_SQLITE):
        return _connect(uri, name, None)
    database = Path(uri.removeprefix(_SQLITE))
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
        MlflowClient(f"{_SQLITE}{draft}").search_experiments(max_results=1)
        Path(shutil.copy(draft, f"{database}.new")).replace(database)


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


def log_folder(tracking: Tracking, folder: Path) -> None:
    from mlflow.entities import Metric, Param

    client, experiment = open_experiment(absolute(tracking.store), tracking.experiment)
    result = json.loads((folder / RESULT).read_bytes())
    start, names = int(1000 * result["started"]), result["names"]
    end = start + int(1000 * result["seconds"])
    tags = names | {"data": result["data"]["name"], "device": result["device"]}
    name = f"{names['dataset']} {names['target']} {names['defense']} {names['adversary']}"
    run = client.create_run(experiment, start, tags, name).info
    try:
        figures = _flat({key: result[key] for key in _LOGGED}, "/")
        metrics = [Metric(k, float(v), end, 0) for k, v in figures if isinstance(v, int | float)]
        target = json.loads((folder / STAGES / "target/training.json").read_bytes())[0]
        metrics += [Metric("target/loss", v, end, i + 1) for i, v in enumerate(target["losses"])]
        params = [Param(key, str(value)) for key, value in _flat(result["config"], ".")]
        client.log_batch(run.run_id, metrics, params)
        local = tracking.store.startswith(_SQLITE) and run.artifact_uri.startswith(("file:", "/"))
        for file in (RESULT, REPORT, *[SCORES] * (local or tracking.records)):
            if (folder / file).exists():
                client.log_artifact(run.run_id, str(folder / file))
        client.log_artifacts(run.run_id, str(folder / STAGES))
    except BaseException:
        client.set_terminated(run.run_id, "FAILED", end)
        raise
    client.set_terminated(run.run_id, "FINISHED", end)


def _flat(node: Mapping[str, Any], separator: str, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Leaves under keys that MLflow accepts: one bad key would lose the whole batch."""
    for name, value in node.items():
        key = prefix + re.sub(r"[^\w.\- ]", "_", name)
        if isinstance(value, Mapping):
            yield from _flat(value, separator, key + separator)
        else:
            yield key, value


def serve() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(100_000)
    for line in sys.stdin:
        message = json.loads(line)
        tracking = Tracking(**message["tracking"])
        os.chdir(message["cwd"])
        # Busy, a stop must unwind to remove drafts. Idle, it need not wait for a tidy exit.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
        problem = None
        if message["folder"] is None:
            with suppress(Exception):
                open_experiment(absolute(tracking.store), tracking.experiment)
        else:
            try:
                log_folder(tracking, Path(message["folder"]))
            except Exception as error:
                problem = f"{tracking.store}: {str(error).strip()[:400]}"
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if message["folder"] is not None:
            print(json.dumps(problem), file=replies, flush=True)


if __name__ == "__main__":
    serve()
