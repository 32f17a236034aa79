"""A user's torch `Dataset`, whose items are read batch by batch and are never all in memory."""

import copy
import hashlib
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import ConcatDataset, Dataset, IterableDataset, Subset
from tqdm import tqdm

from leaklab.data.records import LazyRows
from leaklab.errors import SettingError, wrap_user_errors
from leaklab.hashing import seeded_globals

_BATCH_VALUES, _BATCH_ITEMS = 1 << 21, 256
_SKETCH_SIDE, _SKETCH_VALUES = 8, 256
_TRIED = 32
_CURE = "Each item must be an (input, label) pair, and all inputs must be tensors of one shape."
_ONE_VIEW = (
    "The Dataset's transforms are random, so every model is asked about the same one draw of each "
    "item. To ask about plain items, give the held-out ones as a second Dataset, with test=."
)


@dataclass(frozen=True, eq=False)
class DatasetRows(LazyRows):
    """
    Some items of a Dataset.

    Attributes:
        for_training: All the items, with the transforms that the model was trained with.
        for_asking: The same items, with the transforms that the model is tested with.
    """

    for_training: Any
    for_asking: Any
    positions: np.ndarray
    hashes: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: np.ndarray | slice) -> "DatasetRows":
        return replace(self, positions=self.positions[rows], hashes=self.hashes[rows])

    def subset(self) -> Subset[Any]:
        """These items as training code takes them."""
        return Subset(self.for_training, self.positions.tolist())

    def batches(self) -> Iterator[Tensor]:
        """Their inputs, in order."""
        return (inputs for inputs, _ in _batches(self.for_asking, self.positions))


@dataclass(frozen=True, eq=False)
class ReadDataset:
    """What one pass over the items gives. A sketch is an input averaged down to a few numbers."""

    items: DatasetRows
    labels: np.ndarray
    sketches: np.ndarray
    notes: tuple[str, ...]


def read_datasets(train: Any, test: Any = None) -> ReadDataset:
    """Read every item once: those of `train`, and then any of `test`."""
    for given in (train, test) if test is not None else (train,):
        if isinstance(given, IterableDataset) or not isinstance(given, Dataset):
            raise SettingError(
                f"A {type(given).__name__} cannot be read by position. Give a Dataset that has "
                "__len__ and __getitem__, such as a DataLoader's dataset."
            )
    for_training, for_asking = (train, train) if test is None else _both_ways(train, test)
    positions = np.arange(len(for_asking))
    labels, sketches, hashes = [], [], []
    with tqdm(desc="Reading", total=len(positions), delay=2, unit="item") as bar:
        for inputs, batch_labels in _batches(for_asking, positions):
            labels += [np.asarray(label) for label in batch_labels]
            sketches.append(_sketch(inputs))
            hashes += [hashlib.sha256(item.numpy().tobytes()).digest()[:8] for item in inputs]
            bar.update(len(inputs))
    items = DatasetRows(for_training, for_asking, positions, np.frombuffer(b"".join(hashes), "u8"))
    with wrap_user_errors("Cannot read the Dataset's labels", "Give all of them one shape."):
        all_labels = np.stack(labels)
    notes = (_ONE_VIEW,) if _is_random(for_asking) else ()
    return ReadDataset(items, all_labels, np.concatenate(sketches), notes)


def _both_ways(train: Any, test: Any) -> tuple[Any, Any]:
    """
    All the items with the training transform, and all with the test transform.

    If only the members were augmented when the model is asked, it would seem to know them less.
    """
    for_training, for_asking = [train, test], [train, test]
    if hasattr(_innermost(train), "transform") and hasattr(_innermost(test), "transform"):
        for_training[1] = _with_transform(test, _innermost(train).transform)
        for_asking[0] = _with_transform(train, _innermost(test).transform)
    if any(_is_random(first) != _is_random(second) for first, second in (for_training, for_asking)):
        raise SettingError(
            "Only one of the two Datasets has random transforms, and leaklab cannot exchange them. "
            "Keep each one's in an attribute named transform, as torchvision does, or give one "
            "Dataset of all the items, with member=."
        )
    return ConcatDataset(for_training), ConcatDataset(for_asking)


def _innermost(dataset: Any) -> Any:
    return _innermost(dataset.dataset) if isinstance(dataset, Subset) else dataset


def _with_transform(dataset: Any, transform: Any) -> Any:
    if isinstance(dataset, Subset):
        return Subset(_with_transform(dataset.dataset, transform), dataset.indices)
    changed = copy.copy(dataset)
    changed.transform = transform
    return changed


def _is_random(dataset: Any) -> bool:
    positions = np.arange(min(len(dataset), _TRIED))
    draws = zip(_batches(dataset, positions), _batches(dataset, positions, draw=1), strict=True)
    return not all(torch.allclose(one[0], other[0], 0, 0, equal_nan=True) for one, other in draws)


def _batches(dataset: Any, positions: np.ndarray, draw: int = 0) -> Iterator[tuple[Tensor, Any]]:
    """Inputs and labels. Each item has a seed of its own, so its transforms repeat themselves."""
    start, size = 0, 1
    while start < len(positions):
        with (
            torch.random.fork_rng(devices=[]),
            seeded_globals(0),
            wrap_user_errors("Cannot read the Dataset", _CURE),
        ):
            items = [_item(dataset, int(place), draw) for place in positions[start : start + size]]
            inputs = torch.stack([torch.as_tensor(item[0]) for item in items]).detach().cpu()
            labels = [item[1] for item in items]
        yield inputs, labels
        start += size
        size = int(np.clip(_BATCH_VALUES // inputs[0].numel(), 1, _BATCH_ITEMS))


def _item(dataset: Any, position: int, draw: int) -> Any:
    seed = 2 * position + draw
    torch.default_generator.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)
    if not isinstance(item := dataset[position], tuple | list):
        raise SettingError(f"The Dataset's items are of type {type(item).__name__}. {_CURE}")
    return item


def _sketch(inputs: Tensor) -> np.ndarray:
    if inputs.ndim == 4 and inputs.shape[1] <= 4:
        sides = (min(_SKETCH_SIDE, inputs.shape[2]), min(_SKETCH_SIDE, inputs.shape[3]))
        return functional.adaptive_avg_pool2d(inputs.float(), sides).numpy()
    flat = inputs.reshape(len(inputs), 1, -1).float()
    return functional.adaptive_avg_pool1d(flat, min(_SKETCH_VALUES, flat.shape[2]))[:, 0].numpy()
