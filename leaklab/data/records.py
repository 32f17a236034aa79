"""Labelled records. They never say who is a member."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from leaklab.data.tasks import Classification, Signals, Task
from leaklab.hashing import digest

Inputs = Any
"""A NumPy array, or a SciPy CSR array."""


class LazyRows(ABC):
    """Inputs that are read only when a model needs them. `hashes` has a number for each one."""

    hashes: np.ndarray

    @abstractmethod
    def __getitem__(self, rows: np.ndarray | slice) -> "LazyRows": ...

    @abstractmethod
    def batches(self) -> Iterator[Any]:
        """The inputs as tensors, some rows at a time."""


def take_rows(values: Any, rows: np.ndarray | slice) -> Any:
    """Those rows, by position, of a frame, a series, an array or `LazyRows`."""
    return values.iloc[rows] if isinstance(values, pd.DataFrame | pd.Series) else values[rows]


@dataclass(frozen=True, eq=False)
class Records:
    """
    Inputs with their labels, and whatever else is known of each row.

    Attributes:
        ids: One name per record.
        inputs: Shaped (records, features) or (records, channels, height, width). NaN is a
            missing number, and may occur only in continuous features.
        labels: Positions in `classes`.
        classes: The class names of the whole data set, whichever of them these records hold.
        columns: The raw columns that properties and subgroups refer to.
        continuous: Shaped like one input. Marks the features that each model standardises on
            its own training rows.
        min_deviation: The least deviation that standardising divides by.
        blocks: For each feature, the number of the raw column that it encodes.
        task: What a model predicts, which also says what the labels and classes mean.
        from_test_file: Marks the publisher's test records, where a paper keeps them apart.
        raw: The frame, the dense or sparse array, or the `LazyRows` that a user's own model takes
            in place of `inputs`.
        source_rows: For a user's data, each record's position in it.
        people: The name of each record's person, if `dataset.person` is set.
    """

    ids: np.ndarray
    inputs: Inputs
    labels: np.ndarray
    classes: tuple[str, ...]
    columns: pd.DataFrame | None = None
    continuous: np.ndarray | None = None
    min_deviation: float = 0.0
    blocks: np.ndarray | None = None
    task: Task = field(default_factory=Classification)
    from_test_file: np.ndarray | None = None
    raw: Any = None
    source_rows: np.ndarray | None = None
    people: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray | slice) -> "Records":
        return replace(
            self,
            ids=self.ids[rows],
            inputs=self.inputs[rows],
            labels=self.labels[rows],
            columns=None if self.columns is None else self.columns.iloc[rows],
            from_test_file=None,
            raw=None if self.raw is None else self.raw_rows(rows),
            source_rows=None if self.source_rows is None else self.source_rows[rows],
            people=None if self.people is None else self.people[rows],
        )

    def raw_rows(self, rows: np.ndarray | slice) -> Any:
        """Those rows of `raw`."""
        assert self.raw is not None
        return take_rows(self.raw, rows)

    @cached_property
    def _raw_hashes(self) -> np.ndarray:
        if isinstance(self.raw, LazyRows):
            return self.raw.hashes
        table = self.raw.reshape(len(self), -1) if isinstance(self.raw, np.ndarray) else self.raw
        return pd.util.hash_pandas_object(pd.DataFrame(table), index=False).to_numpy()

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one input."""
        return self.inputs.shape[1:]

    @property
    def answer_width(self) -> int:
        """How many numbers a model gives per record."""
        return self.task.output_width(self)

    @property
    def class_names(self) -> tuple[str, ...]:
        """The classes that the labels count, or none if the labels are not classes."""
        return self.task.class_names(self)

    @property
    def class_numbers(self) -> np.ndarray:
        """Each record's class. Where there are no classes, all records are of class 0."""
        return self.labels if self.class_names else np.zeros(len(self), int)

    @property
    def input_bytes(self) -> int:
        """The memory that the inputs' values take."""
        return (self.inputs.data if self.is_sparse else self.inputs).nbytes

    def signals(self, outputs: np.ndarray) -> Signals:
        """What attacks can measure on these outputs of one or more models on these records."""
        return self.task.read(outputs, self.labels)

    @property
    def is_sparse(self) -> bool:
        """Whether the inputs are a SciPy sparse array."""
        return sparse.issparse(self.inputs)

    @cached_property
    def digest(self) -> str:
        """A digest of all that a model can learn from, and so of neither ids nor names."""
        inputs = self.inputs
        arrays: Any = (inputs.data, inputs.indices, inputs.indptr) if self.is_sparse else (inputs,)
        scaling = self.continuous, self.min_deviation, self.task.name
        if isinstance(self.raw, pd.DataFrame):
            index = pd.util.hash_pandas_object(self.raw.index).to_numpy()
            types = [(str(name), _described(kind)) for name, kind in self.raw.dtypes.items()]
            arrays = (*arrays, self._raw_hashes, index, types)
        elif sparse.issparse(self.raw):
            parts = self.raw.data, self.raw.indices, self.raw.indptr, type(self.raw).__name__
            arrays = (*arrays, *parts)
        elif self.raw is not None:
            arrays = (*arrays, self._raw_hashes, str(getattr(self.raw, "dtype", None)))
        return digest(*arrays, self.shape, self.labels, len(self.classes), *scaling)

    def labelled_like(self, other: "Records") -> "Records":
        """These records with the labels and the task of the same rows in another form."""
        return replace(self, labels=other.labels, classes=other.classes, task=other.task)

    def unlabelled(self, inputs: Inputs) -> "Records":
        """New inputs of the same kind, to be asked about. Their labels mean nothing."""
        ids = np.arange(inputs.shape[0])
        unknown: dict[str, Any] = dict.fromkeys(["columns", "source_rows", "people"])
        return replace(self, ids=ids, inputs=inputs, labels=np.zeros_like(ids), **unknown)

    def duplicate_ids(self) -> np.ndarray:
        """A number per record, equal for records with the same input and label."""
        if self.raw is not None and not sparse.issparse(self.raw):
            rows: Any = self._raw_hashes
        elif self.is_sparse:
            cuts = self.inputs.indptr[1:-1]
            parts = np.split(self.inputs.indices, cuts), np.split(self.inputs.data, cuts)
            rows = (i.tobytes() + v.tobytes() for i, v in zip(*parts, strict=True))
        else:
            # Adding zero turns -0.0 into 0.0, which has other bytes.
            rows = ((row + 0).tobytes() for row in self.inputs)
        keys = np.array([hashlib.sha256(row).digest() for row in rows], dtype=object)
        return pd.factorize(keys)[0] * len(self) + pd.factorize(self.labels)[0]


def _described(kind: Any) -> str:
    """A column's type, with its categories in their order, as their codes follow from it."""
    return str(list(kind.categories)) if isinstance(kind, pd.CategoricalDtype) else str(kind)
