"""Adult: 1994 census records labelled by income (Becker and Kohavi, 1996)."""

from pathlib import Path

import pandas as pd

from leaklab.data.encoding import census_records
from leaklab.data.named.download import Source
from leaklab.data.named.downloadable import DownloadableDataset
from leaklab.data.records import Records

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases/adult/"
_COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status", "occupation"),
    *("relationship", "race", "sex", "capital_gain", "capital_loss", "hours_per_week"),
    *("native_country", "income"),
]


class Adult(DownloadableDataset):
    """
    The Adult census: 48,842 people with 91 features.

    It has both official files, without `fnlwgt` and `education`. `?` is a category.
    """

    folder = "adult"
    sources = (
        Source(
            _UCI + "adult.data",
            "sha256:5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
            "adult.data",
        ),
        Source(
            _UCI + "adult.test",
            "sha256:a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
            "adult.test",
        ),
    )

    def read(self, files: list[Path]) -> Records:
        parts = [
            pd.read_csv(file, names=_COLUMNS, skipinitialspace=True, comment="|", na_filter=False)
            for file in files
        ]
        return census_records(parts, "income", ("<=50K", ">50K"), ["fnlwgt", "education"])
