"""Bank Marketing: a Portuguese bank's phone campaign (Moro, Laureano and Cortez, 2011)."""

import zipfile
from pathlib import Path

import pandas as pd

from leaklab.data.encoding import census_records
from leaklab.data.named.download import Source
from leaklab.data.named.downloadable import DownloadableDataset
from leaklab.data.records import Records


class Bank(DownloadableDataset):
    """Bank Marketing: 45,211 calls, labelled by whether the client opened a deposit."""

    folder = "bank_marketing"
    sources = (
        Source(
            "https://archive.ics.uci.edu/ml/machine-learning-databases/00222/bank.zip",
            "sha256:99d7e8eb12401ed278b793984423915411ea8df099e1795f9fefe254f513fe5e",
            "bank.zip",
        ),
    )

    def read(self, files: list[Path]) -> Records:
        with zipfile.ZipFile(files[0]) as archive, archive.open("bank-full.csv") as file:
            return census_records([pd.read_csv(file, sep=";", na_filter=False)], "y", ("no", "yes"))
