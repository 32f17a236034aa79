"""A user's model with scikit-learn's interface."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.errors import SettingError
from leaklab.models.external.base import ExternalModel, OutputMapping, wrap_user_errors
from leaklab.models.external.estimators import boosters
from leaklab.models.external.estimators.clones import (
    Cloned,
    ask_estimator,
    content_digest,
    prefitted_steps,
    template_of,
)
from leaklab.models.external.estimators.columns import as_the_model_sees
from leaklab.models.external.estimators.parts import anatomy, fitted_parts, recorded_training_size
from leaklab.models.recipe import Recipe

_LOST_SETTINGS = (
    "XGBoost's own files, which MLflow uses too, keep the trees but not the settings that grew "
    "them, so the shadows use its defaults. For a pass, audit the estimator as it was after fit, "
    "in memory or saved with joblib."
)
_NO_SETTINGS = (
    "The estimator has no get_params, so it cannot be cloned and its shadows are stand-ins. For "
    "a pass, derive its class from scikit-learn's BaseEstimator."
)


def adapt_estimator(estimator: Any, data: Data) -> ExternalModel:
    """Shadows are its clones, and get the very features that it is asked about."""
    if not hasattr(estimator, "classes_"):
        raise SettingError(
            f"The {type(estimator).__name__} is not a fitted classifier. Save it after calling fit."
        )
    records = as_the_model_sees(estimator, data)
    _refuse_several_labels(estimator, records)
    with wrap_user_errors("The model cannot be cloned", "Set target.stand_in=mlp."):
        template = template_of(estimator) if hasattr(estimator, "get_params") else None
    limits = [
        f"Its step '{name}' was fitted beforehand, on rows that the shadows cannot vary. For a "
        "pass, fit that step inside the pipeline, on the training rows."
        for name in (prefitted_steps(template) if template is not None else ())
    ]

    def recipe(mapping: OutputMapping) -> Recipe:
        return Cloned(template=template, names=tuple(estimator.classes_), mapping=mapping)

    unknown = None if template is not None else _NO_SETTINGS
    if any(boosters.has_lost_its_settings(part) for _, part in fitted_parts(estimator)):
        unknown = _LOST_SETTINGS
    return ExternalModel(
        records,
        lambda asked: ask_estimator(estimator, asked),
        content_digest(estimator),
        recipe=recipe if template is not None else None,
        unknown_recipe=unknown,
        limits=limits,
        training_size=recorded_training_size(estimator),
        anatomy=anatomy(estimator, getattr(records.raw, "columns", ())),
    )


def _refuse_several_labels(estimator: Any, records: Records) -> None:
    """Their probabilities look like those of classes, but each answers a question of its own."""
    labels: Any = None
    # If it rejects the rows, asking it in earnest will say so.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        labels = estimator.predict(records.raw_rows(np.arange(2)))
    if len(shape := np.shape(labels)) == 2 and shape[1] > 1:
        raise SettingError(
            f"The model predicts {shape[1]} labels for each row, and multi-label models are not "
            "supported. Audit a model that predicts one class per row."
        )
