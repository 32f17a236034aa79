"""Images as records."""

import numpy as np

from leaklab.data.records import Records


def image_records(
    ids: np.ndarray, images: np.ndarray, labels: np.ndarray, classes: tuple[str, ...]
) -> Records:
    """
    Grey, channels-last or channels-first images as records. Bytes are mapped to [0, 1].

    As in ML-Leaks, each model standardises every pixel, by at least 1/255 of the full range.
    """
    if images.ndim == 3:
        images = images[:, None]
    elif images.shape[-1] <= 4 < images.shape[1]:
        images = images.transpose(0, 3, 1, 2)
    inputs = np.array(images, dtype=np.float32, order="C")
    if images.dtype == np.uint8:
        inputs /= 255
    return Records(
        ids,
        inputs,
        labels.astype(np.int64),
        classes,
        continuous=np.ones(inputs.shape[1:], bool),
        min_deviation=float(np.nanmax(inputs) - np.nanmin(inputs)) / 255,
    )
