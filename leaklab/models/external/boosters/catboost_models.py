"""CatBoost's estimators and files."""

import tempfile
from pathlib import Path
from typing import Any

from leaklab.extras import require
from leaklab.models.external.boosters.base import ROUNDS, STOPPING, Booster, refuse_objective

_CHOSEN_BY_ROUNDS = ("learning_rate", "max_ctr_complexity", "leaf_estimation_iterations")
"""Where these are not set, CatBoost chooses them from the number of rounds that it is given."""
_SET_ANEW = ("random_state", "random_seed", "eta", "train_dir", "save_snapshot", "snapshot_file")


class Catboost(Booster):
    """A fitted CatBoost model. Its files keep its settings."""

    @property
    def rounds(self) -> int:
        return self.estimator.tree_count_

    @property
    def stopped_early(self) -> bool:
        return self.rounds < self.estimator.get_all_params().get("iterations", 0)

    @property
    def has_lost_its_settings(self) -> bool:
        return "params" not in self.estimator.get_metadata()

    def facts(self) -> dict[str, Any]:
        categorical = len(self.estimator.get_cat_feature_indices())
        facts = {"trees": self.rounds, "categorical features": categorical}
        if len(self.estimator.classes_) > 2:
            return facts  # CatBoost cannot list the leaves' weights of such a model.
        first_leaves = self.estimator.get_tree_leaf_counts()[0]
        return facts | {"weight": self.estimator.get_leaf_weights()[:first_leaves].sum()}

    def unreadable_categories(self) -> list[int]:
        """It keeps hashes of categories, and dictionaries of words."""
        model = self.estimator
        return [*model.get_cat_feature_indices(), *model.get_text_feature_indices()]

    def unfitted(self) -> Any:
        """scikit-learn cannot clone it, and `fit` may have been told its kinds of column."""
        model, used = self.estimator, self.estimator.get_all_params()
        settings = {
            name: value
            for name, value in model.get_params().items()
            if name not in (*ROUNDS, *STOPPING)
        }
        settings |= {name: used[name] for name in _CHOSEN_BY_ROUNDS if name in used}
        kinds = {
            "cat_features": model.get_cat_feature_indices(),
            "text_features": model.get_text_feature_indices(),
        }
        settings = {name: places for name, places in kinds.items() if places} | settings
        return for_shadows(model, settings | {"iterations": self.rounds})


def for_shadows(model: Any, settings: dict[str, Any]) -> Any:
    """An unfitted model of that kind, which writes no file and lists its seed and its threads."""
    dropped = [name for name in _SET_ANEW if name != "eta" or "learning_rate" in settings]
    kept = {name: value for name, value in settings.items() if name not in dropped}
    fresh = type(model)()
    return fresh.set_params(
        **kept | {"allow_writing_files": False, "random_seed": 0, "thread_count": 1}
    )


def as_estimator(model: Any) -> Any:
    """A model from `catboost.train` or from a file, as a classifier or a regressor."""
    import catboost

    if isinstance(model, catboost.CatBoostClassifier | catboost.CatBoostRegressor):
        return model
    refuse_objective(f"{type(model).__name__} {model.get_all_params().get('loss_function')}")
    kind = catboost.CatBoostClassifier if len(model.classes_) else catboost.CatBoostRegressor
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(path := str(Path(folder, "model.cbm")))
        return kind().load_model(path)


def load_catboost(path: Path) -> Any:
    """The model in a `.cbm` file."""
    return require("catboost", "A CatBoost file", extra="boosters").CatBoost().load_model(str(path))
