"""Model stacking (Salem et al., 2019): no component sees more than a third of the members."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import PositiveInt, SerializeAsAny

from leaklab.data.records import Inputs, Records
from leaklab.data.tasks.classification import softmax
from leaklab.defenses.defense import Defense, Stage, UnsupportedError, require_classifier
from leaklab.defenses.dp_sgd import Private
from leaklab.errors import SettingError
from leaklab.hashing import stream
from leaklab.models.architectures.scikit_learn import Forest, Logistic
from leaklab.models.plan import Plan
from leaklab.models.recipe import EncodedModel, Recipe, Storable, plan_stacks
from leaklab.models.training.workers import Progress, ignore_progress

_COMPONENTS = ("base", "forest", "combiner")


class Stacking(Defense):
    """Model stacking: an ensemble whose three components each learn from a third of the rows."""

    stage = Stage.ENSEMBLE

    trees: PositiveInt = 100

    def apply(self, recipe: Recipe) -> Recipe:
        require_classifier(recipe, "defense=stacking")
        if not isinstance(recipe, Storable):
            raise UnsupportedError("defense=stacking needs a packaged target. Use target=mlp.")
        if isinstance(recipe, Private):
            raise UnsupportedError(
                "defense=stacking trains a forest with no noise, which undoes dp_sgd. Choose one."
            )
        return StackedRecipe(base=recipe, forest=Forest(trees=self.trees))


@dataclass
class StackedModel(EncodedModel):
    """A trained ensemble. Its combiner reads the probabilities of the other two."""

    base: EncodedModel
    forest: EncodedModel
    combiner: EncodedModel

    def outputs(self, inputs: Inputs) -> np.ndarray:
        return self.combiner.outputs(_base_probabilities(self.base, self.forest, inputs))

    def to_bytes(self) -> bytes:
        parts = {name: getattr(self, name).to_bytes() for name in _COMPONENTS}
        return safetensors.numpy.save({k: np.frombuffer(v, np.uint8) for k, v in parts.items()})


class StackedRecipe(Recipe):
    """
    The recipe of the ensemble.

    One third trains the target's own recipe and one a forest. The last trains a logistic
    regression on those two models' probabilities, and its output is what users see.
    """

    base: SerializeAsAny[Recipe]
    forest: Forest
    combiner: Logistic = Logistic()

    @property
    def device_type(self) -> str:
        return self.base.device_type

    def check(self, records: Records) -> None:
        self.base.check(records)

    def fingerprint(self, records: Records) -> dict[str, Any]:
        parts = {name: getattr(self, name).fingerprint(records) for name in _COMPONENTS}
        return super().fingerprint(records) | {"settings": parts}

    def rows_by_component(self, plan: Plan) -> dict[str, np.ndarray]:
        """The third of the plan's rows that each component learns."""
        return {name: third.rows for name, third in zip(_COMPONENTS, _thirds(plan), strict=True)}

    def divide(self, records: Records, plans: Sequence[Plan]) -> list[list[int]]:
        """Stack the plans as the base recipe would stack its thirds."""
        return plan_stacks(self.base, records, [_thirds(plan)[0] for plan in plans])

    def fit(
        self, records: Records, plans: Sequence[Plan], progress: Progress
    ) -> list[EncodedModel]:
        thirds = [_thirds(plan) for plan in plans]
        bases: Any = self.base.fit(
            records, [t[0] for t in thirds], lambda share: progress(share / 2)
        )
        models: list[EncodedModel] = []
        for base, (_, second, third) in zip(bases, thirds, strict=True):
            (forest,) = self.forest.fit(records, [second], ignore_progress)
            opinions = _base_probabilities(base, forest, records.inputs[third.rows])
            seen = Records(third.rows, opinions, third.training_labels(records), records.classes)
            whole = Plan(np.arange(len(seen)), third.seed)
            (combiner,) = self.combiner.fit(seen, [whole], ignore_progress)
            models.append(StackedModel(base, forest, combiner))
            models[-1].losses = base.losses
            progress((1 + len(models) / len(plans)) / 2)
        return models

    def is_cheap_to_store(self, records: Records) -> bool:
        """Never, as it holds a forest."""
        return False

    def load(self, content: bytes, records: Records) -> EncodedModel:
        """Load the three components."""
        parts = safetensors.numpy.load(content)
        return StackedModel(
            *(getattr(self, n).load(parts[n].tobytes(), records) for n in _COMPONENTS)
        )


def _thirds(plan: Plan) -> list[Plan]:
    if len(plan.rows) < 3:
        raise SettingError("defense=stacking needs at least 3 members. Raise split.members.")
    order = stream(plan.seed, "thirds").permutation(len(plan.rows))
    return [plan.part(np.sort(third)) for third in np.array_split(order, 3)]


def _base_probabilities(base: EncodedModel, forest: EncodedModel, inputs: Inputs) -> np.ndarray:
    return np.hstack([softmax(model.outputs(inputs)) for model in (base, forest)])
