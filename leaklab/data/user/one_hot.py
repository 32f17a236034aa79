"""Labels that are given as several numbers per row."""

import numpy as np

from leaklab.errors import SettingError


def class_per_row(labels: np.ndarray) -> np.ndarray:
    """The position of each row's 1. Raises, with their name, for labels that are not one-hot."""
    if labels.ndim > 2:
        kind = "Labels for each pixel or time step, as in segmentation,"
    elif not np.isin(labels, (0, 1)).all():
        kind = "Several numbers per row, as for multi-output regression or soft labels,"
    elif (labels.sum(axis=1) != 1).any():
        kind = "Multi-label data, whose rows may have several classes or none,"
    else:
        return labels.argmax(axis=1)
    raise SettingError(
        f"The labels are shaped {labels.shape}. {kind} cannot be audited: leaklab supports one "
        "class or one number per row."
    )
