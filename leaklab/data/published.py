"""Data sets that are read from their publisher's files, or from a local copy of them."""

import tarfile
import zipfile
import zlib
from abc import abstractmethod
from pathlib import Path
from typing import ClassVar

from leaklab.data.dataset import Data, Dataset
from leaklab.data.download import Source
from leaklab.data.records import Records
from leaklab.errors import InputError

_MALFORMED = (
    ValueError,
    LookupError,
    OSError,
    EOFError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


class Published(Dataset):
    """`path` names a local copy or subset: its folder or, if it is one file, that file."""

    path: Path | None = None

    folder: ClassVar[str]
    sources: ClassVar[tuple[Source, ...]]

    @abstractmethod
    def read(self, files: list[Path]) -> Records:
        """Parse one file per source."""

    def load(self, data_dir: Path) -> Data:
        if self.path is None:
            files = [source.fetch(data_dir / self.folder) for source in self.sources]
        else:
            files = self._local_files(self.path.expanduser())
        whole = self.path is None or all(map(Source.matches, self.sources, files))
        try:
            records = self.read(files)
        except _MALFORMED as error:
            raise InputError(
                f"{files[0]} is not in the format of {self.folder} ({error}). Point dataset.path "
                f"at a copy of {self.sources[0].url}, or use dataset=file for a table of your own."
            ) from error
        caveat = "" if whole else f" (a subset or altered copy, {len(records):,} records)"
        return Data(self.folder + caveat, records)

    def _local_files(self, path: Path) -> list[Path]:
        if path.is_file() and len(self.sources) == 1:
            return [path]
        files = [path / source.name for source in self.sources]
        if not all(file.is_file() for file in files):
            names = ", ".join(source.name for source in self.sources)
            raise InputError(f"dataset.path={path} must lead to {names}. Check the path.")
        return files
