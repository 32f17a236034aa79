"""A job's output folder."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from leaklab.errors import InputError
from leaklab.files import write_atomically

JOB = "job.json"
RESULT = "result.json"
SCORES = "scores.csv"
REPORT = "report.html"
SHAREABLE_REPORT = "report_without_ids.html"
STAGES = "stages"
FEATURES = "features.csv"
FAILURE = "failure.txt"
PREVIOUS = "previous"
_IN_USE = ".running"
_OUTPUTS = (RESULT, SCORES, REPORT, SHAREABLE_REPORT, STAGES, FEATURES, FAILURE, JOB)


@dataclass(frozen=True)
class OutputFolder:
    path: Path

    def in_use(self) -> BaseFileLock:
        """A running job holds this lock. The system releases it however the job ends."""
        return FileLock(self.path / _IN_USE)

    def is_in_use(self) -> bool:
        if not (self.path / _IN_USE).exists():
            return False
        try:
            with self.in_use().acquire(timeout=0):
                return False
        except Timeout:
            return True
        except OSError:
            return False

    def retire_results(self, arguments: Sequence[str] = ()) -> None:
        """Move an older job's files to `previous/`, so that they cannot pass for this job's."""
        older = [self.path / name for name in _OUTPUTS if (self.path / name).exists()]
        named = {Path(argument.partition("=")[2].strip("'\"")).resolve() for argument in arguments}
        if clashes := [path for path in older if path.resolve() in named]:
            raise InputError(
                f"{clashes[0]} is an input, and the job would write over it. "
                "Choose another output_dir."
            )
        if older:
            number = 1
            while (previous := self.path / PREVIOUS / str(number)).exists():
                number += 1
            previous.mkdir(parents=True)
            for path in older:
                shutil.move(path, previous)

    def write(self, name: str, content: str, *, private: bool = False) -> None:
        write_atomically(self.path / name, content, private=private)

    def write_json(self, name: str, content: Any) -> None:
        self.write(name, json.dumps(content, indent=2, allow_nan=False, ensure_ascii=False) + "\n")
