"""CelebA (Liu et al., 2015). Its terms forbid redistribution, so users fetch it themselves."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from pydantic import Field, PositiveInt

from leaklab.data.conditions import find_column
from leaklab.data.encoding import MAX_VALUES
from leaklab.data.images import image_records
from leaklab.data.named.download import Source
from leaklab.data.named.downloadable import DownloadableDataset
from leaklab.data.records import Records
from leaklab.errors import SettingError

_HOME = "https://mmlab.ie.cuhk.edu.hk/projects/CelebA.html"
_SQUARE = (0, 20, 178, 198)


class _Licensed(Source):
    def download(self, path: Path) -> None:
        raise SettingError(
            f"CelebA is not downloaded for you. Get {path.name} from {_HOME} and save it as {path}."
        )


class CelebA(DownloadableDataset):
    """CelebA: a fixed random sample of `rows` faces, cut square and scaled to `size` pixels."""

    label: str = "Smiling"
    size: int = Field(64, ge=8, le=178)
    rows: PositiveInt = 40_000

    folder = "celeba"
    sources = (
        _Licensed(_HOME, "md5:75e246fa4810816ffd6ee81facbd244c", "list_attr_celeba.txt"),
        _Licensed(_HOME, "md5:00d2c5bc6d35e252742224ab0c1e8fcb", "img_align_celeba.zip"),
    )
    whole_size = 202_599

    def read(self, files: list[Path]) -> Records:
        # The header has no name for the file column, which so becomes the index.
        table = pd.read_csv(files[0], sep=r"\s+", skiprows=1)
        table = table.sample(min(self.rows, len(table)), random_state=0).sort_index()
        if len(table) * 3 * self.size**2 > MAX_VALUES:
            raise SettingError("Those images take over 8 GB. Lower dataset.rows or dataset.size.")
        label = find_column(table, self.label, "dataset.label")
        with zipfile.ZipFile(files[1]) as archive:
            images = [
                Image.open(archive.open(f"img_align_celeba/{name}"))
                .convert("RGB")
                .resize((self.size, self.size), box=_SQUARE)
                for name in table.index
            ]
        ids, labels = table.index.to_numpy(object), label.to_numpy() > 0
        records = image_records(ids, np.array(images), labels, ("no", "yes"))
        columns = table.drop(columns=label.name).map({-1: "no", 1: "yes"}.__getitem__)
        return replace(records, columns=columns)
