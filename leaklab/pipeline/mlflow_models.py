"""Loading a model that MLflow has saved."""

import os
import tempfile
from typing import Any

from leaklab.conf.schema import Tracking
from leaklab.models.supplied.base import blamed
from leaklab.pipeline.tracking import absolute, mlflow_environment

_FLAVOURS = ("sklearn", "xgboost", "lightgbm", "pytorch")


def load_mlflow_model(tracking: Tracking, uri: str) -> Any:
    """In its own library's form where that can be cloned, and otherwise as a function."""
    os.environ.update(mlflow_environment())
    import mlflow

    earlier = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    try:
        with (
            blamed(f"Cannot load {uri}", "Check target.path and tracking.uri."),
            tempfile.TemporaryDirectory() as folder,
        ):
            mlflow.set_tracking_uri(absolute(tracking.store))
            local = (
                uri
                if os.path.isdir(uri)
                else mlflow.artifacts.download_artifacts(uri, dst_path=folder)
            )
            flavours = mlflow.models.Model.load(local).flavors
            for name in _FLAVOURS:
                if name in flavours:
                    model = getattr(mlflow, name).load_model(local)
                    if hasattr(model, "fit") or name == "pytorch":
                        return model
            return mlflow.pyfunc.load_model(local)
    finally:
        mlflow.set_tracking_uri(earlier)  # type: ignore[arg-type]
