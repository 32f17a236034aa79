"""scikit-learn's bundled diabetes data (Efron, Hastie, Johnstone and Tibshirani, 2004)."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes

from leaklab.data.dataset import Data, Dataset
from leaklab.data.records import Records
from leaklab.data.tasks import Regression


class Diabetes(Dataset):
    """442 patients, each labelled with the standardised progress of their disease after a year."""

    def load(self, data_dir: Path) -> Data:
        table, values = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        labels = ((values - values.mean()) / values.std()).to_numpy()
        inputs, continuous = table.to_numpy(np.float32), np.ones(table.shape[1], bool)
        ids, name = np.arange(len(table)), ("progression",)
        return Data(
            "diabetes", Records(ids, inputs, labels, name, table, continuous, task=Regression())
        )
