"""A user's model with scikit-learn's interface."""

from contextlib import suppress
from typing import Any

import numpy as np

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.errors import SettingError
from leaklab.models.external.base import (
    KnownTraining,
    ObjectModel,
    OutputMapping,
    RawOutput,
    wrap_user_errors,
)
from leaklab.models.external.estimators import boosters
from leaklab.models.external.estimators.clones import (
    Cloned,
    ask_estimator,
    content_digest,
    prefitted_steps,
    template_of,
    without_users_warnings,
)
from leaklab.models.external.estimators.columns import as_the_model_sees
from leaklab.models.external.estimators.parts import anatomy, fitted_parts, recorded_training_size

_LOST_SETTINGS = (
    "XGBoost's own files, which MLflow uses too, keep the trees but not the settings that grew "
    "them, so the shadows use its defaults. For a pass, audit the estimator as it was after fit, "
    "in memory or saved with joblib."
)
_NO_SETTINGS = (
    "The estimator has no get_params, so it cannot be cloned and its shadows are stand-ins. For "
    "a pass, derive its class from scikit-learn's BaseEstimator."
)


class EstimatorModel(ObjectModel):
    """A fitted estimator. Its shadows are clones, which get the very features that it gets."""

    @classmethod
    def accepts(cls, model: Any) -> bool:
        is_torch_module = hasattr(model, "state_dict")
        return hasattr(model, "fit") and hasattr(model, "predict") and not is_torch_module

    def __init__(self, model: Any, data: Data, source: Any) -> None:
        if not hasattr(model, "classes_"):
            raise SettingError(
                f"The {type(model).__name__} is not a fitted classifier. Save it after calling fit."
            )
        super().__init__(model, data, source)
        _refuse_several_labels(model, self.records)
        with wrap_user_errors("The model cannot be cloned", "Set target.stand_in=mlp."):
            self.template = template_of(model) if hasattr(model, "get_params") else None

    def records_for(self, data: Data) -> Records:
        return as_the_model_sees(self.model, data)

    def predict(self, records: Records) -> RawOutput:
        return ask_estimator(self.model, records)

    def fingerprint(self) -> str:
        return content_digest(self.model)

    def training(self, mapping: OutputMapping | None) -> KnownTraining:
        size = recorded_training_size(self.model)
        if self.template is None:
            return KnownTraining(unknown=_NO_SETTINGS, size=size)
        parts = (part for _, part in fitted_parts(self.model))
        return KnownTraining(
            recipe=Cloned(
                template=self.template, names=tuple(self.model.classes_), mapping=mapping
            ),
            unknown=_LOST_SETTINGS if any(map(boosters.has_lost_its_settings, parts)) else None,
            limits=[
                f"Its step '{name}' was fitted beforehand, on rows that the shadows cannot vary. "
                "For a pass, fit that step inside the pipeline, on the training rows."
                for name in prefitted_steps(self.template)
            ],
            size=size,
            anatomy=anatomy(self.model, getattr(self.records.raw, "columns", ())),
        )


def _refuse_several_labels(estimator: Any, records: Records) -> None:
    """Their probabilities look like those of classes, but each answers a question of its own."""
    labels: Any = None
    # If it rejects the rows, asking it in earnest will say so.
    with suppress(Exception), without_users_warnings():
        labels = estimator.predict(records.raw_rows(np.arange(2)))
    if len(shape := np.shape(labels)) == 2 and shape[1] > 1:
        raise SettingError(
            f"The model predicts {shape[1]} labels for each row, and multi-label models are not "
            "supported. Audit a model that predicts one class per row."
        )
