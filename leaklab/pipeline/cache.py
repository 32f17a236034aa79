"""Trained models and their answers on disk, under digests of all that shaped them."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
from filelock import BaseFileLock, FileLock, Timeout

from leaklab.errors import InputError, LeaklabError
from leaklab.files import write_atomically

FORMAT = 1


@dataclass(frozen=True)
class Training:
    """
    Attributes:
        seconds: This model's share of its stack's time on one core or device.
        learned: Whether it beats always guessing its commonest training label.
    """

    seconds: float
    train_accuracy: float | None
    learned: bool
    losses: list[float]


@dataclass(frozen=True)
class Entry:
    key: str
    size: int
    used: float


@dataclass(frozen=True)
class Cache:
    """One folder per model, readable by its owner only. No file in it is a pickle."""

    root: Path

    def check(self) -> None:
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot create the cache {self.root}: {error.strerror}. Set cache_dir."
            ) from error
        if not os.access(self.root, os.W_OK):
            raise InputError(f"Cannot write to the cache {self.root}. Set cache_dir.")

    def folder(self, key: str) -> Path:
        try:
            (self.root / key).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise LeaklabError(
                f"Cannot write to the cache {self.root}: {error.strerror}. Make room with "
                "leaklab-cache, or set cache_dir."
            ) from error
        return self.root / key

    def lock(self, key: str) -> BaseFileLock:
        """Held while a model is trained or dropped. The system frees it if its holder dies."""
        return FileLock(self.folder(key) / "lock", mode=0o600)

    def mark_used(self, key: str) -> None:
        with suppress(OSError):
            os.utime(self.root / key)

    def entries(self) -> Iterator[Entry]:
        """Only folders named like a key, so that pruning touches nothing of the user's."""
        for folder in self.root.glob("*/"):
            if re.fullmatch("[0-9a-f]{64}", folder.name):
                with suppress(FileNotFoundError):
                    size = sum(file.stat().st_size for file in folder.iterdir())
                    yield Entry(folder.name, size, folder.stat().st_mtime)

    def drop(self, key: str) -> bool:
        """Leaves a model that is in training."""
        try:
            with self.lock(key).acquire(timeout=0):
                shutil.rmtree(self.root / key)
        except Timeout:
            return False
        return True

    def training(self, key: str) -> Training | None:
        try:
            return Training(**json.loads((self.root / key / "training.json").read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def model(self, key: str) -> bytes | None:
        stored = self._read(key, "model")
        return None if stored is None else stored.tobytes()

    def logits(self, key: str, queries: str) -> np.ndarray | None:
        return self._read(key, queries)

    def has(self, key: str, name: str) -> bool:
        """Whether the model (`name` is "model") or its answers are there, and whole."""
        try:
            with safetensors.safe_open(self.file(key, name), "numpy"):
                return True
        except (FileNotFoundError, safetensors.SafetensorError):
            return False

    def put_training(self, key: str, training: Training) -> None:
        self._write(self.root / key / "training.json", json.dumps(asdict(training)).encode())

    def put_model(self, key: str, content: bytes) -> None:
        self.put_logits(key, "model", np.frombuffer(content, np.uint8))

    def put_logits(self, key: str, queries: str, logits: np.ndarray) -> None:
        content = safetensors.numpy.save({"values": np.ascontiguousarray(logits)})
        self._write(self.file(key, queries), content)

    def file(self, key: str, name: str) -> Path:
        return self.root / key / f"{name}.safetensors"

    def _read(self, key: str, name: str) -> np.ndarray | None:
        if not self.has(key, name):
            return None
        return safetensors.numpy.load_file(self.file(key, name))["values"]

    def _write(self, path: Path, content: bytes) -> None:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(path, content, private=True)
