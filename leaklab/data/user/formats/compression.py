"""A file's bytes, unpacked as they are read if its ending says that they are compressed."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from leaklab.data.user.formats import capacity
from leaklab.errors import SettingError

_PIECE = 1 << 24


@dataclass(frozen=True)
class Content:
    """
    The bytes of a user's file.

    Attributes:
        open: Gives a new stream of them, from their start.
        ending: Of the file's name, in lower case and without that of any compression.
    """

    path: Path
    open: Callable[[], BinaryIO]
    size: int
    ending: str


def content_of(path: Path) -> Content:
    """The file's content. Nothing that is unpacked is written to disk."""
    if (unpack := _UNPACKERS.get(path.suffix.lower())) is None:
        return Content(path, lambda: path.open("rb"), path.stat().st_size, path.suffix.lower())
    size = 0
    with unpack(path) as stream:
        while piece := stream.read(_PIECE):
            size += len(piece)
            capacity.check_size(path, size)
        name = stream.name if isinstance(stream, zipfile.ZipExtFile) else path.stem
    return Content(path, partial(unpack, path), size, Path(name).suffix.lower())


def _open_zip(path: Path) -> Any:
    """The archive's one file. Those that macOS adds do not count."""
    with zipfile.ZipFile(path) as archive:
        files = [entry for entry in archive.infolist() if not entry.is_dir()]
        files = [entry for entry in files if not Path(entry.filename).name.startswith(".")]
        if len(files) != 1:
            raise SettingError(f"{path} holds {len(files)} files. Unpack it, and name one of them.")
        return archive.open(files[0])


def _open_zstandard(path: Path) -> Any:
    return pa.input_stream(str(path), compression="zstd")


_UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
    ".zst": _open_zstandard,
}
