"""What XGBoost's and LightGBM's estimators keep outside their settings."""

import json
from typing import Any

from leaklab.models.external.base import library_of

_STOPPING = ("early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change")
_ROUNDS = ("num_iterations", "num_iteration", "n_iter", "num_trees", "num_boost_round", "max_iter")


def is_booster(part: Any) -> bool:
    """Whether this is a fitted estimator of either library."""
    is_theirs = library_of(part) in ("xgboost", "lightgbm") and hasattr(part, "fit")
    return is_theirs and part.__sklearn_is_fitted__()


def has_lost_its_settings(part: Any) -> bool:
    """Whether it came from one of XGBoost's own files, which hold the trees alone."""
    if not (is_booster(part) and library_of(part) == "xgboost") or part.n_estimators is not None:
        return False
    return not json.loads(part.get_booster().save_config())["learner"]["metrics"]


def tree_count(part: Any) -> int:
    """The rounds that predictions use, which early stopping may have cut."""
    if library_of(part) == "lightgbm":
        return part.best_iteration_ or part.booster_.current_iteration()
    best = part.get_booster().attr("best_iteration")
    return part.get_booster().num_boosted_rounds() if best is None else int(best) + 1


def settings_as_trained(part: Any) -> dict[str, Any]:
    """The changes with which a clone grows as many trees, with no rows to stop early on."""
    if not is_booster(part):
        return {}
    settings = part.get_params()
    stopping = [name for name, value in settings.items() if name in _STOPPING and value]
    if library_of(part) == "lightgbm":
        was_cut = bool(part.best_iteration_)
    else:
        was_cut = part.get_booster().attr("best_iteration") is not None
    if not (was_cut or stopping or has_lost_its_settings(part)):
        return {}
    rounds = ["n_estimators", *(name for name in settings if name in _ROUNDS)]
    callbacks = ["callbacks"] if settings.get("callbacks") else []
    return dict.fromkeys(rounds, tree_count(part)) | dict.fromkeys([*stopping, *callbacks])


def categorical_columns(part: Any, columns: list[str]) -> list[str]:
    """The columns that it was given with pandas' `category` type."""
    if not is_booster(part):
        return []
    if library_of(part) == "xgboost":
        kinds = part.get_booster().feature_types or ()
        return [name for name, kind in zip(columns, kinds, strict=False) if kind == "c"]
    places = _categorical_places(part)
    has_that_type = len(part.booster_.pandas_categorical or ()) == len(places)
    return [columns[place] for place in places] if has_that_type else []


def recorded_facts(part: Any) -> dict[str, Any]:
    """Its trees, and the rows and summed second derivatives (`weight`) at the first one's root."""
    if not is_booster(part):
        return {}
    facts: dict[str, Any] = {"trees": tree_count(part)}
    if library_of(part) == "lightgbm":
        first = part.booster_.dump_model(num_iteration=1)["tree_info"][:1]
        root = first[0]["tree_structure"] if first else {}
        facts["categorical features"] = len(_categorical_places(part))
        return facts | {"rows": root.get("internal_count"), "weight": root.get("internal_weight")}
    if part.booster == "gblinear":
        return facts
    first = part.get_booster()[:1].get_dump(with_stats=True, dump_format="json")[0]
    return facts | {"weight": json.loads(first).get("cover")}


def _categorical_places(part: Any) -> list[int]:
    settings = part.booster_.params
    places = settings.get("categorical_column") or settings.get("categorical_feature") or ()
    return [place for place in places if isinstance(place, int)]
