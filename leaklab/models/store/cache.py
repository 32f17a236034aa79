"""Trained models and their answers on disk, under digests of all that shaped them."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from leaklab.errors import StorageError
from leaklab.files import read_json, write_atomically
from leaklab.hashing import digest
from leaklab.models.store.array_files import load_arrays, save_arrays

FORMAT = 2
_MARKER, _LOCK, _TRAINING = ".leaklab-cache", "lock", "training.json"
_OWN_FILE = re.compile(
    r"\.?(training\.json|answers-[0-9a-f]+\.json|(model|(checkpoint-)?[0-9a-f]{64})\.safetensors)"
    r"(\.[0-9a-f]{32}\.tmp)?"
)


@dataclass(frozen=True)
class TrainingRecord:
    """
    How one model trained.

    Attributes:
        seconds: This model's share of its stack's time on one core or device.
        learned: Whether it beats always guessing its commonest training label.
        anatomy: What each of its steps received, where it has steps.
    """

    seconds: float
    train_accuracy: float | None
    learned: bool
    losses: list[float]
    anatomy: dict[str, Any] = field(default_factory=dict)

    @property
    def shareable(self) -> dict[str, Any]:
        """What a job writes under `stages/`."""
        return {name: value for name, value in asdict(self).items() if name != "anatomy"}


@dataclass(frozen=True)
class Entry:
    """One folder of the cache: a model or, if `is_paid`, the saved answers of a service."""

    key: str
    size: int
    used: float
    is_paid: bool


@dataclass(frozen=True)
class Cache:
    """The cache on disk: one private folder per model. No file in it is a pickle."""

    root: Path

    def check(self) -> None:
        """Create the folder if need be, and raise unless it can be written to."""
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(
                f"Cannot create the cache {self.root}: {error.strerror}. Set cache_dir."
            ) from error
        if not os.access(self.root, os.W_OK):
            raise StorageError(f"Cannot write to the cache {self.root}. Set cache_dir.")

    def folder(self, key: str) -> Path:
        """The entry's folder, made and marked as leaklab's if need be."""
        try:
            (self.root / key).mkdir(mode=0o700, exist_ok=True)
            (self.root / key / _MARKER).touch(mode=0o600)
        except OSError as error:
            raise StorageError(
                f"Cannot write to the cache {self.root}: {error.strerror}. Make room with "
                "leaklab-cache, or set cache_dir."
            ) from error
        return self.root / key

    def lock(self, key: str) -> BaseFileLock:
        """The entry's lock, held while it is filled or dropped. It is freed if its holder dies."""
        return FileLock(self.folder(key) / _LOCK, mode=0o600)

    @contextmanager
    def locked_folder(self, key: str) -> Iterator[Path]:
        """The entry's folder, which nothing prunes meanwhile."""
        with self.lock(key):
            self.mark_used(key)
            yield self.root / key

    def mark_used(self, key: str) -> None:
        """Note that the entry is in use, so that pruning takes it last."""
        with suppress(OSError):
            os.utime(self.root / key)

    def entries(self) -> Iterator[Entry]:
        """The folders that leaklab made. The user's own are left out, whatever their names."""
        for folder in self.root.glob("*/"):
            with suppress(FileNotFoundError):
                if _is_entry(folder):
                    files = _own_files(folder)
                    size = sum(file.stat().st_size for file in files)
                    is_paid = any(file.name.startswith("answers-") for file in files)
                    yield Entry(folder.name, size, folder.stat().st_mtime, is_paid)

    def drop(self, key: str) -> bool:
        """Delete leaklab's files in an entry, unless a job is filling it."""
        folder = self.root / key
        try:
            with self.lock(key).acquire(timeout=0):
                for file in _own_files(folder):
                    file.unlink()
        except Timeout:
            return False
        # Windows deletes no file that is open, so the lock goes only now.
        with suppress(OSError):
            (folder / _LOCK).unlink(missing_ok=True)
            (folder / _MARKER).unlink()
            folder.rmdir()
        return True

    def training(self, key: str) -> TrainingRecord | None:
        """How the model trained, or None if that record is missing or damaged."""
        saved = read_json(self.root / key / _TRAINING)
        if not isinstance(saved, dict) or saved.pop("checksum", None) != digest(saved):
            return None
        return TrainingRecord(**saved)

    def model(self, key: str) -> bytes | None:
        """The stored model, or None."""
        stored = self.outputs(key, "model")
        return None if stored is None else stored.tobytes()

    def outputs(self, key: str, queries: str) -> np.ndarray | None:
        """The model's outputs on the queries with that digest, or None."""
        arrays = load_arrays(self.file(key, queries))
        return None if arrays is None else arrays["values"]

    def has(self, key: str, name: str) -> bool:
        """Whether the model (`name` is "model") or its answers are there, and undamaged."""
        return self.outputs(key, name) is not None

    def put_training(self, key: str, training: TrainingRecord) -> None:
        """Store how the model trained."""
        content = asdict(training) | {"checksum": digest(asdict(training))}
        write_atomically(self.folder(key) / _TRAINING, json.dumps(content), private=True)

    def put_model(self, key: str, content: bytes) -> None:
        """Store the model."""
        self.put_outputs(key, "model", np.frombuffer(content, np.uint8))

    def put_outputs(self, key: str, queries: str, outputs: np.ndarray) -> None:
        """Store the model's outputs on the queries with that digest."""
        self.folder(key)
        save_arrays(self.file(key, queries), {"values": outputs})

    def file(self, key: str, name: str) -> Path:
        """The path of one of an entry's arrays."""
        return self.root / key / f"{name}.safetensors"


def _own_files(folder: Path) -> list[Path]:
    return [file for file in folder.iterdir() if _OWN_FILE.fullmatch(file.name) and file.is_file()]


def _is_entry(folder: Path) -> bool:
    """Version 0.1 left no marker, but its record of a training is as telling."""
    if folder.is_symlink() or not re.fullmatch("[0-9a-f]{64}", folder.name):
        return False
    if (folder / _MARKER).exists():
        return True
    record = read_json(folder / _TRAINING)
    return isinstance(record, dict) and {"seconds", "learned", "losses"} <= record.keys()
