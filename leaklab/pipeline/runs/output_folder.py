"""The folder of a job or a sweep. Only files that leaklab wrote are ever moved or replaced."""

import json
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from leaklab.errors import SettingError
from leaklab.files import read_json, shown, write_atomically
from leaklab.pipeline.runs.manifest import Manifest

JOB = "job.json"
RESULT = "result.json"
SCORES = "scores.csv"
REPORT = "report.html"
SHAREABLE_REPORT = "report_without_ids.html"
RECORDS_PAGE = "records.html"
STAGES = "stages"
FEATURES = "features.csv"
FAILURE = "failure.txt"
PREVIOUS = "previous"

SWEEP = "sweep.json"
SUMMARY_TABLE = "summary.csv"
SUMMARY_PAGE = "summary.html"
HYDRA_PLAN = "multirun.yaml"

_UNLISTED_OUTPUTS = (RESULT, SCORES, REPORT, SHAREABLE_REPORT, STAGES, FEATURES, FAILURE, JOB)
"""What a job wrote before folders had a manifest."""
JOB_OUTPUTS = (*_UNLISTED_OUTPUTS[:-1], RECORDS_PAGE, JOB)
SUMMARY_OUTPUTS = (SUMMARY_TABLE, SUMMARY_PAGE)
SWEEP_OUTPUTS = (*SUMMARY_OUTPUTS, SWEEP, HYDRA_PLAN)

log = logging.getLogger(__name__)
_IN_USE = ".running"
_METADATA_KEYS = {"sweep", "names", "overrides", "tracking", "started"}
_SWEEP_KEYS = {"id", "name", "started", "tracking", "jobs"}
_MARKS = {
    SUMMARY_TABLE: b"data,adversary,metric,mean,low,high,seeds,published\n",
    SUMMARY_PAGE: b"<title>leaklab: ",
    HYDRA_PLAN: b"_target_: leaklab.pipeline.",
}


@dataclass(frozen=True)
class File:
    """A file to write. A private one holds records, and is readable by its owner only."""

    name: str
    content: str
    private: bool = False

    @classmethod
    def of_json(cls, name: str, content: Any) -> Self:
        """A file of indented JSON."""
        return cls(name, json.dumps(content, indent=2, allow_nan=False, ensure_ascii=False) + "\n")


def folders_under(root: Path) -> Iterator[Path]:
    """The root and the folders in it, in the order of job numbers, without retired results."""
    for folder, children, _ in os.walk(root):
        wanted = (child for child in children if child != PREVIOUS and not child.startswith("."))
        children[:] = sorted(wanted, key=lambda child: (len(child), child))
        yield Path(folder)


@dataclass(frozen=True)
class OutputFolder:
    """Where one job, or one sweep's plan and summary, is written."""

    path: Path

    def metadata(self) -> dict[str, Any] | None:
        """The content of `job.json`, if a job of leaklab's wrote it."""
        return _json_with(self.path / JOB, _METADATA_KEYS)

    def sweep(self) -> dict[str, Any] | None:
        """The content of `sweep.json`, if a sweep of leaklab's wrote it."""
        return _json_with(self.path / SWEEP, _SWEEP_KEYS)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other jobs out. The system releases the lock however this process ends."""
        lock = FileLock(self.path / _IN_USE)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            log.warning("Waiting for the job that is using %s.", shown(self.path))
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def is_in_use(self) -> bool:
        """Whether a job holds the folder now."""
        if not (self.path / _IN_USE).exists():
            return False
        try:
            with FileLock(self.path / _IN_USE).acquire(timeout=0):
                return False
        except Timeout:
            return True
        except OSError:
            return False

    def own_files(self, names: Iterable[str]) -> list[str]:
        """Those of the named files, and of the files in the named folders, that leaklab wrote."""
        return [name for name in self._present(names) if self._wrote(name)]

    def refuse_obstacles(self, names: Iterable[str], arguments: Sequence[str] = ()) -> None:
        """Raise if writing these names would touch a user's file, or one that the command reads."""
        values = (argument.partition("=")[2] for argument in arguments)
        texts = {part.strip("'\"") for value in values for part in (value, *value.split(","))}
        inputs = {os.path.realpath(os.path.expanduser(text)) for text in texts}
        for name in self._present(names):
            path = self.path / name
            if os.path.realpath(path) in inputs:
                raise SettingError(
                    f"{shown(path)} is an input, and leaklab would write over it. "
                    "Choose another output_dir."
                )
            if not self._wrote(name):
                raise SettingError(
                    f"{shown(path)} is in the way: leaklab did not write it, or it has been "
                    "changed since. Move it, or choose another output_dir."
                )

    def retire_results(self, arguments: Sequence[str] = ()) -> None:
        """Move an older job's files to `previous/`, so that they cannot pass for this job's."""
        self.refuse_obstacles(JOB_OUTPUTS, arguments)
        if not (older := list(self._present(JOB_OUTPUTS))):
            return
        number = 1
        while (previous := self.path / PREVIOUS / str(number)).exists():
            number += 1
        for name in older:
            (previous / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).rename(previous / name)
        for folder in {parent for name in older for parent in Path(name).parents[:-1]}:
            with suppress(OSError):
                os.removedirs(self.path / folder)

    def write(self, *files: File) -> None:
        """Write the files in order, each of them atomically."""
        contents = {file.name: file.content.encode() for file in files}
        self.refuse_obstacles(contents)
        Manifest(self.path).announce(contents)
        for file in files:
            write_atomically(self.path / file.name, contents[file.name], private=file.private)

    def _present(self, names: Iterable[str]) -> Iterator[str]:
        for name in names:
            path = self.path / name
            if name == STAGES and path.is_dir() and not path.is_symlink():
                inside = (file for file in path.rglob("[!.]*") if not file.is_dir())
                yield from sorted(file.relative_to(self.path).as_posix() for file in inside)
            elif os.path.lexists(path):
                yield name

    def _wrote(self, name: str) -> bool:
        manifest, path = Manifest(self.path), self.path / name
        if manifest.vouches_for(name):
            return True
        if name in manifest.checksums() or path.is_symlink() or not path.is_file():
            return False
        # Hydra's plan is in no manifest, and nor is anything that version 0.1 wrote.
        if name == SWEEP:
            return self.sweep() is not None
        if name in _MARKS:
            folders = map(OutputFolder, folders_under(self.path))
            with path.open("rb") as file:
                is_marked = _MARKS[name] in file.read(1 << 16)
            return is_marked and any(folder.metadata() or folder.sweep() for folder in folders)
        is_older_job = self.metadata() is not None and JOB not in manifest.checksums()
        return is_older_job and name.split("/")[0] in _UNLISTED_OUTPUTS


def _json_with(path: Path, keys: set[str]) -> dict[str, Any] | None:
    content = read_json(path)
    return content if isinstance(content, dict) and keys <= content.keys() else None
