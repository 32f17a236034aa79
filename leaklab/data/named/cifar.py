"""CIFAR-10 and CIFAR-100 (Krizhevsky, 2009), training and test images together."""

import io
import pickle
import tarfile
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from leaklab.data.images import image_records
from leaklab.data.named.download import Source
from leaklab.data.named.downloadable import DownloadableDataset
from leaklab.data.records import Records
from leaklab.errors import SettingError

_HOME = "https://www.cs.toronto.edu/~kriz/"
_BATCHES = ("data_batch_", "test_batch", "train", "test")


def _source(name: str, md5: str) -> tuple[Source]:
    return (Source(_HOME + name, f"md5:{md5}", name),)


class _Cifar(DownloadableDataset):
    """A subset is an npz file of `x_train`, `y_train`, `x_test`, `y_test` and `class_names`."""

    prefix: ClassVar[str]

    def read(self, files: list[Path]) -> Records:
        (file,) = files
        images, labels, names = (
            _read_npz(file) if zipfile.is_zipfile(file) else self._unpickle(file)
        )
        return image_records(np.arange(len(labels)), images, labels, tuple(map(str, names)))

    def _unpickle(self, file: Path) -> tuple[np.ndarray, np.ndarray, Any]:
        content = file.read_bytes()
        if not self.sources[0].describes(io.BytesIO(content)):
            raise SettingError(
                f"{file} is not the publisher's archive, and its pickles could run code. Use "
                f"{self.sources[0].url}, or an npz file with x_train, y_train, x_test, y_test "
                "and class_names."
            )
        batches, meta = {}, {}
        with (
            tarfile.open(fileobj=io.BytesIO(content)) as tar,
            warnings.catch_warnings(),
        ):
            # The pickles are from Python 2, and name NumPy's modules and types as they then were.
            warnings.filterwarnings("ignore", r".*(numpy\.core|dtype)")
            for member in tar:
                name = Path(member.name).name
                if (stream := tar.extractfile(member)) and name.endswith("meta"):
                    meta = pickle.load(stream, encoding="latin1")
                elif stream and name.startswith(_BATCHES):
                    batches["test" in name, name] = pickle.load(stream, encoding="latin1")
        ordered = [batches[key] for key in sorted(batches)]
        images = np.concatenate([batch["data"] for batch in ordered]).reshape(-1, 3, 32, 32)
        labels = np.concatenate([batch[f"{self.prefix}labels"] for batch in ordered])
        return images, labels, meta[f"{self.prefix}label_names"]


class Cifar10(_Cifar):
    """CIFAR-10: 60,000 colour images of 32×32 pixels, in 10 classes."""

    folder = "cifar10"
    sources = _source("cifar-10-python.tar.gz", "c58f30108f718f92721af3b95e74349a")
    prefix = ""


class Cifar10Animals(Cifar10):
    """CIFAR-10 in two classes, animal or vehicle. The column `object` has the original class."""

    @property
    def title(self) -> str:
        return "cifar10 as animals and vehicles"

    def read(self, files: list[Path]) -> Records:
        records = super().read(files)
        names = pd.Series(np.array(records.classes)[records.labels], name="object")
        labels = names.isin(["airplane", "automobile", "ship", "truck"]).to_numpy(np.int64)
        classes = ("animal", "vehicle")
        return replace(records, labels=labels, classes=classes, columns=names.to_frame())


class Cifar100(_Cifar):
    """CIFAR-100: 60,000 colour images of 32×32 pixels, in 100 classes."""

    folder = "cifar100"
    sources = _source("cifar-100-python.tar.gz", "eb9058c3a382ffc7106e4002c42a8d85")
    prefix = "fine_"


def _read_npz(file: Path) -> tuple[np.ndarray, np.ndarray, Any]:
    with np.load(file, allow_pickle=False) as arrays:
        images, labels = (np.concatenate([arrays[f"{v}_train"], arrays[f"{v}_test"]]) for v in "xy")
        return images, labels, arrays["class_names"]
