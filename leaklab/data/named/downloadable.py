"""Data sets that are read from their publisher's files, or from a local copy of them."""

import tarfile
import zipfile
import zlib
from abc import abstractmethod
from functools import lru_cache
from pathlib import Path
from typing import ClassVar

from leaklab.data.dataset import Data, Dataset
from leaklab.data.named.download import Source
from leaklab.data.records import Records
from leaklab.errors import InputError, SettingError

_MALFORMED = (
    ValueError,
    LookupError,
    OSError,
    EOFError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


class DownloadableDataset(Dataset):
    """
    A published data set, which is downloaded unless `path` is given.

    `path` names a local copy or subset: its one file, its folder, or a folder laid out like
    `data_dir`. Archives are read in memory and never unpacked.
    """

    path: Path | None = None

    folder: ClassVar[str]
    sources: ClassVar[tuple[Source, ...]]
    whole_size: ClassVar[int | None] = None
    """The number of records, where no checksum can show that a copy is whole."""

    @abstractmethod
    def read(self, files: list[Path]) -> Records:
        """Parse one file per source."""

    def load(self, data_dir: Path) -> Data:
        if self.path is None:
            files = [source.fetch(data_dir / self.folder) for source in self.sources]
        else:
            files = self._local_files(self.path.expanduser())
        stamps = tuple((file, file.stat().st_mtime_ns, file.stat().st_size) for file in files)
        return _read_once(self, stamps)

    @property
    def title(self) -> str:
        """What results call it."""
        return self.folder

    def _local_files(self, path: Path) -> list[Path]:
        if (path / self.folder).is_dir():
            path /= self.folder
        files = [path / source.name for source in self.sources]
        if len(files) == 1 and not files[0].is_file():
            files = [path] if path.is_file() else list(path.glob("[!.]*"))
        if len(files) != len(self.sources) or not all(file.is_file() for file in files):
            names = ", ".join(source.name for source in self.sources)
            raise SettingError(f"dataset.path={path} must lead to {names}. Check the path.")
        return files


@lru_cache(maxsize=2)
def _read_once(dataset: DownloadableDataset, stamps: tuple[tuple[Path, int, int], ...]) -> Data:
    """The jobs of a sweep share the parsed data while its files are unchanged."""
    files = [file for file, _, _ in stamps]
    whole = dataset.path is None or all(map(Source.matches, dataset.sources, files))
    try:
        records = dataset.read(files)
    except _MALFORMED as error:
        raise InputError(
            f"{files[0]} is not in the format of {dataset.folder} ({error}). Point dataset.path "
            f"at a copy of {dataset.sources[0].url}, or use dataset=file for your own table."
        ) from error
    whole = whole and dataset.whole_size in (None, len(records))
    if (
        len(records.inputs.shape) < 2
        or records.inputs.shape[0] != len(records)
        or not (0 <= records.labels.min() <= records.labels.max() < len(records.classes))
    ):
        raise InputError(f"The labels in {files[0]} do not fit its inputs. Get a fresh copy.")
    caveat = "" if whole else f" (a subset or altered copy, {len(records):,} records)"
    return Data(dataset.title + caveat, records)
