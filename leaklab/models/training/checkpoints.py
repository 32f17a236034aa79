"""Saving a long training now and then, so that a rerun goes on from there."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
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

    def is_due(self, least_seconds: float = 0.0) -> bool:
        """Whether it is time to save again."""
        return time.monotonic() - self.saved >= SECONDS + least_seconds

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


def optimizer_tensors(optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    """An optimiser's state, for a checkpoint."""
    return {
        f"rule/{index}/{name}": value
        for index, state in optimizer.state_dict()["state"].items()
        for name, value in state.items()
    }


def restore_optimizer(optimizer: torch.optim.Optimizer, tensors: Mapping[str, Tensor]) -> None:
    """Undo `optimizer_tensors`."""
    states: dict[int, dict[str, Tensor]] = defaultdict(dict)
    parameters = [one for group in optimizer.param_groups for one in group["params"]]
    for key, value in tensors.items():
        if key.startswith("rule/"):
            _, place, name = key.split("/")
            # A fused optimiser needs its state laid out like the weights.
            if value.shape == (like := parameters[int(place)]).shape:
                value = torch.empty_like(like).copy_(value)
            states[int(place)][name] = value
    optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(states)})


def global_generators(device: torch.device) -> list[torch.Generator]:
    """Those that modules on this device draw from."""
    of_device = torch.cuda.default_generators[:1] if device.type == "cuda" else ()
    return [torch.default_generator, *of_device]


def generator_tensors(generators: Sequence[torch.Generator]) -> dict[str, Tensor]:
    """The generators' states, for a checkpoint."""
    return {f"random/{index}": one.get_state() for index, one in enumerate(generators)}


def restore_generators(
    generators: Sequence[torch.Generator], tensors: Mapping[str, Tensor]
) -> None:
    """Undo `generator_tensors`."""
    for index, generator in enumerate(generators):
        generator.set_state(tensors[f"random/{index}"])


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
