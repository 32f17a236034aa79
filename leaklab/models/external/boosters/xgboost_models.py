"""XGBoost's estimators, boosters and files."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from sklearn.utils.metaestimators import available_if

from leaklab.extras import require
from leaklab.models.external.boosters.base import Booster, NativeBooster, refuse_objective

_STATE = ("num_trees", "num_boosted_rounds", "process_type", "updater_seq", "debug_synchronize")
"""Entries of a booster's config that are no settings."""


class Xgboost(Booster):
    """A fitted XGBoost model."""

    @property
    def rounds(self) -> int:
        booster = self.estimator.get_booster()
        if self.stopped_early:
            return int(booster.attr("best_iteration")) + 1
        return booster.num_boosted_rounds()

    @property
    def stopped_early(self) -> bool:
        """A native booster predicts with all its trees, even those after the best round."""
        has_best_round = self.estimator.get_booster().attr("best_iteration") is not None
        return has_best_round and not isinstance(self.estimator, NativeBooster)

    @property
    def has_lost_its_settings(self) -> bool:
        """Training sets a metric, and XGBoost's own files keep none."""
        is_stated = not isinstance(self.estimator, NativeBooster) and self.estimator.n_estimators
        return not (is_stated or _config(self.estimator.get_booster())["metrics"])

    def facts(self) -> dict[str, Any]:
        booster = self.estimator.get_booster()
        if _config(booster)["gradient_booster"]["name"] == "gblinear":
            return {"trees": self.rounds}
        first = booster[:1].get_dump(with_stats=True, dump_format="json")[0]
        return {"trees": self.rounds, "weight": json.loads(first).get("cover")}

    def categories(self, columns: list[str]) -> dict[str, Sequence[Any] | None]:
        """XGBoost has kept the categories themselves since version 3.1."""
        booster = self.estimator.get_booster()
        kinds = booster.feature_types or ()
        places = [place for place, kind in enumerate(kinds[: len(columns)]) if kind == "c"]
        kept = None
        if places and hasattr(booster, "get_categories"):
            stored = booster.get_categories(export_to_arrow=True)
            kept = None if stored.empty() else stored.to_arrow()
        return {columns[place]: _if_intact(kept[place][1]) if kept else None for place in places}

    def unreadable_categories(self) -> list[int]:
        booster = self.estimator.get_booster()
        if not hasattr(booster, "get_categories") or booster.get_categories().empty():
            return []
        places = [str(place) for place in range(booster.num_features())]
        return [int(place) for place, kept in self.categories(places).items() if kept is None]


class NativeXgboost(NativeBooster):
    """An `xgboost.Booster`."""

    @classmethod
    def around(cls, booster: Any) -> "NativeXgboost":
        """The booster, with the settings that its config still holds."""
        config = _config(booster)
        objective, model = config["objective"]["name"], config["learner_model_param"]
        refuse_objective(objective)
        kind = config["gradient_booster"]["name"]
        params = dict(_settings_in([config["gradient_booster"], config["objective"]]))
        params |= {"objective": objective, "booster": kind}
        if kind != "gblinear":
            params.pop("updater", None)  # It follows from tree_method.
        if model["boost_from_average"] == "0":
            params["base_score"] = model["base_score"]
        class_count = 2 if objective.startswith("binary:") else int(model["num_class"])
        return cls(params, booster.num_boosted_rounds(), class_count).holding(booster)

    def train(self, inputs: Any, labels: Any, weights: Any) -> Any:
        import xgboost

        params = self.params | {"seed": self.random_state, "nthread": self.n_jobs}
        return xgboost.train(params, _matrix(inputs, labels, weights), self.n_estimators)

    def get_booster(self) -> Any:
        """The booster, as XGBoost's own estimators give it."""
        return self.booster_

    @property
    def feature_names_in_(self) -> list[str]:
        """Empty if it was trained on an array."""
        return self.booster_.feature_names or []

    @property
    def n_features_in_(self) -> int:
        """How many features it takes."""
        return self.booster_.num_features()

    def predict(self, inputs: Any) -> Any:
        """What the booster itself answers."""
        return self.booster_.predict(_matrix(inputs))

    @available_if(lambda self: self.class_count)
    def decision_function(self, inputs: Any) -> Any:
        """Its logits, which every objective for classes has."""
        return self.booster_.predict(_matrix(inputs), output_margin=True)


def load_xgboost(path: Path) -> Any:
    """The booster in a `.json` or `.ubj` file. An estimator's predicts up to its best round."""
    booster = require("xgboost", "An XGBoost file", extra="boosters").Booster(model_file=path)
    if booster.attr("scikit_learn") and (best := booster.attr("best_iteration")):
        return booster[: int(best) + 1]
    return booster


def _if_intact(categories: Any) -> Any:
    """XGBoost cuts names at the wrong places once one of them has a letter outside ASCII."""
    is_text = pa.types.is_string(categories.type)
    if is_text and not bytes(categories.buffers()[-1]).isascii():
        return None
    return categories.to_numpy(zero_copy_only=False)


def _matrix(inputs: Any, labels: Any = None, weights: Any = None) -> Any:
    import xgboost

    return xgboost.DMatrix(inputs, labels, weight=weights, enable_categorical=True, nthread=1)


def _config(booster: Any) -> dict[str, Any]:
    return json.loads(booster.save_config())["learner"]


def _settings_in(node: Any) -> Iterator[tuple[str, str]]:
    """The entries of every section whose name ends in `_param`, however deep it lies."""
    for name, value in node.items() if isinstance(node, dict) else enumerate(node):
        if str(name).endswith("_param"):
            yield from ((key, text) for key, text in value.items() if key not in _STATE)
        elif isinstance(value, dict | list):
            yield from _settings_in(value)
