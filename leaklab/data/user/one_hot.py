"""Labels that are given as several numbers per row."""

import numpy as np

from leaklab.errors import SettingError


def class_per_row(labels: np.ndarray) -> np.ndarray:
    """The position of each row's 1. Raises, with their name, for labels that are not one-hot."""
    if labels.ndim > 2:
        kind = "Labels for each pixel or time step, as in segmentation, are not supported."
    elif not np.isin(labels, (0, 1)).all():
        kind = "Soft labels and multi-output regression are not supported."
    elif (labels.sum(axis=1) != 1).any():
        kind = "Multi-label data, whose rows have several classes or none, is not supported."
    else:
        return labels.argmax(axis=1)
    raise SettingError(
        f"The labels are shaped {labels.shape}. {kind} Give one class or one number per row."
    )
