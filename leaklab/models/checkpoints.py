"""Saving a long training now and then, so that a rerun goes on from there."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from leaklab.files import write_atomically

SECONDS = 60.0
_FACTS = "facts"


@dataclass
class Checkpoint:
    path: Path
    saved: float = field(default_factory=time.monotonic)

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self.saved >= SECONDS

    def save(self, tensors: Mapping[str, Tensor], facts: Any) -> None:
        copies = {
            k: v.detach().cpu().clone(memory_format=torch.contiguous_format)
            for k, v in tensors.items()
        }
        copies[_FACTS] = torch.frombuffer(bytearray(json.dumps(facts).encode()), dtype=torch.uint8)
        write_atomically(self.path, safetensors.torch.save(copies), private=True)
        self.saved = time.monotonic()

    def load(self) -> tuple[dict[str, Tensor], Any] | None:
        try:
            tensors = safetensors.torch.load(self.path.read_bytes())
        except (FileNotFoundError, safetensors.SafetensorError):
            return None
        return tensors, json.loads(tensors.pop(_FACTS).numpy().tobytes())


current: ContextVar[Checkpoint | None] = ContextVar("checkpoint", default=None)


@contextmanager
def checkpointing(path: Path) -> Iterator[None]:
    """The one stack that trains within is saved to `path`, which must be particular to it."""
    token = current.set(Checkpoint(path))
    try:
        yield
        path.unlink(missing_ok=True)
    finally:
        current.reset(token)
