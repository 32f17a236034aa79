"""Whose rows the records are. Without `dataset.person`, each row stands for itself."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from leaklab.data.records import Records


@dataclass(frozen=True, eq=False)
class People:
    """
    The people behind some rows, numbered in the order in which they first appear.

    Attributes:
        of_row: Each row's person.
        are_declared: Whether the user named them. If not, there is one for each row.
    """

    of_row: np.ndarray
    are_declared: bool = False

    @classmethod
    def of(cls, records: Records) -> Self:
        """The people of these records."""
        if records.people is None:
            return cls(np.arange(len(records)))
        return cls(pd.factorize(records.people)[0], are_declared=True)

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def plural(self) -> str:
        """What messages call them."""
        return "people" if self.are_declared else "rows"

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each person's number of rows."""
        return np.bincount(self.of_row)

    @cached_property
    def first_rows(self) -> np.ndarray:
        """Each person's first row, which stands for them."""
        return np.unique(self.of_row, return_index=True)[1]

    @cached_property
    def bands(self) -> np.ndarray:
        """Each person's band of size: 0 for one row, 1 for 2 or 3, 2 for 4 to 7, and so on."""
        return np.log2(self.sizes).astype(int)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Shaped (people, rows), with 1 where the row is that person's."""
        rows = np.arange(len(self.of_row))
        return sparse.csr_array((np.ones(len(rows)), (self.of_row, rows)))

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum over each person's rows, which run along the last axis."""
        return (self.matrix @ values.T).T if self.are_declared else values

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The mean over each person's rows, which run along the last axis."""
        return self.total(values) / self.sizes if self.are_declared else values

    def having(self, marks: np.ndarray) -> np.ndarray:
        """Marks the people with at least one marked row."""
        return self.total(marks) > 0

    def rows_of(self, people: np.ndarray) -> np.ndarray:
        """The rows of these people, person by person in that order."""
        return self.matrix[people].indices.astype(int) if self.are_declared else people
