"""Proof of which files in a folder leaklab wrote. It changes no others."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from leaklab.files import read_json, write_atomically

MANIFEST = ".leaklab-files.json"


@dataclass(frozen=True)
class Manifest:
    """
    The checksums of what leaklab wrote in one folder, by file name.

    A file is listed before it is written, beside its earlier checksum, so that a job killed at
    any moment leaves only files that are known to be its own.
    """

    folder: Path

    def checksums(self) -> dict[str, list[str]]:
        """By file name, the checksums of its last two versions."""
        return read_json(self.folder / MANIFEST) or {}

    def vouches_for(self, name: str) -> bool:
        """Whether the file is there, exactly as leaklab wrote it."""
        path, listed = self.folder / name, self.checksums().get(name)
        if not listed or path.is_symlink() or not path.is_file():
            return False
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() in listed

    def announce(self, contents: Mapping[str, bytes]) -> None:
        """List files that are about to be written."""
        checksums = self.checksums()
        for name, content in contents.items():
            checksums[name] = [*checksums.get(name, [])[-1:], hashlib.sha256(content).hexdigest()]
        write_atomically(self.folder / MANIFEST, json.dumps(checksums, indent=1))
