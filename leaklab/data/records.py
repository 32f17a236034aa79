"""Labelled records. They never say who is a member."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from leaklab.hashing import digest


@dataclass(frozen=True, eq=False)
class Records:
    """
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
    """

    ids: np.ndarray
    inputs: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...]
    columns: pd.DataFrame | None = None
    continuous: np.ndarray | None = None
    min_deviation: float = 0.0

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray | slice) -> "Records":
        return replace(
            self,
            ids=self.ids[rows],
            inputs=self.inputs[rows],
            labels=self.labels[rows],
            columns=None if self.columns is None else self.columns.iloc[rows],
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one input."""
        return self.inputs.shape[1:]

    @cached_property
    def digest(self) -> str:
        """Covers all that a model can learn from, and so neither ids nor names."""
        return digest(
            self.inputs, self.labels, len(self.classes), self.continuous, self.min_deviation
        )

    def twins(self) -> np.ndarray:
        """A number per record, equal for records with the same input and label."""
        # Adding zero turns -0.0 into 0.0, which has other bytes.
        keys = [digest(row + 0, int(y)) for row, y in zip(self.inputs, self.labels, strict=True)]
        return pd.factorize(np.array(keys, dtype=object))[0]
