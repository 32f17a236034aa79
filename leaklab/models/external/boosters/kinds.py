"""Telling which boosting library a model is from."""

from typing import Any

from leaklab.models.external.boosters import catboost_models
from leaklab.models.external.boosters.base import Booster
from leaklab.models.external.boosters.catboost_models import Catboost
from leaklab.models.external.boosters.lightgbm_models import Lightgbm, NativeLightgbm
from leaklab.models.external.boosters.xgboost_models import NativeXgboost, Xgboost
from leaklab.sources import comes_from


def booster_of(part: Any) -> Booster | None:
    """The part as a booster, if it is a fitted estimator of one of the libraries."""
    if isinstance(part, NativeXgboost | NativeLightgbm):
        kind = Xgboost if isinstance(part, NativeXgboost) else Lightgbm
        return kind(part) if hasattr(part, "booster_") else None
    if not hasattr(part, "fit"):
        return None
    if comes_from(part, "catboost"):
        return Catboost(part) if part.is_fitted() else None
    if comes_from(part, "xgboost"):
        return Xgboost(part) if part.__sklearn_is_fitted__() else None
    if comes_from(part, "lightgbm"):
        return Lightgbm(part) if part.__sklearn_is_fitted__() else None
    return None


def is_native_booster(model: Any) -> bool:
    """Whether it is XGBoost's or LightGBM's own `Booster`, which has no `fit`."""
    is_theirs = comes_from(model, "xgboost") or comes_from(model, "lightgbm")
    return is_theirs and hasattr(model, "predict") and not hasattr(model, "fit")


def as_estimator(model: Any) -> Any:
    """A native booster behind scikit-learn's interface. Any other model stays as it is."""
    if is_native_booster(model):
        return (NativeXgboost if comes_from(model, "xgboost") else NativeLightgbm).around(model)
    if comes_from(model, "catboost") and model.is_fitted():
        return catboost_models.as_estimator(model)
    return model


def unfitted_booster(part: Any) -> Any:
    """What stands for this part in a clone, if it is a booster that needs more than `clone`."""
    if booster := booster_of(part):
        return booster.unfitted()
    if comes_from(part, "catboost") and hasattr(part, "fit"):
        return catboost_models.for_shadows(part, part.get_params())
    return None
