"""What every data set provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from leaklab.data.records import Records
from leaklab.data.tasks import Task
from leaklab.data.user.labels import UserLabels
from leaklab.data.user.raw_features import RawFeatures
from leaklab.errors import SettingError
from leaklab.settings import Settings


@dataclass(frozen=True, eq=False)
class Data:
    """
    A data set that has been read: its records, and what its source says about them.

    Attributes:
        name: What every output calls the data. It says so if the data is not the publisher's
            whole set.
        is_member: Set where the user states the membership. It covers the leading records,
            and any that follow are auxiliary.
        notes: What the reader of a result should know about the reading of the data.
        raw_features: A user's features before any encoding, for their own model.
        encoding_notes: Notes that concern only the models which take the encoded inputs.
        labels: A user's labels before any encoding.
        weights: The sample weight of each of a user's rows.
    """

    name: str
    records: Records
    is_member: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    raw_features: RawFeatures | None = None
    id_column: str | None = None
    encoding_notes: tuple[str, ...] = ()
    labels: UserLabels | None = None
    weights: np.ndarray | None = None

    def predicting(self, numbers: bool | None) -> "Data":
        """The data for a model that predicts numbers, or classes. None leaves it as it is."""
        if self.labels is None or numbers in (None, self.records.task.predicts_a_number):
            return self
        return replace(self, records=self.labels.put_on(self.records, bool(numbers)))

    def for_own_training(self, task: type[Task]) -> "Data":
        """The data for models of this task that leaklab trains itself."""
        if self.weights is not None:
            raise SettingError(
                "The models that leaklab trains itself take no sample weights. Unset "
                "dataset.weight, and list its column in dataset.drop."
            )
        return self.predicting(numbers=task.predicts_a_number)

    def training_labels(self, rows: np.ndarray) -> Any:
        """These rows' labels, as a user's own training code takes them."""
        return (
            self.labels.for_training(self.records, rows)
            if self.labels
            else self.records.labels[rows]
        )

    def training_weights(self, rows: np.ndarray) -> np.ndarray | None:
        """These rows' sample weights, if there are any."""
        return None if self.weights is None else self.weights[rows]


class Dataset(Settings, ABC):
    """The settings of a source of data. Each option of `dataset=` names a subclass."""

    @abstractmethod
    def load(self, data_dir: Path) -> Data:
        """Read the data, downloading into `data_dir` whatever is missing there."""
