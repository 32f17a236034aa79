"""Any records as a narrow dense matrix, for the small models that attacks and checks fit."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from leaklab.data.records import Records

_KEPT = 512
_COMPONENTS = 32


def embed(records: Records) -> np.ndarray:
    """The inputs or, if those are wide, their leading components and spread. Then the label."""
    inputs, extra_columns = records.task.input_features(records)
    last_columns = [records.labels, *extra_columns]
    if not sparse.issparse(inputs):
        if inputs.shape[1] <= _KEPT:
            return np.column_stack(
                [inputs, *(column.astype(np.float32) for column in last_columns)]
            )
        inputs = np.nan_to_num(inputs)
    left, values, _ = randomized_svd(inputs, _COMPONENTS, n_iter=2, random_state=0)
    leading = left * values
    rest = (inputs * inputs).sum(axis=1) - (leading**2).sum(axis=1)
    return np.column_stack([leading, rest, *last_columns]).astype(np.float32)
