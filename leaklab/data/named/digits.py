"""scikit-learn's bundled handwritten digits (Alpaydin and Kaynak, 1998)."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from leaklab.data.dataset import Data, Dataset
from leaklab.data.records import Records


class Digits(Dataset):
    """1,797 handwritten digits of 8×8 pixels."""

    def load(self, data_dir: Path) -> Data:
        digits = load_digits()
        images = (digits.images[:, None] / 16).astype(np.float32)
        classes = tuple(map(str, digits.target_names))
        return Data("digits", Records(np.arange(len(images)), images, digits.target, classes))
