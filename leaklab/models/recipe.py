"""How plans become models. A recipe needs only `fit`; the protocols here are optional."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np

from leaklab.access import Access
from leaklab.data.records import Inputs, Records
from leaklab.data.tasks import Classification, Signals, Task
from leaklab.errors import SettingError
from leaklab.models.inspection.opened import OpenedModel
from leaklab.models.plan import Plan
from leaklab.models.training.workers import Progress, WorkItem, cores, run_all
from leaklab.settings import Settings
from leaklab.sources import package_digest, source_digest

COSTLY_COUNT = 4
"""How many shadows an audit makes do with, where each takes long."""


class Model(ABC):
    """A trained model, together with its fitted preprocessing."""

    losses: Sequence[float] = ()
    """Mean training loss of each epoch, where training has epochs."""

    @abstractmethod
    def query(self, records: Records) -> Signals:
        """Its outputs on the records."""

    def anatomy(self) -> dict[str, Any]:
        """By step, what a user's own kind of model received in training. Nothing for the rest."""
        return {}

    def opened(self, records: Records) -> OpenedModel:
        """Its file, for attacks that try these records on it. By default, this whole object."""
        return OpenedModel(self, records, partial(self.query, records))


class EncodedModel(Model):
    """A model that takes the records' encoded inputs, and that can be stored."""

    @abstractmethod
    def outputs(self, inputs: Inputs) -> np.ndarray:
        """Shaped (records, width). A classifier gives a logit for each class of the data set."""

    @abstractmethod
    def to_bytes(self) -> bytes:
        """The form that its recipe's `load` reads. Never a pickle."""

    def query(self, records: Records) -> Signals:
        return records.signals(self.outputs(records.inputs))


class Recipe(Settings, ABC):
    """
    A way to train models. Each model depends on its own plan alone.

    Attributes:
        is_costly: Whether a model takes so long that an audit trains only `COSTLY_COUNT` of them.
    """

    task: ClassVar[type[Task]] = Classification
    is_costly: ClassVar[bool] = False

    @abstractmethod
    def fit(self, records: Records, plans: Sequence[Plan], progress: Progress) -> Sequence[Model]:
        """Train one stack on one core or device. It has one plan, unless this is `Stackable`."""

    def fingerprint(self, records: Records) -> dict[str, Any]:
        """All that shapes a model, other than the data and the plan. It keys the cache."""
        lineage = [*type(self).__mro__, *type(records.task).__mro__]
        classes = [cls for cls in lineage if issubclass(cls, Recipe | Task)]
        return {
            "class": type(self).__qualname__,
            "settings": self.model_dump(mode="json"),
            "source": [package_digest("models"), *map(source_digest, classes)],
            "device": self.device_type,
            "numpy": np.__version__,
        }

    @property
    def offers(self) -> Access:
        """What an attacker can get from its models. New inputs take a model that was stored."""
        offers = self.task.offers
        return offers if isinstance(self, Storable) else offers & ~Access.NEW_INPUTS

    @property
    def device_type(self) -> str:
        """Where it trains: `cpu` or `cuda`."""
        return "cpu"

    @property
    def survives_a_fork(self) -> bool:
        """Whether it can train in a forked worker. If not, workers start afresh."""
        return True

    @property
    def threads(self) -> int:
        """Of each model on a CPU. The few models of a costly recipe share all the cores."""
        return max(1, cores() // COSTLY_COUNT) if self.is_costly else 1

    def check(self, records: Records) -> None:
        """Raise `SettingError` if this recipe cannot learn from such records."""
        if not isinstance(records.task, self.task):
            raise SettingError(
                f"This target is for {self.task.name}, but the data is for {records.task.name}. "
                f"Try target={records.task.usual_target}."
            )

    def memory_needed(self, records: Records) -> int:
        """Roughly the bytes that one worker needs beside the data: by default, a copy of that."""
        return records.input_bytes

    def train(self, records: Records, plans: Sequence[Plan]) -> list[Any]:
        """One model per plan, using all cores and no cache."""
        self.check(records)
        stacks = plan_stacks(self, records, plans)
        work = [
            WorkItem(partial(self.fit, records, [plans[i] for i in stack]), self.device_type)
            for stack in stacks
        ]
        models: dict[int, Model] = {}
        for stack, fitted in zip(stacks, run_all(work), strict=True):
            models.update(zip(stack, fitted, strict=True))
        return [models[position] for position in range(len(plans))]


class UnknownRecipe(Recipe):
    """Stands where there can be no shadows. `reason` says why, and what would give them."""

    reason: str

    def fit(self, records: Records, plans: Sequence[Plan], progress: Progress) -> Sequence[Model]:
        raise SettingError(self.reason)


@runtime_checkable
class Stackable(Protocol):
    """A recipe whose `fit` trains several models at once."""

    def divide(self, records: Records, plans: Sequence[Plan]) -> list[list[int]]:
        """Positions in `plans`, which have equally many rows, grouped into calls of `fit`."""


@runtime_checkable
class Storable(Protocol):
    """A recipe whose models can be kept in the cache. For any other, only their outputs are."""

    def load(self, content: bytes, records: Records) -> EncodedModel:
        """The model that gave this content with `to_bytes`."""

    def is_cheap_to_store(self, records: Records) -> bool:
        """Whether saving a model costs so little beside training it that it is always done."""


@dataclass(frozen=True)
class Guarantee:
    """Differential privacy for one training row. `uncovered` lists what it does not protect."""

    epsilon: float
    delta: float
    noise_multiplier: float
    steps: int
    uncovered: tuple[str, ...]


@runtime_checkable
class GivesGuarantee(Protocol):
    """A recipe that may be differentially private."""

    def guarantee(self, records: Records, rows: int) -> Guarantee | None:
        """What training on so many rows promises, if anything."""


@runtime_checkable
class HasComponents(Protocol):
    """A recipe whose components each learn from rows of their own."""

    def rows_by_component(self, plan: Plan) -> dict[str, np.ndarray]:
        """The plan's rows, by the name of the component that learns them."""


def plan_stacks(recipe: Recipe, records: Records, plans: Sequence[Plan]) -> list[list[int]]:
    """Positions in `plans`, grouped into what one call of the recipe's `fit` trains."""
    if not isinstance(recipe, Stackable):
        return [[position] for position in range(len(plans))]
    by_size = defaultdict(list)
    for position, plan in enumerate(plans):
        by_size[len(plan.rows)].append(position)
    return [
        [group[i] for i in stack]
        for group in by_size.values()
        for stack in recipe.divide(records, [plans[position] for position in group])
    ]


def guarantee_of(recipe: Recipe, records: Records, rows: int) -> Guarantee | None:
    """What training on so many rows by the recipe promises, if anything."""
    return recipe.guarantee(records, rows) if isinstance(recipe, GivesGuarantee) else None
