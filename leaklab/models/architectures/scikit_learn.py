"""Training scikit-learn classifiers, one per core."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import sklearn
from pydantic import Field, PositiveFloat, PositiveInt
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from leaklab.data.records import Inputs, Records
from leaklab.hashing import derive_seed
from leaklab.models.plan import Plan
from leaklab.models.recipe import EncodedModel, Recipe
from leaklab.models.training.preprocessing import (
    Preprocessing,
    fit_preprocessing,
    from_arrays,
    preprocess,
    to_arrays,
)
from leaklab.models.training.workers import Progress


class SklearnModel(EncodedModel):
    """A fitted scikit-learn classifier, with the preprocessing that was fitted for it."""

    def __init__(self, estimator: Any, fitted: Preprocessing, classes: int) -> None:
        self.estimator = estimator
        self.fitted = fitted
        self.classes = classes

    def outputs(self, inputs: Inputs) -> np.ndarray:
        """A class that the training rows lacked has probability zero."""
        features = _flat(preprocess(inputs, self.fitted))
        if isinstance(self.estimator, LogisticRegression):
            of_seen_classes = self.estimator.decision_function(features.astype(np.float64))
            if of_seen_classes.ndim == 1:
                of_seen_classes = np.column_stack([np.zeros_like(of_seen_classes), of_seen_classes])
        else:
            with np.errstate(divide="ignore"):
                of_seen_classes = np.log(self.estimator.predict_proba(features))
        logits = np.full((len(of_seen_classes), self.classes), -np.inf)
        logits[:, self.estimator.classes_] = of_seen_classes
        return logits

    def to_bytes(self) -> bytes:
        import skops.io

        return skops.io.dumps({"estimator": self.estimator, "fitted": to_arrays(self.fitted)})


class SklearnRecipe(Recipe):
    """Fits scikit-learn classifiers. A subclass supplies `build`."""

    @abstractmethod
    def build(self, seed: int, rows: int) -> Any:
        """An unfitted classifier with `predict_proba`, for so many training rows."""

    def fingerprint(self, records: Records) -> dict[str, Any]:
        return super().fingerprint(records) | {"scikit-learn": sklearn.__version__}

    def fit(
        self, records: Records, plans: Sequence[Plan], progress: Progress
    ) -> list[EncodedModel]:
        return [self._fit_one(records, plan) for plan in plans]

    def is_cheap_to_store(self, records: Records) -> bool:
        """Never: writing a forest takes longer than growing it."""
        return False

    def load(self, content: bytes, records: Records) -> EncodedModel:
        """Load a model from the skops file that its `to_bytes` gave."""
        import skops.io

        saved = skops.io.loads(content, trusted=["sklearn.tree._tree.Tree"])
        fitted = from_arrays(saved["fitted"])
        return SklearnModel(saved["estimator"], fitted, len(records.classes))

    def _fit_one(self, records: Records, plan: Plan) -> EncodedModel:
        labels = plan.training_labels(records)
        fitted = fit_preprocessing(records, plan.rows)
        one_class = (labels == labels[0]).all()
        seed = derive_seed(plan.seed) % 2**32
        estimator = DummyClassifier() if one_class else self.build(seed, len(labels))
        estimator.fit(_flat(preprocess(records.inputs[plan.rows], fitted)), labels)
        return SklearnModel(estimator, fitted, len(records.classes))


class Logistic(SklearnRecipe):
    """Logistic regression."""

    c: PositiveFloat = 1.0
    """Inverse strength of the L2 penalty."""
    penalty: PositiveFloat | None = None
    """λ in mean loss + λ·Σw². It replaces `c`."""
    max_iter: PositiveInt = 1000

    def build(self, seed: int, rows: int) -> Any:
        c = self.c if self.penalty is None else 1 / (2 * self.penalty * rows)
        return LogisticRegression(C=c, max_iter=self.max_iter)


class Forest(SklearnRecipe):
    """A random forest."""

    trees: PositiveInt = Field(100, le=100_000)
    max_depth: PositiveInt | None = None
    min_samples_leaf: PositiveInt = 1

    def build(self, seed: int, rows: int) -> Any:
        return RandomForestClassifier(
            self.trees,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
            random_state=seed,
        )


def _flat(inputs: Inputs) -> Inputs:
    return inputs.reshape(inputs.shape[0], -1)
