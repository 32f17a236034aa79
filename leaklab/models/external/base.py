"""What every format of users' models is, and where such a model comes from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, PositiveInt, model_validator

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.data.user.raw_features import RawFeatures
from leaklab.models.external.provenance import Provenance, versions_of
from leaklab.models.external.users_code import GIVE_A_FUNCTION
from leaklab.models.inspection.contents import Attributes
from leaklab.models.inspection.opened import OpenedModel
from leaklab.models.recipe import Model, Recipe
from leaklab.settings import Choice, Settings, listed
from leaklab.sources import import_named, libraries_of

Output = Literal["auto", "logits", "probabilities", "percentages", "labels"]


@dataclass(frozen=True, eq=False)
class RawOutput:
    """One row or value per record, as the model gave it. `names` are its columns' classes."""

    values: np.ndarray
    names: Sequence[Any] | None = None
    output: Output = "auto"

    @property
    def is_plainly_labels(self) -> bool:
        """Whether there is one value per record, of a type that no score has."""
        return self.values.dtype.kind != "f" and self.values.size == len(self.values)


@dataclass(frozen=True, eq=False)
class OutputMapping:
    """
    How a model's answers map to the data's classes.

    Attributes:
        columns: For each output, its class. A single logit counts as two outputs.
        classes: The data's, then any that only the model has.
    """

    output: Output
    columns: np.ndarray
    classes: tuple[str, ...]


_STAND_IN = (
    "leaklab cannot see how this model was trained, so its shadows are stand-ins. They can show "
    f"a leak, but not rule one out. For a pass, {GIVE_A_FUNCTION}"
)


@dataclass(frozen=True, eq=False)
class KnownTraining:
    """
    What a user's model tells of how it was trained.

    Attributes:
        recipe: For its shadows, where it tells enough for one.
        unknown: Why the shadows are not trained as it was, and what would help. None if they are.
        limits: Other reasons why a pass cannot be given.
        size: Its number of training rows, or 0.
        uses_weights: Whether the recipe trains with `dataset.weight`.
    """

    recipe: Recipe | None = None
    unknown: str | None = _STAND_IN
    limits: Sequence[str] = ()
    size: int = 0
    uses_weights: bool = False


class ExternalModel(ABC):
    """
    A user's model, ready to be asked. Each format has a subclass, which needs only `predict`.

    Attributes:
        records: The data, with whatever form of it the model takes in `raw`.
        notes: What the reader of the result should know.
        query_cost: Whether it answers any input for nothing, at a price, or only the candidates.
        shows_weights: Whether `network` gives a torch model.
        predicts_a_number: Whether it is a regressor. None leaves that to its answers.
        has_file: Whether leaklab holds the model itself, and not only its answers.
        has_base: Whether `predict_by_base` can ask the model that it was fine-tuned from.
        has_costly_shadows: Whether `training` gives a recipe that `is_costly`.
        saved_beside: By name, what else its file holds, such as the rest of a checkpoint.
    """

    query_cost: ClassVar[Literal["free", "paid", "candidates only"]] = "free"
    shows_weights = False
    has_file = False
    has_base = False
    has_costly_shadows = False
    predicts_a_number: bool | None = None

    def __init__(self, records: Records) -> None:
        self.records = records
        self.notes: list[str] = []
        self.provenance = Provenance()
        self.saved_beside: Mapping[str, Any] = {}

    @abstractmethod
    def predict(self, records: Records) -> RawOutput:
        """Its answers on some of `self.records`, in whatever form it gives them."""

    def predict_by_base(self, records: Records) -> RawOutput:
        """The same of the model before its fine-tuning, if it `has_base`."""
        raise NotImplementedError

    def can_score(self, records: Records) -> np.ndarray:
        """Marks the records on which its answers say anything. By default, all."""
        return np.ones(len(records), bool)

    def fingerprint(self) -> str | None:
        """A digest of the model, or None if it can change unseen."""
        return None

    def training(self, mapping: OutputMapping | None) -> KnownTraining:
        """What is known of its training. By default nothing, so its shadows are stand-ins."""
        return KnownTraining()

    def anatomy(self) -> Mapping[str, Any]:
        """By step, what it received in training. See `Model.anatomy`."""
        return {}

    def hands_itself_to(self, function: Callable[..., Any]) -> bool:
        """Whether `training` uses this training function. If not, it is `fit(inputs, labels)`."""
        return False

    def peek(self, records: Records) -> RawOutput | None:
        """Its answers on the first of these records, if asking about all of them has a price."""
        return None

    def network(self, mapping: OutputMapping | None) -> Model | None:
        """The model as a network whose gradients can be taken, if it `shows_weights`."""
        return None

    def file_contents(self) -> Any:
        """The object that its file holds, if it `has_file`."""
        return None

    def opened(self, records: Records, mapping: OutputMapping | None) -> OpenedModel:
        """Its file, for attacks that try these records on it."""
        return OpenedModel(
            [self.file_contents(), Attributes("file", self.saved_beside)],
            records,
            ask=partial(self.predict, records),
            classes=mapping.columns if mapping else None,
        )


class ObjectModel(ExternalModel):
    """
    A format that is a kind of Python object. Defining a subclass is enough for it to be found.

    Attributes:
        takes_training_settings: Whether it uses `target.training`.
    """

    takes_training_settings: ClassVar[bool] = False
    has_file = True

    def __init__(self, model: Any, data: Data, source: Any) -> None:
        """`source` holds the `target.*` settings."""
        self.model, self.source, self._data = model, source, data
        super().__init__(self.records_for(data))
        self.provenance = Provenance(
            type(model).__name__, libraries=versions_of(libraries_of(model))
        )

    @property
    def data(self) -> Data:
        """The user's rows, with the labels and the task that the audit has settled on."""
        return replace(self._data, records=self._data.records.labelled_like(self.records))

    def records_for(self, data: Data) -> Records:
        """The records, with `raw` set to what the model takes: by default, the table as it is."""
        return replace(data.records, raw=raw_features_of(data).natural())

    def file_contents(self) -> Any:
        return self.model

    def opened(self, records: Records, mapping: OutputMapping | None) -> OpenedModel:
        return as_trained(super().opened(records, mapping), self.data)

    @classmethod
    @abstractmethod
    def accepts(cls, model: Any) -> bool:
        """Whether the object is of this format."""


@dataclass(frozen=True, eq=False)
class LoggedModel:
    """A model from MLflow, and the example of its input that was logged with it, if any."""

    model: Any
    provenance: Provenance
    input_example: Any


@dataclass(frozen=True)
class Services:
    """What the pipeline lends to models: a locked private folder by name, and MLflow's loader."""

    folder: Callable[[str], AbstractContextManager[Path]]
    load_mlflow: Callable[[str], LoggedModel]


class ExternalSource(Settings, ABC):
    """
    Where a user's model comes from. Each option of `target=` that is no recipe names one.

    Attributes:
        classes: The class of each output, where the model does not name them.
        training_size: How many rows it was trained on, if the table holds only some of them.
        stand_in: The shadows' recipe where the model's own is unknown.
        train_function: Trains the shadows: `fit(inputs, labels)`, or its name.
    """

    classes: (
        Annotated[tuple[str, ...], BeforeValidator(lambda v: [*map(str, listed(v))])] | None
    ) = None
    output: Output = "auto"
    training_size: PositiveInt | None = None
    stand_in: Annotated[Recipe | None, Choice("target", Recipe)] = None
    train_function: Any = None

    @model_validator(mode="before")
    @classmethod
    def _unset_training(cls, fields: Any) -> Any:
        """A source that has `training` settings lists them all, as null."""
        if isinstance(given := fields.get("training"), Mapping):
            stated = {name: value for name, value in given.items() if value is not None}
            return fields | {"training": stated or None}
        return fields

    @model_validator(mode="after")
    def _one_source_of_shadows(self) -> Self:
        training = getattr(self, "training", None)
        if training and self.train_function:
            raise ValueError("give target.training or target.train_function, but not both.")
        if self.stand_in and (training or self.train_function):
            raise ValueError("target.stand_in replaces the model's own training. Give only one.")
        return self

    @property
    def function(self) -> Any:
        """The training function itself, if there is one."""
        if isinstance(self.train_function, str):
            return import_named(self.train_function, "target.train_function")
        return self.train_function

    @abstractmethod
    def connect(self, data: Data, services: Services) -> ExternalModel:
        """Load or reach the model, and fit the data to it. Nothing is asked of it yet."""


def raw_features_of(data: Data) -> RawFeatures:
    """The features as the user gave them. A packaged data set has only its encoded inputs."""
    return data.raw_features or RawFeatures(data.records.inputs)


def as_trained(opened: OpenedModel, data: Data) -> OpenedModel:
    """The opened model, with the records' weights and numbers as a user's own code got them."""
    rows, numbers = opened.records.source_rows, None
    assert rows is not None
    if opened.records.task.predicts_a_number:
        numbers = np.asarray(data.training_labels(rows), np.float64).ravel()
    return replace(opened, numbers=numbers, weights=data.training_weights(rows))
