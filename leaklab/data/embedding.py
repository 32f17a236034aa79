"""Any records as a narrow dense matrix, for the small models that attacks and checks fit."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from leaklab.data.records import PADDING, Records

_KEPT = 512
_COMPONENTS = 32


def embed(records: Records) -> np.ndarray:
    """The inputs or, if those are wide, their leading components and spread. Then the label."""
    count, inputs, extra = len(records), records.inputs, [records.labels]
    if records.kind == "tokens":
        rows, places = np.nonzero(inputs != PADDING)
        lengths = np.maximum(np.bincount(rows, minlength=count), 1)
        cells = 1 / lengths[rows], (rows, inputs[rows, places])
        extra += [lengths, np.log1p(inputs.clip(0)).sum(axis=1) / lengths]
        inputs = sparse.csr_array(cells, (count, len(records.classes)))
    elif not records.is_sparse:
        inputs = inputs.reshape(count, -1)
        if inputs.shape[1] <= _KEPT:
            return np.column_stack([inputs, records.labels.astype(np.float32)])
        inputs = np.nan_to_num(inputs)
    left, values, _ = randomized_svd(inputs, _COMPONENTS, n_iter=2, random_state=0)
    leading = left * values
    rest = (inputs * inputs).sum(axis=1) - (leading**2).sum(axis=1)
    return np.column_stack([leading, rest, *extra]).astype(np.float32)
