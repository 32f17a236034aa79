"""A user's label column, which is read as classes or as numbers as their model requires."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from leaklab.data.records import Records, take_rows
from leaklab.data.spellings import Spellings
from leaklab.data.tasks import Classification, Regression
from leaklab.data.user.raw_features import as_pandas_reads, unchanged
from leaklab.data.user.roles import filled, read_labels, too_many_classes
from leaklab.errors import SettingError, data_error

_MEASURED = 20
"""With more different values than this, fractions are taken for measurements."""


@dataclass(frozen=True, eq=False)
class UserLabels:
    """
    The labels of all the rows.

    Attributes:
        exact: Whether two spellings are always two classes.
        read_numbers: Gives the column as numbers, or None if it holds something else.
        index: That of the features, as the user's code gets them.
        stated: Whether the user says that they are numbers to predict. None leaves it open.
        given: The labels as the user's own code has them. None for a text file's.
        form: Turns some rows of `given` back into the user's own type, such as a tensor.
        order: The classes in the order of a model's outputs, where the source implies one.
    """

    column: pd.Series
    exact: bool
    read_numbers: Callable[[], np.ndarray | None]
    index: pd.Index
    stated: bool | None = None
    given: Any = None
    form: Callable[[Any], Any] = unchanged
    order: tuple[str, ...] | None = None

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """The labels as numbers, or None."""
        return self.read_numbers()

    @property
    def look_like_numbers(self) -> bool:
        """Whether to take them for numbers to predict, until a model says otherwise."""
        if self.stated is not None:
            return self.stated
        different = self.column.nunique()
        is_too_many = too_many_classes(different, len(self.column))
        if not (is_too_many or different > _MEASURED) or self.numbers is None:
            return False
        return is_too_many or bool((self.numbers % 1 > 0).any())

    def put_on(self, records: Records, as_numbers: bool) -> Records:
        """The records with these labels, and with the task that goes with them."""
        if self.stated not in (None, as_numbers):
            predicted = "a number" if as_numbers else "classes"
            raise SettingError(f"The model predicts {predicted}. Unset dataset.task.")
        if not as_numbers:
            labels, classes = read_labels(self.column, self.exact)
            return replace(records, labels=labels, classes=classes, task=Classification())
        values = self._checked_numbers()
        task = Regression(centre=float(values.mean()), scale=float(values.std()))
        return replace(
            records, labels=task.standardised(values), classes=(str(self.column.name),), task=task
        )

    def for_training(self, records: Records, rows: np.ndarray) -> Any:
        """
        These rows' labels as the user's training code takes them.

        `records` are all the rows, in their order. A text file's labels are typed as
        `pandas.read_csv` would type a clean copy.
        """
        if self.given is not None:
            return self.form(take_rows(self.given, rows))
        if records.class_names:
            classes = Spellings.of(pd.Series(records.classes))
            values = as_pandas_reads(classes, keep_zeros=True).take(records.labels[rows]).array
        else:
            assert self.numbers is not None
            values = self.numbers[rows]
        return pd.Series(values, self.index[rows], name=self.column.name)

    def _checked_numbers(self) -> np.ndarray:
        spellings, values = filled(self.column), self.numbers
        if values is None:
            raise SettingError(
                f"A regressor predicts numbers, and column '{self.column.name}' holds something "
                "else. Set dataset.label to the column that the model predicts."
            )
        if (is_unusable := ~np.isfinite(values)).any():
            marked = np.bincount(spellings.codes, is_unusable) > 0
            raise data_error(
                f"{spellings.first(marked)}.",
                "A label is missing or infinite. Correct that cell or delete the row.",
            )
        if np.ptp(values) == 0:
            raise SettingError(
                f"Column '{self.column.name}' has the same value in every row. Set dataset.label "
                "to the column that the model predicts."
            )
        return values
