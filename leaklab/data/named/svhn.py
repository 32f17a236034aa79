"""The test images of Street View House Numbers (Netzer et al., 2011)."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from leaklab.data.images import image_records
from leaklab.data.named.download import Source
from leaklab.data.named.downloadable import DownloadableDataset
from leaklab.data.records import Records


class Svhn(DownloadableDataset):
    """SVHN's test set: 26,032 colour images of house numbers, of 32×32 pixels."""

    folder = "svhn"
    sources = (
        Source(
            "http://ufldl.stanford.edu/housenumbers/test_32x32.mat",
            "md5:eb5a983be6a315427106f1b164d9cef3",
            "test_32x32.mat",
        ),
    )

    def read(self, files: list[Path]) -> Records:
        try:
            content = loadmat(files[0])
        except MatReadError as error:
            raise ValueError(error) from error
        # The digit 0 has the label 10.
        images, labels = content["X"].transpose(3, 2, 0, 1), content["y"].ravel() % 10
        return image_records(np.arange(len(labels)), images, labels, tuple("0123456789"))
