"""MNIST (LeCun, Cortes and Burges), training and test images together."""

import gzip
from pathlib import Path

import numpy as np

from leaklab.data.images import image_records
from leaklab.data.named.download import Source
from leaklab.data.named.downloadable import DownloadableDataset
from leaklab.data.records import Records

_MD5 = {
    "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
}


class Mnist(DownloadableDataset):
    """MNIST: 70,000 handwritten digits of 28×28 pixels."""

    folder = "mnist"
    sources = tuple(
        Source(f"https://ossci-datasets.s3.amazonaws.com/mnist/{name}", f"md5:{md5}", name)
        for name, md5 in _MD5.items()
    )

    def read(self, files: list[Path]) -> Records:
        images, labels = (np.concatenate([_read_idx(f) for f in files[i::2]]) for i in (0, 1))
        return image_records(np.arange(len(labels)), images, labels, tuple("0123456789"))


def _read_idx(path: Path) -> np.ndarray:
    content = gzip.decompress(path.read_bytes())
    if content[:3] != b"\0\0\x08":
        raise ValueError("it is not an IDX file of bytes")
    shape = np.frombuffer(content, ">u4", content[3], 4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)
