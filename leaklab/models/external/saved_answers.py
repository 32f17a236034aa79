"""Paying for each row once, within a budget, and never meeting another model's answers."""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from leaklab.errors import SettingError
from leaklab.files import write_atomically
from leaklab.hashing import digest

_SAMPLE = 32
_UNCHECKED_NAME = 32


@dataclass(eq=False)
class SavedAnswers:
    """A service's answers, saved under digests of their rows so that no file holds a record."""

    open_folder: Callable[[], AbstractContextManager[Path | None]]
    post: Callable[[Sequence[Any]], list[Any]]
    batch_size: int
    budget: int | None
    notes: list[str] = field(default_factory=list)
    spent: int = 0
    by_digest: dict[str, Any] | None = None

    def answers(self, rows: Sequence[Any], first_only: bool = False) -> list[Any]:
        """
        One answer per row or, with `first_only`, per row of the first batch.

        Either way, the budget must cover all the rows.
        """
        keys = [digest(row) for row in rows]
        by_key = dict(zip(keys, rows, strict=True))
        with self.open_folder() as folder:
            if self.by_digest is None:
                self.by_digest = self._still_true(by_key, folder)
            self._afford(sum(key not in self.by_digest for key in by_key))
            keys = keys[: self.batch_size] if first_only else keys
            missing = [key for key in dict.fromkeys(keys) if key not in self.by_digest]
            starts = range(0, len(missing), self.batch_size)
            for start in tqdm(starts, "Querying", delay=2, unit="batch"):
                batch = missing[start : start + self.batch_size]
                fresh = dict(zip(batch, self._ask([by_key[key] for key in batch]), strict=True))
                self.by_digest |= fresh
                if folder:
                    path = folder / f"answers-{digest(fresh)}.json"
                    write_atomically(path, json.dumps(fresh), private=True)
        return [self.by_digest[key] for key in keys]

    def _afford(self, count: int) -> None:
        if self.budget is not None and self.spent + count > self.budget:
            raise SettingError(
                f"The audit needs {self.spent + count:,} queries, over target.budget="
                f"{self.budget:,}. Raise it, or audit a random sample of the rows."
            )

    def _ask(self, rows: Sequence[Any]) -> list[Any]:
        self.spent += len(rows)
        starts = range(0, len(rows), self.batch_size)
        return [a for start in starts for a in self.post(rows[start : start + self.batch_size])]

    def _still_true(self, rows: dict[str, Any], folder: Path | None) -> dict[str, Any]:
        """The saved answers, if the model still gives a sample of them."""
        files = sorted(folder.glob("answers-*.json")) if folder else []
        saved: dict[str, Any] = {}
        for file in files:
            with suppress(ValueError):
                content, checksum = json.loads(file.read_bytes()), file.stem.partition("-")[2]
                # Version 0.1 named these files at random, with fewer digits.
                if checksum == digest(content) or len(checksum) == _UNCHECKED_NAME:
                    saved |= content
        usable = [key for key in rows if key in saved]
        # Rows with different answers come first: two models agree most on the easy ones.
        varied = {json.dumps(saved[key]): key for key in usable}.values()
        sample = list(dict.fromkeys([*varied, *usable]))[:_SAMPLE]
        self._afford(len(sample) + len(rows) - len(usable))
        fresh = self._ask([rows[key] for key in sample])
        if sample and all(map(_same, fresh, (saved[key] for key in sample))):
            self.notes.append(
                f"{len(usable):,} saved answers were reused, after {len(sample)} matched."
            )
            return saved
        if sample:
            self.notes.append(
                "The model's answers have changed under this version, so none was reused."
            )
        for file in files:
            file.unlink()
        return {}


def _same(first: Any, second: Any) -> bool:
    """Up to the rounding that another batch can bring."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_same(first[k], second[k]) for k in first)
    try:
        return np.shape(first) == np.shape(second) and np.allclose(first, second, 1e-5, 1e-9)
    except (TypeError, ValueError):
        return first == second
