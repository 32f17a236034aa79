"""Which model was audited."""

import hashlib
import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from leaklab.hashing import digest


@dataclass(frozen=True)
class Provenance:
    """
    What identifies a user's model. All of it may be shared.

    Attributes:
        model_sha256: Of its file. For a folder, a digest of its files' names and their SHA-256.
        registry_version: The version that its name in MLflow's registry stood for.
        libraries: By name, the versions of the libraries that ran it.
    """

    model_type: str | None = None
    model_sha256: str | None = None
    registry_version: str | None = None
    libraries: Mapping[str, str] = field(default_factory=dict)


def sha256_of(path: Path, left_out: Collection[str] = ()) -> str:
    """The hash of a file, as `sha256sum` gives it, or a digest of a folder's files."""
    if path.is_dir():
        files = [file for file in path.rglob("*") if file.is_file() and file.name not in left_out]
        return digest({file.relative_to(path).as_posix(): sha256_of(file) for file in files})
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    """The version of each of these loaded packages that has one."""
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in packages}
    return {name: str(found) for name, found in versions.items() if found and name != "leaklab"}
