"""A user's dense or sparse array of inputs as records."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from leaklab.data.encoding import LARGEST
from leaklab.data.images import image_records
from leaklab.data.records import Records
from leaklab.data.user.table import Table
from leaklab.errors import SettingError


def joined_arrays(sources: Sequence[Table], spare_columns: Sequence[str]) -> Any:
    """The inputs of all sheets, with the type and the sparsity of the first."""
    path, first = sources[0].path, sources[0].array
    if spare_columns:
        raise SettingError(
            f"{path} holds '{spare_columns[0]}' beside its array of inputs. Name it as "
            "dataset.member or dataset.id, or list it in dataset.drop."
        )
    arrays = [source.array for source in sources if source.array is not None]
    if len(arrays) < len(sources) or len({one.shape[1:] for one in arrays}) > 1:
        raise SettingError(
            f"The test and auxiliary rows must hold inputs of the same shape as {path}."
        )
    if sparse.issparse(first):
        # Only these two formats can be indexed by row.
        layout = "csc" if first.format == "csc" else "csr"
        array = sparse.vstack([first, *map(type(first), arrays[1:])], format=layout)
    else:
        array = np.concatenate(arrays)
    if (np.abs(array.data if sparse.issparse(array) else array) > LARGEST).any():
        raise SettingError(f"{path} holds infinite inputs. Replace them with numbers or NaN.")
    return array


def array_records(array: Any, ids: np.ndarray) -> Records:
    """The records of a matrix of features, or of an array of images, as yet without labels."""
    labels, classes = np.zeros(len(ids), int), ()
    if sparse.issparse(array):
        inputs = sparse.csr_array(array.astype(np.float32))
        inputs.sum_duplicates()
        inputs.data = np.nan_to_num(inputs.data)
        return Records(ids, inputs, labels, classes)
    if array.ndim > 2:
        return image_records(ids, array, labels, classes)
    continuous = np.ones(array.shape[1], bool)
    return Records(ids, array.astype(np.float32), labels, classes, continuous=continuous)
