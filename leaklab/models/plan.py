"""One model to train."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leaklab.data.records import Records
from leaklab.hashing import digest


@dataclass(frozen=True, eq=False)
class Plan:
    """
    One model to train: its rows, their labels and its seed.

    Attributes:
        rows: Positions in the records. A row may repeat.
        seed: Fixes the model's start, batch order and dropout.
        labels: One label per entry of `rows`, where poison overrides the true ones.
    """

    rows: np.ndarray
    seed: int
    labels: np.ndarray | None = None

    def training_labels(self, records: Records) -> np.ndarray:
        """The label of each of its rows, poisoned or true."""
        return records.labels[self.rows] if self.labels is None else self.labels

    def part(self, positions: np.ndarray) -> "Plan":
        """The same plan on some of its rows."""
        labels = None if self.labels is None else self.labels[positions]
        return Plan(self.rows[positions], self.seed, labels)

    @cached_property
    def digest(self) -> str:
        """A digest of the whole plan, for the cache key."""
        return digest(self.rows, self.seed, self.labels)
