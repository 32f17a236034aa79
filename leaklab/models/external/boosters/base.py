"""What a boosting library's model keeps outside its settings, and a shell for native boosters."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from leaklab.errors import SettingError

STOPPING = (
    *("early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change"),
    *("use_best_model", "od_type", "od_wait", "od_pval"),
)
ROUNDS = (
    *("n_estimators", "iterations", "num_iterations", "num_iteration", "n_iter", "max_iter"),
    *("num_trees", "num_tree", "num_boost_round", "num_round", "num_rounds", "nrounds"),
)
"""The names under which the three libraries take these settings."""


@dataclass(frozen=True, eq=False)
class Booster(ABC):
    """A fitted estimator of one of the libraries, or a `NativeBooster` around its booster."""

    estimator: Any

    @property
    @abstractmethod
    def rounds(self) -> int:
        """The rounds that predictions use, which early stopping may have cut."""

    @property
    @abstractmethod
    def stopped_early(self) -> bool:
        """Whether other rows chose its number of rounds."""

    @property
    def has_lost_its_settings(self) -> bool:
        """Whether it came from a file that holds the trees alone."""
        return False

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """Its `trees`, and the `rows` or the summed `weight` at the first one's root."""

    def categories(self, columns: list[str]) -> dict[str, Sequence[Any] | None]:
        """The columns that it needs with pandas' `category` type, and their categories if known."""
        return {}

    def unreadable_categories(self) -> list[int]:
        """The places of the columns whose categories it keeps, but does not give back."""
        return []

    def fit_settings(self) -> dict[str, Any]:
        """What its `fit` was told beside the rows, and a clone's must be told too."""
        return {}

    def unfitted(self) -> Any:
        """A clone that grows as many trees, with no rows to stop early on."""
        fresh, settings = clone(self.estimator), self.estimator.get_params()
        stopping = [name for name, value in settings.items() if name in STOPPING and value]
        if not (self.stopped_early or stopping or self.has_lost_its_settings):
            return fresh
        rounds = [name for name in settings if name in ROUNDS]
        callbacks = ["callbacks"] if settings.get("callbacks") else []
        unset = dict.fromkeys([*stopping, *callbacks])
        return fresh.set_params(**dict.fromkeys(rounds, self.rounds), **unset)


class NativeBooster(BaseEstimator, ABC):
    """
    A library's own booster behind scikit-learn's interface, so that it can be cloned.

    Attributes:
        class_count: 0 for a regressor.
    """

    booster_: Any

    def __init__(
        self,
        params: Any = None,
        n_estimators: int = 0,
        class_count: int = 0,
        random_state: int = 0,
        n_jobs: int = 1,
    ) -> None:
        self.params, self.n_estimators, self.class_count = params, n_estimators, class_count
        self.random_state, self.n_jobs = random_state, n_jobs

    @abstractmethod
    def train(self, inputs: Any, labels: Any, weights: Any) -> Any:
        """A booster of its library, trained by its settings."""

    def fit(self, inputs: Any, labels: Any, sample_weight: Any = None) -> Self:
        """Train a new booster."""
        self.booster_ = self.train(inputs, labels, sample_weight)
        return self

    def holding(self, booster: Any) -> Self:
        """This shell, as if it had trained that booster."""
        self.booster_ = booster
        return self

    @property
    def classes_(self) -> np.ndarray:
        """A native booster knows its classes by number."""
        return np.arange(self.class_count)


def refuse_objective(objective: str) -> None:
    """Raise for a booster that ranks, or that models survival times."""
    for word, kind in {"rank": "Ranking", "survival": "Survival"}.items():
        if word in objective.lower():
            raise SettingError(
                f"{kind} models are not supported, and this one's objective is {objective}. "
                "leaklab audits classifiers and regressors."
            )
