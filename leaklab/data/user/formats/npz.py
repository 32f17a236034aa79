"""NumPy's archives: one array of inputs, beside one array for each other column."""

from pathlib import Path

import numpy as np
import pandas as pd

from leaklab.data.column_names import find_name
from leaklab.data.user.formats import capacity
from leaklab.data.user.one_hot import class_per_row
from leaklab.data.user.table import Table
from leaklab.errors import SettingError
from leaklab.memory import require_memory


def read_npz(path: Path, label: str) -> Table:
    """The archive's arrays. The one named `label` may be one-hot."""
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        assert archive.zip
        unpacked = sum(entry.file_size for entry in archive.zip.infolist())
        require_memory(4 * unpacked, f"Reading {path}", capacity.SMALLER)
        arrays = {name: archive[name] for name in archive.files}
    one_hot = None
    if (name := find_name(label, arrays)) and arrays[name].ndim > 1 and arrays[name][:1].size > 1:
        one_hot, arrays[name] = arrays[name], class_per_row(arrays[name])
    columns = {name: a.ravel() for name, a in arrays.items() if a.ndim and a.size == len(a)}
    inputs = [a for name, a in arrays.items() if name not in columns]
    usable = len(inputs) <= 1 and all(2 <= a.ndim <= 4 and a.dtype.kind in "buif" for a in inputs)
    if not usable or len({len(a) for a in arrays.values()}) > 1:
        shapes = ", ".join(f"{name} {a.shape}" for name, a in arrays.items())
        raise SettingError(
            f"{path} holds {shapes}. Save arrays of one length: at most one numeric array of "
            "inputs, and one-dimensional arrays for the label, member and id."
        )
    return Table(path, pd.DataFrame(columns), inputs[0] if inputs else None, given_labels=one_hot)
