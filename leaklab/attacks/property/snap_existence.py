"""SNAP's test of whether a property occurs in the training data at all."""

import numpy as np
from pydantic import Field

from leaklab.attacks.property.snap import Snap
from leaklab.attacks.property.view import Poison, PropertyView, Subgroup
from leaklab.errors import UnmetNeedError


class SnapExistence(Snap):
    """
    SNAP's test of whether a property occurs at all (Chaudhari et al., 2023).

    The rule is `Snap`'s, with t0 = 0. The poison rows join the queries: with no clean rows against
    them, they are learned best.
    """

    queries: int = Field(100, ge=1, le=100_000)

    def check(self, view: PropertyView) -> None:
        if view.shares[0] > 0:
            raise UnmetNeedError("it needs a World 0 without the property. Set property.t0=0.")
        super().check(view)

    def choose_queries(self, group: Subgroup, poison: Poison, count: int) -> np.ndarray:
        return np.concatenate([np.unique(poison.rows), group.queries(poison, count)])[:count]
