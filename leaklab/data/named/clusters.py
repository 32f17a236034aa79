"""The synthetic data of GP-MIA: two Gaussian clusters."""

from pathlib import Path

import numpy as np
from pydantic import Field

from leaklab.data.dataset import Data, Dataset
from leaklab.data.records import Records


class Clusters(Dataset):
    """Balanced classes of unit variance, whose centres lie `distance` apart."""

    rows: int = Field(2000, ge=4, le=2_000_000)
    features: int = Field(20, ge=1, le=1000)
    distance: float = Field(3.0, ge=0)

    def load(self, data_dir: Path) -> Data:
        ids = np.arange(self.rows)
        inputs = np.random.default_rng(0).standard_normal((self.rows, self.features), np.float32)
        inputs += (ids % 2 - 0.5)[:, None] * self.distance / self.features**0.5
        return Data("synthetic clusters", Records(ids, inputs, ids % 2, ("a", "b")))
