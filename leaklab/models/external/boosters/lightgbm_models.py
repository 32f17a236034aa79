"""LightGBM's estimators, boosters and files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sklearn.utils.metaestimators import available_if

from leaklab.extras import require
from leaklab.models.external.boosters.base import (
    ROUNDS,
    STOPPING,
    Booster,
    NativeBooster,
    refuse_objective,
)

_CATEGORICAL = ("categorical_column", "categorical_feature")
_SET_ANEW = (*ROUNDS, *STOPPING, *_CATEGORICAL, "random_state", "n_jobs", "nthread", "verbose")


class Lightgbm(Booster):
    """A fitted LightGBM model."""

    @property
    def rounds(self) -> int:
        return _rounds(self.estimator.booster_)

    @property
    def stopped_early(self) -> bool:
        return self.estimator.booster_.best_iteration > 0

    def facts(self) -> dict[str, Any]:
        booster = self.estimator.booster_
        first = booster.dump_model(num_iteration=1)["tree_info"][:1]
        root = first[0]["tree_structure"] if first else {}
        return {
            "trees": self.rounds,
            "categorical features": len(_categorical_places(booster)),
            "rows": root.get("internal_count"),
            "weight": root.get("internal_weight"),
        }

    def categories(self, columns: list[str]) -> dict[str, Sequence[Any] | None]:
        """LightGBM itself brings a column's categories into the order that it trained with."""
        booster = self.estimator.booster_
        places = _categorical_places(booster)
        has_that_type = len(booster.pandas_categorical or ()) == len(places)
        return dict.fromkeys(columns[place] for place in places) if has_that_type else {}

    def fit_settings(self) -> dict[str, Any]:
        places = _categorical_places(self.estimator.booster_)
        is_by_type = self.estimator.booster_.pandas_categorical
        is_native = isinstance(self.estimator, NativeBooster)
        return {"categorical_feature": places} if places and not (is_by_type or is_native) else {}


class NativeLightgbm(NativeBooster):
    """A `lightgbm.Booster`. Its files keep its settings."""

    @classmethod
    def around(cls, booster: Any) -> "NativeLightgbm":
        """The booster, with its settings but for their seeds."""
        described = booster.dump_model(num_iteration=1)
        objective = described.get("objective", "")
        refuse_objective(objective)
        params = {
            name: value
            for name, value in booster.params.items()
            if name not in _SET_ANEW and not name.endswith("seed")
        }
        params["categorical_feature"] = _categorical_places(booster)
        class_count = described["num_class"] if described["num_class"] > 1 else 0
        class_count = 2 if objective.startswith("binary") else class_count
        return cls(params, _rounds(booster), class_count).holding(booster)

    def train(self, inputs: Any, labels: Any, weights: Any) -> Any:
        import lightgbm

        params = self.params | {"seed": self.random_state, "num_threads": self.n_jobs}
        categorical = params.pop("categorical_feature")
        rows = lightgbm.Dataset(inputs, labels, weight=weights, categorical_feature=categorical)
        return lightgbm.train(params | {"verbosity": -1}, rows, self.n_estimators)

    @property
    def feature_names_in_(self) -> list[str]:
        """With underscores for spaces."""
        return self.booster_.feature_name()

    @property
    def n_features_in_(self) -> int:
        """How many features it takes."""
        return self.booster_.num_feature()

    def predict(self, inputs: Any) -> Any:
        """What the booster itself answers."""
        return self.booster_.predict(inputs, num_threads=self.n_jobs)

    @available_if(lambda self: self.class_count)
    def predict_proba(self, inputs: Any) -> Any:
        """Of each class or, where there are two, of the second."""
        return self.predict(inputs)


def load_lightgbm(path: Path) -> Any:
    """The booster in a `.txt` file."""
    return require("lightgbm", "A LightGBM file", extra="boosters").Booster(model_file=path)


def _rounds(booster: Any) -> int:
    return booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()


def _categorical_places(booster: Any) -> list[int]:
    places = next(filter(None, map(booster.params.get, _CATEGORICAL)), ())
    return [place for place in places if isinstance(place, int)]
