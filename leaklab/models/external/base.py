"""What every supplied target is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, PositiveInt

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.data.user.raw_features import RawFeatures
from leaklab.errors import InputError, LeaklabError
from leaklab.models.recipe import Recipe
from leaklab.settings import Choice, Settings, listed

Output = Literal["auto", "logits", "probabilities", "percentages", "labels"]


@dataclass(frozen=True, eq=False)
class RawOutput:
    """One row or value per record, as the model gave it. `names` are its columns' classes."""

    values: np.ndarray
    names: Sequence[Any] | None = None
    output: Output = "auto"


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


STAND_IN = (
    "leaklab cannot see how this model was trained, so its shadows are stand-ins. They can show "
    "a leak, but not rule one out. For a pass, audit the estimator or the torch module that it "
    "came from."
)


@dataclass(frozen=True, eq=False)
class ExternalModel:
    """
    One way to ask any of users' models, and what is known of its training.

    Attributes:
        records: The data, with whatever form of it the model takes.
        fingerprint: A digest of the model, or None if it can change unseen.
        recipe: Makes the shadows' recipe, where the model tells enough for one.
        unknown_recipe: Why the shadows are not trained as the model was, and what would help.
            None if they are.
        limits: Other reasons why a pass cannot be given.
        reach: Whether it answers any input for nothing, at a price, or only the candidates.
        peek: Asks about the first of these records only, if asking about all has a price.
        network: The torch module, for attacks that read weights.
        training_size: As far as the model itself tells.
        anatomy: By step, what it received in training. See `Model.anatomy`.
    """

    records: Records
    predict: Callable[[Records], RawOutput]
    fingerprint: str | None
    recipe: Callable[[OutputMapping], Recipe] | None = None
    unknown_recipe: str | None = STAND_IN
    limits: Sequence[str] = ()
    reach: Literal["free", "paid", "candidates"] = "free"
    peek: Callable[[Records], RawOutput] | None = None
    network: Callable[[OutputMapping], Any] | None = None
    training_size: int = 0
    anatomy: Mapping[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Services:
    """What the pipeline lends to adapters: a locked private folder by name, and MLflow's loader."""

    folder: Callable[[str], AbstractContextManager[Path]]
    load_mlflow: Callable[[str], Any]


class ExternalSource(Settings, ABC):
    """
    Attributes:
        classes: The class of each output, where the model does not name them.
        training_size: How many rows it was trained on, if the table holds only some of them.
        stand_in: The shadows' recipe where the model's own is unknown.
    """

    classes: (
        Annotated[tuple[str, ...], BeforeValidator(lambda v: [*map(str, listed(v))])] | None
    ) = None
    output: Output = "auto"
    training_size: PositiveInt | None = None
    stand_in: Annotated[Recipe | None, Choice("target", Recipe)] = None

    @abstractmethod
    def connect(self, data: Data, services: Services) -> ExternalModel: ...


def library_of(thing: Any) -> str:
    """The model library whose class this is, or derives from."""
    names = (kind.__module__.partition(".")[0] for kind in type(thing).__mro__)
    return next((name for name in names if name in ("xgboost", "lightgbm", "sklearn")), "")


def raw_features_of(data: Data) -> RawFeatures:
    return data.raw_features or RawFeatures(data.records.inputs)


@contextmanager
def wrap_user_errors(doing: str, cure: str) -> Iterator[None]:
    """Turn whatever a user's model raises into one message. Its own words stay private."""
    try:
        yield
    except LeaklabError:
        raise
    except Exception as error:
        cause = f"{doing}: {type(error).__name__}"
        raise InputError(f"{cause}: {str(error)[:600]}\n{cure}", f"{cause}. {cure}") from error
