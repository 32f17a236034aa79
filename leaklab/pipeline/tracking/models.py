"""Loading a model that MLflow has saved."""

import os
import tempfile
from typing import Any

from leaklab.conf.schema import Tracking
from leaklab.errors import InputError
from leaklab.models.external.base import wrap_user_errors
from leaklab.pipeline.tracking.store import (
    absolute,
    describe_failure,
    mlflow_environment,
    refuse_migration,
)

_CURE = "Check target.path and tracking.uri."
_FLAVOURS = ("sklearn", "xgboost", "lightgbm", "pytorch")


def load_mlflow_model(tracking: Tracking, uri: str) -> Any:
    """Load a model: in its own library's form if that can be cloned, and else as a function."""
    os.environ.update(mlflow_environment())
    import mlflow

    earlier = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    store = absolute(tracking.store)
    with tempfile.TemporaryDirectory() as folder:
        try:
            mlflow.set_tracking_uri(store)
            if not os.path.isdir(uri):
                refuse_migration(store)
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
            flavours = mlflow.models.Model.load(uri).flavors
            for name in _FLAVOURS:
                if name in flavours:
                    model = getattr(mlflow, name).load_model(uri)
                    if hasattr(model, "fit") or name == "pytorch":
                        return model
            return mlflow.pyfunc.load_model(uri)
