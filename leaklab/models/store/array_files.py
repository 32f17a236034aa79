"""Private safetensors files with a checksum, so that a damaged one counts as missing."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from leaklab.files import write_atomically


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Write the arrays atomically, with their checksum, for their owner's eyes only."""
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    content = safetensors.numpy.save(contiguous, {"checksum": _checksum(contiguous)})
    write_atomically(path, content, private=True)


def load_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """The arrays as they were saved, or None."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            saved = (file.metadata() or {}).get("checksum")
    except (FileNotFoundError, safetensors.SafetensorError):
        return None
    return arrays if saved == _checksum(arrays) else None


def _checksum(arrays: Mapping[str, np.ndarray]) -> str:
    """CRC-32, which finds accidental damage at the speed of reading."""
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return f"{checksum:08x}"
