"""What every supplied target is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, PositiveInt

from leaklab.data.dataset import Data
from leaklab.data.original import Original
from leaklab.data.records import Records
from leaklab.errors import InputError, LeaklabError
from leaklab.models.recipe import Recipe
from leaklab.settings import Choice, Settings, listed

Output = Literal["auto", "logits", "probabilities", "labels"]


@dataclass(frozen=True, eq=False)
class Answer:
    """One row or value per record, as the model gave it. `names` are its columns' classes."""

    values: np.ndarray
    names: Sequence[Any] | None = None
    output: Output = "auto"


@dataclass(frozen=True, eq=False)
class Reading:
    """
    How a model's answers map to the data's classes.

    Attributes:
        columns: For each output, its class. A single logit counts as two outputs.
        classes: The data's, then any that only the model has.
    """

    output: Output
    columns: np.ndarray
    classes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Adapter:
    """
    Attributes:
        records: The data, with whatever form of it the model takes.
        identity: A digest of the model, or None if it can change unseen.
        recipe: Makes the model's own recipe, where that is known.
        limits: Why a pass cannot be given.
        reach: Whether it answers any input for nothing, at a price, or only the candidates.
        network: The torch module, for attacks that read weights.
        training_size: As far as the model itself tells.
    """

    records: Records
    ask: Callable[[Records], Answer]
    identity: str | None
    recipe: Callable[[Reading], Recipe] | None = None
    limits: Sequence[str] = ()
    reach: Literal["free", "paid", "candidates"] = "free"
    network: Callable[[Reading], Any] | None = None
    training_size: int = 0
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Services:
    """What the pipeline lends to adapters: a private folder by name, and MLflow's loader."""

    folder: Callable[[str], Path]
    load_mlflow: Callable[[str], Any]


class Supplied(Settings, ABC):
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
    def connect(self, data: Data, services: Services) -> Adapter: ...


def original_of(data: Data) -> Original:
    return data.original or Original(data.records.inputs)


@contextmanager
def blamed(doing: str, cure: str) -> Iterator[None]:
    """A user's model can raise anything. The cure is on a line of its own, free of their data."""
    try:
        yield
    except LeaklabError:
        raise
    except Exception as error:
        raise InputError(f"{doing}: {type(error).__name__}: {str(error)[:600]}\n{cure}") from error
