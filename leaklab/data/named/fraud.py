"""Card transactions of 2013 (Dal Pozzolo, Caelen, Johnson and Bontempi, 2015)."""

from pathlib import Path

import numpy as np
import pandas as pd

from leaklab.data.named.download import Source
from leaklab.data.named.downloadable import DownloadableDataset
from leaklab.data.records import Records

COLUMNS = ["Time", *(f"V{number}" for number in range(1, 29)), "Amount", "Class"]


class Fraud(DownloadableDataset):
    """Card fraud, from OpenML's ARFF file or a CSV file like it. `Time` is not a feature."""

    folder = "creditcard"
    sources = (
        Source(
            "https://www.openml.org/data/download/1673544/phpKo8OWT",
            "md5:178bcf9bb1f31a3dfe12d0e577884add",
            "creditcard.arff",
        ),
    )

    def read(self, files: list[Path]) -> Records:
        if ".csv" in files[0].suffixes:
            table = pd.read_csv(files[0])[COLUMNS]
        else:
            text = pd.read_csv(files[0], names=COLUMNS, comment="@", quotechar="'", dtype=str)
            table = text[~text["Time"].str.startswith("%")].astype(float)
        features, labels = table[COLUMNS[1:-1]], table["Class"].to_numpy(np.int64)
        inputs, continuous = features.to_numpy(np.float32), np.ones(features.shape[1], bool)
        classes = ("genuine", "fraud")
        return Records(np.arange(len(table)), inputs, labels, classes, features, continuous)
