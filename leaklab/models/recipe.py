"""How plans become models."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from leaklab.data.records import Inputs, Kind, Records
from leaklab.errors import SettingError
from leaklab.models.plan import Plan
from leaklab.models.signals import Signals
from leaklab.models.target import Access
from leaklab.models.training.workers import Progress, WorkItem, run_all
from leaklab.settings import Settings
from leaklab.sources import package_digest, source_digest

_USUAL_TARGET = {"classes": "mlp", "numbers": "mlp_regressor", "tokens": "gpt2_tiny"}


class Model(ABC):
    """A trained model together with its fitted preprocessing. It is a `Target`."""

    offers = Access.black_box("classes")
    losses: Sequence[float] = ()
    """Mean training loss of each epoch, where training has epochs."""

    @abstractmethod
    def logits(self, inputs: Inputs) -> np.ndarray:
        """Shaped (records, classes), over all the classes of the data set."""

    @abstractmethod
    def to_bytes(self) -> bytes:
        """The form that `Recipe.load` reads. Never a pickle."""

    def query(self, records: Records) -> Signals:
        return Signals.of(self.logits(records.inputs), records)

    def anatomy(self) -> dict[str, Any]:
        """By step, what a user's own kind of model received in training. Nothing for the rest."""
        return {}

    def reveal(self) -> "Model":
        return self


@dataclass(frozen=True)
class Guarantee:
    """Differential privacy for one training row. `uncovered` lists what it does not protect."""

    epsilon: float
    delta: float
    noise_multiplier: float
    steps: int
    uncovered: tuple[str, ...]


class Recipe(Settings, ABC):
    """Turns many plans into models at once. Each model depends on its own plan alone."""

    kind: ClassVar[Kind] = "classes"

    @property
    def offers(self) -> Access:
        return Access.black_box(self.kind)

    @property
    def device_type(self) -> str:
        return "cpu"

    @property
    def trained(self) -> "Recipe":
        """The recipe without what `publish` adds. Recipes with the same one share models."""
        return self

    def publish(self, logits: np.ndarray) -> np.ndarray:
        """What the public sees of the logits of a model of `trained`."""
        return logits

    def parts(self, plan: Plan) -> dict[str, np.ndarray]:
        """The plan's rows by the component that learns them, if components have their own."""
        return {}

    def check(self, records: Records) -> None:
        """Raise `SettingError` if this recipe cannot learn from such records."""
        if records.kind != self.kind:
            raise SettingError(
                f"This target predicts {self.kind}, but the data asks for {records.kind}. "
                f"Try target={_USUAL_TARGET[records.kind]}."
            )

    def guarantee(self, records: Records, rows: int) -> Guarantee | None:
        """What training on so many rows promises, if anything."""
        return None

    def fingerprint(self, records: Records) -> dict[str, Any]:
        """All that shapes a model, other than the data and the plan."""
        classes = [cls for cls in type(self).__mro__ if issubclass(cls, Recipe)]
        return {
            "class": type(self).__qualname__,
            "settings": self.model_dump(mode="json"),
            "source": [package_digest("models"), *map(source_digest, classes)],
            "device": self.device_type,
            "numpy": np.__version__,
        }

    def divide(self, records: Records, plans: Sequence[Plan]) -> list[list[int]]:
        """Like `stacks`, for plans with equal numbers of rows."""
        return [[position] for position in range(len(plans))]

    def memory_needed(self, records: Records) -> int:
        """Roughly what one worker needs beside the data: by default, a copy of that."""
        return (records.inputs.data if records.is_sparse else records.inputs).nbytes

    def cheap_to_store(self, records: Records) -> bool:
        """Whether saving a model costs little beside training it."""
        return False

    @abstractmethod
    def fit(self, records: Records, plans: Sequence[Plan], progress: Progress) -> Sequence[Model]:
        """Train one stack on one core or device. Its plans have equal numbers of rows."""

    @abstractmethod
    def load(self, content: bytes, records: Records) -> Model: ...

    def stacks(self, records: Records, plans: Sequence[Plan]) -> list[list[int]]:
        """Positions in `plans`, grouped into what one call of `fit` trains."""
        by_size = defaultdict(list)
        for position, plan in enumerate(plans):
            by_size[len(plan.rows)].append(position)
        return [
            [group[i] for i in stack]
            for group in by_size.values()
            for stack in self.divide(records, [plans[position] for position in group])
        ]

    def train(self, records: Records, plans: Sequence[Plan]) -> list[Model]:
        """One model per plan, using all cores and no cache."""
        self.check(records)
        stacks = self.stacks(records, plans)
        tasks = [
            WorkItem(partial(self.fit, records, [plans[i] for i in stack]), self.device_type)
            for stack in stacks
        ]
        models: dict[int, Model] = {}
        for stack, fitted in zip(stacks, run_all(tasks), strict=True):
            models.update(zip(stack, fitted, strict=True))
        return [models[position] for position in range(len(plans))]
