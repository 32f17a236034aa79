"""Location: check-ins in Bangkok as 446 binary features (Shokri et al., 2017)."""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd

from leaklab.data.named.download import Source
from leaklab.data.named.downloadable import DownloadableDataset
from leaklab.data.records import Records


def read_binary_table(archive: Path, member: str) -> Records:
    """Read a headerless CSV inside a tar archive: a class number, then binary features."""
    with tarfile.open(archive) as tar:
        table = pd.read_csv(tar.extractfile(member), header=None, dtype=np.int16).to_numpy()
    classes, labels = np.unique(table[:, 0], return_inverse=True)
    inputs = np.ascontiguousarray(table[:, 1:], dtype=np.float32)
    return Records(np.arange(len(table)), inputs, labels, tuple(map(str, classes)))


class Location(DownloadableDataset):
    """Location: 5,010 people with 446 binary features, in 30 classes."""

    folder = "location"
    sources = (
        Source(
            "https://raw.githubusercontent.com/privacytrustlab/datasets/master/dataset_location.tgz",
            "sha256:927203f85a868f8ee17a0ded1dc61699efe602167beabe34fbf45b4b1de94b33",
            "dataset_location.tgz",
        ),
    )

    def read(self, files: list[Path]) -> Records:
        return read_binary_table(files[0], "bangkok")
