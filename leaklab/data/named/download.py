"""Fetching a publisher's file into the data folder."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leaklab.errors import SettingError


@dataclass(frozen=True)
class Source:
    """A publisher's file. `checksum` is written as `algorithm:hex`, or None if none is known."""

    url: str
    checksum: str | None
    name: str

    def describes(self, content: Any) -> bool:
        """Whether a binary stream has this checksum."""
        if self.checksum is None:
            return True
        algorithm, expected = self.checksum.split(":")
        return hashlib.file_digest(content, algorithm).hexdigest() == expected

    def matches(self, path: Path) -> bool:
        """Whether the file has this checksum."""
        with path.open("rb") as file:
            return self.describes(file)

    def fetch(self, folder: Path) -> Path:
        """The checked file in `folder`. A file that is already there is never replaced."""
        path = folder / self.name
        if not path.exists():
            self.download(path)
        elif not self.matches(path):
            raise SettingError(
                f"{path} is not the publisher's file: its checksum differs. Delete it to "
                f"download it again, or use it as it is with dataset.path={folder}."
            )
        return path

    def download(self, path: Path) -> None:
        """Save the publisher's file at `path`, if its checksum is right."""
        import pooch

        try:
            pooch.retrieve(
                self.url,
                known_hash=self.checksum,
                fname=path.name,
                path=path.parent,
                downloader=pooch.HTTPDownloader(progressbar=True, timeout=30, chunk_size=1 << 16),
            )
        except (OSError, ValueError) as error:
            damaged = not isinstance(error, OSError)
            cause = "the checksum of what arrived is wrong" if damaged else type(error).__name__
            hint = ""
            if any(path.parent.glob("[!.]*")):
                hint = f" To use the other copy that is there, add dataset.path={path.parent}."
            raise SettingError(
                f"Cannot download {self.url} ({cause}). Get that file another way and save it "
                f"as {path}, or set data_dir to a folder that holds {path.parent.name}/{path.name}."
                + hint
            ) from error
