"""Saving a long training now and then, so that a rerun goes on from there."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from leaklab.models.store.array_files import load_arrays, save_arrays

SECONDS = 60.0
_FACTS = "facts"


@dataclass
class Checkpoint:
    """The file in which one stack's training is saved, and when it last was."""

    path: Path
    saved: float = field(default_factory=time.monotonic)

    @property
    def is_due(self) -> bool:
        """Whether it is time to save again."""
        return time.monotonic() - self.saved >= SECONDS

    def save(self, tensors: Mapping[str, Tensor], facts: Any) -> None:
        """Write the tensors, and `facts` as JSON."""
        arrays = {name: value.detach().cpu().numpy() for name, value in tensors.items()}
        arrays[_FACTS] = np.frombuffer(json.dumps(facts).encode(), np.uint8)
        save_arrays(self.path, arrays)
        self.saved = time.monotonic()

    def load(self) -> tuple[dict[str, Tensor], Any] | None:
        """What was saved, or None if there is nothing or it is damaged."""
        if (arrays := load_arrays(self.path)) is None:
            return None
        facts = json.loads(arrays.pop(_FACTS).tobytes())
        return {name: torch.tensor(array) for name, array in arrays.items()}, facts


current: ContextVar[Checkpoint | None] = ContextVar("checkpoint", default=None)


@contextmanager
def checkpointing(path: Path) -> Iterator[None]:
    """Have the one stack that trains in this block saved to `path`, which is its alone."""
    token = current.set(Checkpoint(path))
    try:
        yield
        path.unlink(missing_ok=True)
    finally:
        current.reset(token)
