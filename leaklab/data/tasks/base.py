"""What every task is, and what every task lets attacks measure on a model's outputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from leaklab.access import Access

if TYPE_CHECKING:
    from torch import Tensor

    from leaklab.data.records import Records

LOG_FLOOR = float(np.log(1e-30))
"""Stands for the logarithm of a probability that is exactly zero."""


@dataclass(frozen=True, eq=False)
class Signals(ABC):
    """
    A model's outputs on some records, and what attacks measure on them, always in float64.

    `outputs` is shaped (records, width) for one model, and (models, records, width) for several.
    Each measure has that shape without its last axis.
    """

    outputs: np.ndarray
    labels: np.ndarray

    @property
    @abstractmethod
    def margin(self) -> np.ndarray:
        """φ: how well the model fits each record, on a scale where that is roughly Gaussian."""

    @abstractmethod
    def log_likelihood(self, temperature: float = 1.0) -> np.ndarray:
        """The logarithm of the model's probability of each record's label."""

    @property
    @abstractmethod
    def utility(self) -> Mapping[str, np.ndarray]:
        """By name, how well the model does its job on each record. A rate's values are boolean."""

    @property
    @abstractmethod
    def beats_a_constant(self) -> bool:
        """Whether one model does better than any answer that ignores the inputs."""

    @property
    def loss(self) -> np.ndarray:
        """The loss that a model of this task is trained on."""
        return -self.log_likelihood()

    @property
    def steady_margin(self) -> np.ndarray:
        """φ, scaled so that it varies about as much between models on every record."""
        return self.margin

    @property
    def is_reproduced(self) -> np.ndarray | None:
        """Marks the records that the model gives back by heart, if it generates anything."""
        return None

    @property
    def entropy(self) -> np.ndarray | None:
        """How unsure the model is, if its outputs say."""
        return None

    @property
    def residual(self) -> np.ndarray | None:
        """The prediction less the label, where those are numbers."""
        return None

    @property
    def vectors(self) -> np.ndarray:
        """The outputs as float32 vectors whose distances mean something. By default φ alone."""
        return finite(self.margin)[..., None].astype(np.float32)

    def model(self, index: int) -> Self:
        """The signals of one of several models."""
        return replace(self, outputs=self.outputs[index])

    def records(self, rows: np.ndarray | slice) -> Self:
        """The signals on some of the records."""
        return replace(self, outputs=self.outputs[..., rows, :], labels=self.labels[rows])

    if TYPE_CHECKING:
        # A task's own signals have more, such as a classifier's `probabilities`. An attack that
        # reads those declares the access that it needs.
        def __getattr__(self, name: str) -> Any: ...


def finite(margins: np.ndarray) -> np.ndarray:
    """
    The margins, with those of exact zeros and ones just beyond the most extreme of the others.

    A forest's answers move in steps of one tree. A fixed floor would turn the last step into a
    leap that swamps the Gaussians.
    """
    edge = np.abs(margins[np.isfinite(margins)]).max(initial=0) + np.log(2)
    return np.clip(margins, -edge, edge)


@dataclass(frozen=True, eq=False)
class Measure:
    """A figure of utility: the mean of one value per record, put through a rising function."""

    values: np.ndarray
    finish: Callable[[float], float] = float


@dataclass(frozen=True)
class Task(ABC):
    """
    A kind of prediction. Other code asks a task for what it needs, and never which task it is.

    Attributes:
        name: For messages.
        signals: Reads a model's outputs.
        offers: What querying a model of this task gives.
        usual_target: The option of `target=` that messages suggest.
        stand_in: The class and the settings of the shadows' recipe, where a user's is unknown.
        input_type: Of the tensors that networks are given. Likewise `label_type`.
        has_cheap_queries: Whether a model can be asked about thousands of further records.
        shifts: The kinds of `shift` that suit its inputs, or None for all of them.
        predicts_a_number: Whether a user's label column is read as numbers, and not as classes.
    """

    name: ClassVar[str]
    signals: ClassVar[type[Signals]]
    offers: ClassVar[Access] = Access.LOSSES | Access.NEW_INPUTS
    usual_target: ClassVar[str]
    stand_in: ClassVar[tuple[str, Mapping[str, Any]] | None] = None
    input_type: ClassVar[str] = "float32"
    label_type: ClassVar[str] = "float32"
    has_cheap_queries: ClassVar[bool] = True
    shifts: ClassVar[tuple[str, ...] | None] = None
    predicts_a_number: ClassVar[bool] = False

    def read(self, outputs: np.ndarray, labels: np.ndarray) -> Signals:
        """What attacks can measure on a model's outputs."""
        return self.signals(outputs, labels)

    def measures(self, signals: Signals) -> Mapping[str, Measure]:
        """By name, the figures of utility that a result reports."""
        return {name: Measure(values) for name, values in signals.utility.items()}

    def standardised(self, values: Any) -> Any:
        """A user's model's outputs, as an array or a tensor, on the scale of the labels."""
        return values

    def scaled_to(self, signals: Signals) -> Self:
        """The task with its likelihood scaled to the errors of this model, if it has a scale."""
        return self

    @abstractmethod
    def loss(self, outputs: "Tensor", labels: "Tensor") -> "Tensor":
        """Each record's training loss. The axis after the first runs over one record's outputs."""

    def precise_loss(self, outputs: "Tensor", labels: "Tensor") -> "Tensor":
        """The same for outputs shaped (records, width), keeping its digits where it is tiny."""
        return self.loss(outputs, labels)

    def scalar_output(self, outputs: "Tensor", labels: "Tensor") -> "Tensor":
        """The one number per record whose gradient spans the tangent kernel."""
        return outputs[:, 0]

    def output_width(self, records: "Records") -> int:
        """How many numbers a model gives per record."""
        return len(records.classes)

    def class_names(self, records: "Records") -> tuple[str, ...]:
        """The classes that the labels count, or none if the labels are not classes."""
        return ()

    def input_features(self, records: "Records") -> tuple[Any, list[np.ndarray]]:
        """The inputs as a dense or sparse matrix for small models, and columns to add to it."""
        inputs = records.inputs
        return inputs if records.is_sparse else inputs.reshape(len(records), -1), []

    def input_magnitudes(self, records: "Records") -> np.ndarray:
        """Dense inputs as numbers whose mean and variance describe a record."""
        return records.inputs.reshape(len(records), -1)

    def with_noise(self, records: "Records", strength: float, rng: np.random.Generator) -> Any:
        """The inputs with Gaussian noise, of `strength` times each feature's own deviation."""
        scale = strength * np.nanstd(records.inputs, axis=0)
        return records.inputs + scale * rng.standard_normal(records.inputs.shape)
