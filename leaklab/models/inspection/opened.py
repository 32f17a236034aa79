"""A model's file, beside the records that an attacker tries on it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from leaklab.data.records import Records
from leaklab.models.inspection.contents import Contents, Part
from leaklab.models.inspection.step_inputs import watch_inputs


@dataclass(frozen=True, eq=False)
class OpenedModel:
    """
    What a model's file holds, and what its steps make of some records.

    Attributes:
        saved: The object that the file stands for.
        ask: Puts the records to that object.
        classes: The data's class for each of a classifier's outputs. By default all, in order.
        numbers: A regressor's labels in the user's own units. By default the records' labels.
        weights: The records' sample weights, if it was trained with any.
        more_inputs: Gives what its steps receive, for a format that cannot be watched.
    """

    saved: Any
    records: Records
    ask: Callable[[], Any]
    classes: np.ndarray | None = None
    numbers: np.ndarray | None = None
    weights: np.ndarray | None = None
    more_inputs: Callable[[], list[Any]] = list

    @cached_property
    def contents(self) -> Contents:
        """Its parts and its arrays."""
        return Contents.of(self.saved)

    @property
    def table(self) -> Any:
        """The records as the model itself takes them."""
        return self.records.inputs if self.records.raw is None else self.records.raw

    @property
    def class_count(self) -> int:
        """How many classes it tells apart, or 0 if it is no classifier."""
        return len(self.records.class_names if self.classes is None else self.classes)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each record's label as the model counts it. A class that it never saw is -1."""
        if self.classes is not None:
            return pd.Index(self.classes).get_indexer(self.records.labels)
        return self.records.labels if self.numbers is None else self.numbers

    @cached_property
    def step_inputs(self) -> dict[Part, Any]:
        """By part, the records as it receives them."""
        return watch_inputs(self.contents.parts, self.ask, len(self.records))

    def input_of(self, part: Part) -> Any:
        """What the part receives. If it is never called, what its nearest owner does."""
        inputs = self.step_inputs
        return next((inputs[one] for one in part.and_owners() if one in inputs), self.table)
