"""What every data set provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from leaklab.data.records import Records
from leaklab.data.user.raw_features import RawFeatures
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
    """

    name: str
    records: Records
    is_member: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    raw_features: RawFeatures | None = None
    id_column: str | None = None
    encoding_notes: tuple[str, ...] = ()


class Dataset(Settings, ABC):
    """The settings of a source of data. Each option of `dataset=` names a subclass."""

    @abstractmethod
    def load(self, data_dir: Path) -> Data:
        """Read the data, downloading into `data_dir` whatever is missing there."""
