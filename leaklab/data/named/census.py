"""Census-Income (KDD): 1994 and 1995 survey records of the U.S. Census Bureau."""

import gzip
import io
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from leaklab.data.encoding import census_records
from leaklab.data.named.download import Source
from leaklab.data.named.downloadable import DownloadableDataset
from leaklab.data.records import Records
from leaklab.files import write_atomically

COLUMNS = [
    *("age", "class_of_worker", "industry_code", "occupation_code", "education", "wage_per_hour"),
    *("in_education", "marital_status", "industry", "occupation", "race", "hispanic_origin", "sex"),
    *("union_member", "unemployment_reason", "employment_status", "capital_gains"),
    *("capital_losses", "dividends", "tax_filer_status", "previous_region", "previous_state"),
    *("household_status", "household_summary", "weight", "moved_msa", "moved_region"),
    *("moved_within_region", "same_house", "previous_sunbelt", "employer_size", "parents_present"),
    *("father_country", "mother_country", "birth_country", "citizenship", "self_employed"),
    *("veteran_questionnaire", "veteran_benefits", "weeks_worked", "year", "income"),
]
NUMBERS = (
    *("age", "wage_per_hour", "capital_gains", "capital_losses", "dividends", "employer_size"),
    "weeks_worked",
)
_ARCHIVE = Source(
    "https://archive.ics.uci.edu/static/public/117/census+income+kdd.zip",
    "sha256:54fd206becffcfaf099544c3938c681d64a65709800c94c00a4fba0a00df10c9",
    "census+income+kdd.zip",
)


@dataclass(frozen=True)
class ArchivedFile(Source):
    """A file in the tar archive inside `archive`, kept gzipped. `checksum` is of its content."""

    archive: Source = _ARCHIVE

    def describes(self, content: Any) -> bool:
        try:
            return super().describes(gzip.open(content))
        except (OSError, EOFError):
            return False

    def download(self, path: Path) -> None:
        with zipfile.ZipFile(self.archive.fetch(path.parent)) as outer:
            inner = io.BytesIO(outer.read("census.tar.gz"))
        with tarfile.open(fileobj=inner) as tar:
            for member in tar:
                if Path(member.name).name == path.stem and (file := tar.extractfile(member)):
                    write_atomically(path, gzip.compress(file.read(), compresslevel=1))


class Census(DownloadableDataset):
    """Census-Income: both official files, without the weight. `?` and `NA` are categories."""

    folder = "census_income"
    sources = (
        ArchivedFile(
            _ARCHIVE.url,
            "sha256:3676a81db7d3528f3f8b9f3c699d0f0aa28db45e6e994fa0b8ed38327539ee86",
            "census-income.data.gz",
        ),
        ArchivedFile(
            _ARCHIVE.url,
            "sha256:98402b1ab879573d0a7f38a699a40258080e25e33d3401e7bf9c96d3fa0fab8c",
            "census-income.test.gz",
        ),
    )

    def read(self, files: list[Path]) -> Records:
        types = {name: "int32" if name in NUMBERS else "category" for name in COLUMNS}
        del types["weight"]
        parts = [
            pd.read_csv(
                file,
                names=COLUMNS,
                usecols=list(types),
                dtype=types,
                skipinitialspace=True,
                na_filter=False,
            )
            for file in files
        ]
        return census_records(parts, "income", ("- 50000", "50000+"))
