"""A user's model with scikit-learn's interface, or a native booster."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import sklearn
from sklearn.base import is_classifier, is_clusterer, is_outlier_detector, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.errors import SettingError, wrap_user_errors
from leaklab.models.external.base import (
    KnownTraining,
    ObjectModel,
    OutputMapping,
    RawOutput,
    raw_features_of,
)
from leaklab.models.external.boosters.base import NativeBooster, refuse_objective
from leaklab.models.external.boosters.kinds import as_estimator, booster_of, is_native_booster
from leaklab.models.external.estimators.asking import ask_estimator, classes_of
from leaklab.models.external.estimators.clones import Cloned, prefitted_steps, template_of
from leaklab.models.external.estimators.columns import as_the_model_sees
from leaklab.models.external.estimators.parts import anatomy, fitted_parts, recorded_training_size
from leaklab.models.external.provenance import versions_of
from leaklab.models.external.user_recipe import content_digest
from leaklab.models.external.users_code import GIVE_A_FUNCTION, quietly
from leaklab.sources import comes_from, libraries_of

_LOST_SETTINGS = (
    "Its file keeps the trees but not the settings that grew them, as XGBoost's own files do, so "
    f"the shadows use the library's defaults. For a pass, {GIVE_A_FUNCTION}"
)
_NO_SETTINGS = (
    "The estimator has no get_params, so it cannot be cloned and its shadows are stand-ins. For "
    f"a pass, {GIVE_A_FUNCTION}"
)


class EstimatorModel(ObjectModel):
    """A fitted estimator. Its shadows are clones, which get the very features that it gets."""

    @classmethod
    def accepts(cls, model: Any) -> bool:
        """An object of a user's own that does not say what it predicts is asked as a function."""
        if is_native_booster(model) or comes_from(model, "catboost"):
            return True
        if hasattr(model, "state_dict") or not hasattr(model, "fit"):
            return False
        kinds = (is_classifier, is_regressor, is_clusterer, is_outlier_detector)
        has_classes = hasattr(model, "predict") and hasattr(model, "classes_")
        return has_classes or booster_of(model) is not None or any(_is(k, model) for k in kinds)

    def __init__(self, model: Any, data: Data, source: Any) -> None:
        estimator = as_estimator(model)
        _refuse_other_kinds(estimator)
        self.predicts_a_number = not classes_of(estimator)
        self.form = raw_features_of(data).form
        super().__init__(estimator, data, source)
        self._refuse_several_outputs()
        parts = [model] if estimator is not model else [part for _, part in fitted_parts(model)]
        libraries = versions_of(name for part in parts for name in libraries_of(part))
        self.provenance = replace(
            self.provenance, model_type=type(model).__name__, libraries=libraries
        )

    def records_for(self, data: Data) -> Records:
        return as_the_model_sees(self.model, data)

    def predict(self, records: Records) -> RawOutput:
        return ask_estimator(self.model, records, self.form)

    def fingerprint(self) -> str:
        return content_digest(self.model)

    def anatomy(self) -> dict[str, Any]:
        return anatomy(self.model, getattr(self.records.raw, "columns", ()))

    def training(self, mapping: OutputMapping | None) -> KnownTraining:
        size = recorded_training_size(self.model)
        if not hasattr(self.model, "get_params"):
            return KnownTraining(unknown=_NO_SETTINGS, size=size)
        with wrap_user_errors("The model cannot be cloned", f"Instead, {GIVE_A_FUNCTION}"):
            template = template_of(self.model)
        boosters = filter(None, (booster_of(part) for _, part in fitted_parts(self.model)))
        prefix, last_step = _last_step(self.model)
        told = booster.fit_settings() if (booster := booster_of(last_step)) else {}
        has_weights = self.data.weights is not None
        recipe = Cloned(
            template=template,
            names=tuple(classes_of(self.model)),
            data=self.data,
            mapping=mapping,
            fit_settings={prefix + name: value for name, value in told.items()},
            weight_name=_weight_name(prefix, last_step) if has_weights else None,
        )
        return KnownTraining(
            recipe,
            unknown=_LOST_SETTINGS if any(b.has_lost_its_settings for b in boosters) else None,
            limits=[
                f"Its step '{name}' was fitted beforehand, on rows that the shadows cannot vary. "
                f"For a pass, {GIVE_A_FUNCTION}"
                for name in prefitted_steps(template)
            ][:1],
            size=size,
            uses_weights=True,
        )

    def _refuse_several_outputs(self) -> None:
        """Probabilities of labels look like those of classes, but each answers its own question."""
        answers: Any = None
        # If it rejects the rows, asking it in earnest will say so.
        with suppress(Exception), quietly():
            answers = self.model.predict(self.form(self.records.raw_rows(np.arange(2))))
        gives_scores = isinstance(self.model, NativeBooster) and self.model.class_count > 2
        if len(shape := np.shape(answers)) == 2 and shape[1] > 1 and not gives_scores:
            what = "multi-output regressors" if self.predicts_a_number else "multi-label models"
            raise SettingError(
                f"The model predicts {shape[1]} labels for each row, and {what} are not "
                "supported. Audit a model that predicts one class or one number per row."
            )


def _is(test: Any, model: Any) -> bool:
    """scikit-learn's tests raise for an object without its tags."""
    with suppress(AttributeError), quietly():
        return test(model)
    return False


def _refuse_other_kinds(estimator: Any) -> None:
    name = type(estimator).__name__
    if _is(is_clusterer, estimator) or _is(is_outlier_detector, estimator):
        raise SettingError(
            f"Unsupervised models, such as this {name}, are not supported. leaklab audits "
            "classifiers and regressors."
        )
    if booster_of(estimator):
        objective = getattr(estimator, "objective", None)
        refuse_objective(f"{name} {objective}" if isinstance(objective, str) else name)
    elif not classes_of(estimator):
        try:
            check_is_fitted(estimator)
        except NotFittedError:
            raise SettingError(f"The {name} is not fitted. Save it after calling fit.") from None


def _last_step(estimator: Any) -> tuple[str, Any]:
    """The step that learns the labels, and what the names of its arguments to `fit` start with."""
    if hasattr(estimator, "steps"):
        name, step = estimator.steps[-1]
        prefix, last = _last_step(step)
        is_routed = sklearn.get_config()["enable_metadata_routing"]
        return prefix if is_routed else f"{name}__{prefix}", last
    inner = getattr(estimator, "best_estimator_", getattr(estimator, "regressor_", None))
    return ("", estimator) if inner is None else _last_step(inner)


def _weight_name(prefix: str, last_step: Any) -> str:
    passes_them_on = hasattr(last_step, "estimators_")
    if not (has_fit_parameter(last_step, "sample_weight") or passes_them_on):
        raise SettingError(
            f"A {type(last_step).__name__} takes no sample weights. Unset dataset.weight and "
            f"list its column in dataset.drop, or {GIVE_A_FUNCTION}"
        )
    return f"{prefix}sample_weight"
