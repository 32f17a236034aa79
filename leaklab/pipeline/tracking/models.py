"""Loading a model that MLflow has saved."""

import os
import re
import tempfile
import warnings
from pathlib import Path
from typing import Any

from leaklab.conf.schema import Tracking
from leaklab.errors import InputError, wrap_user_errors
from leaklab.models.external.base import LoggedModel
from leaklab.models.external.provenance import Provenance, sha256_of
from leaklab.pipeline.tracking.store import (
    absolute,
    describe_failure,
    mlflow_environment,
    refuse_migration,
)

_CURE = "Check target.path and tracking.uri."
_FLAVOURS = ("sklearn", "xgboost", "lightgbm", "catboost", "pytorch")
_ADDED = ("registered_model_meta",)
"""What a download from the registry puts beside the model's own files."""


def load_mlflow_model(tracking: Tracking, uri: str) -> LoggedModel:
    """Load a model: in its own library's form if that can be cloned, and else as a function."""
    os.environ.update(mlflow_environment())
    import mlflow

    earlier = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    store, version = absolute(tracking.store), None
    with tempfile.TemporaryDirectory() as folder:
        try:
            mlflow.set_tracking_uri(store)
            if not os.path.isdir(uri):
                refuse_migration(store)
                uri, version = _with_its_version(uri, mlflow.MlflowClient())
                uri = mlflow.artifacts.download_artifacts(uri, dst_path=folder)
        except Exception as error:
            raise InputError(
                f"Cannot fetch {uri} from {describe_failure(error, store)}\n{_CURE}", _CURE
            ) from None
        finally:
            mlflow.set_tracking_uri(earlier)  # type: ignore[arg-type]
        with wrap_user_errors(
            "Cannot load the MLflow model", "Check that its libraries are installed."
        ):
            provenance = Provenance(
                model_sha256=sha256_of(Path(uri), _ADDED), registry_version=version
            )
            described = mlflow.models.Model.load(uri)
            library = next((name for name in _FLAVOURS if name in described.flavors), "pyfunc")
            model = getattr(mlflow, library).load_model(uri)
            return LoggedModel(model, provenance, described.load_input_example(uri))


def _with_its_version(uri: str, client: Any) -> tuple[str, str | None]:
    """An alias, a stage or `latest` can move, so it is resolved once, before the download."""
    parts = re.fullmatch(r"models:/([^/]+)([/@])([^/]+)/?", uri)
    if parts is None:
        return uri, None
    name, mark, version = parts.groups()
    if mark == "@":
        version = client.get_model_version_by_alias(name, version).version
    elif not version.isdigit():
        stages = None if version.lower() == "latest" else [version]
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            version = max(int(one.version) for one in client.get_latest_versions(name, stages))
    return f"models:/{name}/{version}", str(version)
