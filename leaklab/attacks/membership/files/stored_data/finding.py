"""A place in a model where candidates turn up."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

RARE = 10
"""The most people who may share a row or a value for it to count as evidence."""


@dataclass(frozen=True, eq=False)
class Finding:
    """
    An attribute of the model, and the candidates that it matches.

    Attributes:
        kind: Whether it holds whole rows, rare values, or each training row's own prediction.
        matched: Marks the candidates.
        is_unmistakable: Whether a matched row is so particular that no chance explains it.
    """

    attribute: str
    kind: Literal["rows", "values", "predictions"]
    matched: np.ndarray
    is_unmistakable: bool = False
