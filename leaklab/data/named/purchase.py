"""Purchase (Shokri et al., 2017), and a synthetic stand-in for it."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydantic import Field
from sklearn.cluster import KMeans

from leaklab.data.dataset import Data, Dataset
from leaklab.data.named.download import Source
from leaklab.data.named.downloadable import DownloadableDataset
from leaklab.data.named.location import read_binary_table
from leaklab.data.records import Records
from leaklab.errors import SettingError

_PUBLISHED_CLASSES = 100


class Purchase(DownloadableDataset):
    """Purchase: with the publisher's 100 classes, or clustered here into another number."""

    classes: int = Field(100, ge=2, le=1000)

    folder = "purchase"
    sources = (
        # Its publisher gives no checksum.
        Source(
            "https://www.comp.nus.edu.sg/~reza/files/dataset_purchase.tgz",
            None,
            "dataset_purchase.tgz",
        ),
    )
    whole_size = 197_324

    @property
    def title(self) -> str:
        return f"purchase-{self.classes}"

    def read(self, files: list[Path]) -> Records:
        records = read_binary_table(files[0], "dataset_purchase")
        if self.classes == len(records.classes) == _PUBLISHED_CLASSES:
            return records
        return _clustered(records, self.classes)


class Baskets(Dataset):
    """Synthetic shoppers, each with a mix of tastes, clustered like Purchase. Never real data."""

    classes: int = Field(100, ge=2, le=1000)
    rows: int = Field(20_000, ge=4, le=2_000_000)
    items: int = Field(600, ge=1, le=1000)

    def load(self, data_dir: Path) -> Data:
        return Data(f"synthetic baskets-{self.classes}", _baskets(self))


@lru_cache(maxsize=1)
def _baskets(settings: Baskets) -> Records:
    rng, tastes = np.random.default_rng(0), 24
    popularity = rng.normal(-1.5, 1, settings.items).astype(np.float32)
    appeal = rng.normal(0, tastes**-0.5, (tastes, settings.items)).astype(np.float32)
    odds = rng.normal(0, 1.5, (settings.rows, tastes)).astype(np.float32) @ appeal + popularity
    bought = (rng.random(odds.shape, np.float32) * (1 + np.exp(-odds)) < 1).astype(np.float32)
    rows = np.arange(settings.rows)
    return _clustered(Records(rows, bought, rows, ()), settings.classes)


def _clustered(records: Records, classes: int) -> Records:
    if classes > len(records):
        raise SettingError(
            f"{len(records)} rows cannot form {classes} classes. Lower dataset.classes."
        )
    labels = KMeans(classes, n_init=1, max_iter=50, random_state=0).fit_predict(records.inputs)
    return replace(records, labels=labels.astype(np.int64), classes=tuple(map(str, range(classes))))
