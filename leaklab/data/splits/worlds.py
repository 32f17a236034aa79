"""A property, and training sets in which it has a chosen share."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from leaklab.data.conditions import Conditions
from leaklab.data.records import Records
from leaklab.hashing import stream
from leaklab.settings import Settings

Share = Annotated[float, Field(ge=0, lt=1)]


class Property(Settings):
    """
    The `property.*` settings: a condition on the records, and its share in each world.

    Attributes:
        t0: Its share of the owner's clean rows in World 0. `t1` is that in World 1.
        sub: A narrower condition, for attacks that poison a sub-property.
        rate: The usual share of poison, or `count` its usual number of rows.
        source: Where the property and its shares come from.
    """

    where: Conditions
    t0: Share
    t1: Share
    sub: Conditions | None = None
    rate: Share | None = None
    count: PositiveInt | None = None
    source: str | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.t0 >= self.t1:
            raise ValueError(
                f"t0={self.t0} must be below t1={self.t1}, as World 0 has the smaller share."
            )
        return self


@dataclass(frozen=True, eq=False)
class Pool:
    """One party's rows, with the property and without it."""

    having: np.ndarray
    lacking: np.ndarray

    @staticmethod
    def of(rows: np.ndarray, has_property: np.ndarray) -> "Pool":
        """The pool of these rows."""
        return Pool(rows[has_property[rows]], rows[~has_property[rows]])

    def draw(self, share: float, size: int, rng: np.random.Generator) -> np.ndarray:
        """So many rows, with this share of the property. They repeat only if the pool runs out."""
        having = round(share * size)
        sides = ((self.having, having), (self.lacking, size - having))
        return np.concatenate([np.resize(rng.permutation(rows), count) for rows, count in sides])


def divide(records: Records, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """
    The owner's rows, the attacker's, and fresh ones for poison and queries, each shuffled.

    The fresh rows are the publisher's test file, or else a random third.
    """
    rng, total = stream(seed, "parties"), len(records)
    if records.from_test_file is None:
        shared, fresh = np.split(rng.permutation(total), [total - total // 3])
    else:
        shared = rng.permutation(np.flatnonzero(~records.from_test_file))
        fresh = rng.permutation(np.flatnonzero(records.from_test_file))
    owner, attacker = np.array_split(shared, 2)
    return owner, attacker, fresh
