"""Defenses that change only what a model shows. They share its cached weights and answers."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import SerializeAsAny

from leaklab.data.records import Inputs, Records
from leaklab.defenses.defense import Defense, Stage, require_classifier
from leaklab.defenses.wrapped import Wrapped
from leaklab.models.plan import Plan
from leaklab.models.recipe import Model, Recipe
from leaklab.models.signals import softmax
from leaklab.models.target import Access
from leaklab.models.training.workers import Progress


class OutputDefense(Defense):
    stage = Stage.OUTPUT
    hides: ClassVar[Access] = Access.WEIGHTS

    @abstractmethod
    def show(self, probabilities: np.ndarray) -> np.ndarray:
        """All that an attacker can work out from the answers, shaped (records, classes)."""

    def logits(self, logits: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.show(softmax(logits)))

    def apply(self, recipe: Recipe) -> Recipe:
        require_classifier(recipe, "A defense of the output")
        return Served(inner=recipe, defense=self)


@dataclass
class ServedModel(Model):
    inner: Model
    defense: OutputDefense

    def __post_init__(self) -> None:
        self.offers = self.inner.offers & ~self.defense.hides

    def logits(self, inputs: Inputs) -> np.ndarray:
        return self.defense.logits(self.inner.logits(inputs))

    def to_bytes(self) -> bytes:
        return self.inner.to_bytes()


class Served(Wrapped):
    defense: SerializeAsAny[OutputDefense]

    @property
    def offers(self) -> Access:
        return self.inner.offers & ~self.defense.hides

    @property
    def trained(self) -> Recipe:
        return self.inner.trained

    def publish(self, logits: np.ndarray) -> np.ndarray:
        return self.defense.logits(self.inner.publish(logits))

    def parts(self, plan: Plan) -> dict[str, np.ndarray]:
        return self.inner.parts(plan)

    def fit(self, records: Records, plans: Sequence[Plan], progress: Progress) -> list[Model]:
        return [
            ServedModel(model, self.defense) for model in self.inner.fit(records, plans, progress)
        ]

    def load(self, content: bytes, records: Records) -> Model:
        return ServedModel(self.inner.load(content, records), self.defense)
