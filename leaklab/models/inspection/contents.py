"""Everything that saving an object would write, whatever its class."""

import logging
import random
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from leaklab.sources import comes_from

_SCALARS = (str, int, float, np.number, np.bool_, type(None))
_NO_DATA = (type, ModuleType, logging.Logger, random.Random, np.random.RandomState, bytes)
_NODE_TABLES = ("Tree", "TreePredictor")
"""scikit-learn's arrays of nodes, which `leaf_statistics` reads."""


@dataclass(frozen=True, eq=False)
class Attributes:
    """Named values that stand for an object, where a format has no Python objects to walk."""

    kind: str
    values: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Part:
    """An object within the model. `owner` is the part that has it as an attribute."""

    value: Any
    owner: "Part | None"

    @property
    def name(self) -> str:
        """Of its class."""
        return self.value.kind if isinstance(self.value, Attributes) else type(self.value).__name__

    def and_owners(self) -> Iterator["Part"]:
        """This part, then its owner, and so on up to the model itself."""
        yield self
        if self.owner:
            yield from self.owner.and_owners()


@dataclass(frozen=True, eq=False)
class StoredArray:
    """
    A dense or sparse array, or a frame, within the model. Lists and dicts of values count too.

    Attributes:
        attribute: As `KNNImputer._fit_X`. It holds no key of a dict, as that may be a cell.
    """

    attribute: str
    values: Any
    part: Part | None


@dataclass(eq=False)
class Contents:
    """The parts and the arrays of a model. It follows `__getstate__`, as pickle does."""

    parts: list[Part] = field(default_factory=list)
    arrays: list[StoredArray] = field(default_factory=list)

    @classmethod
    def of(cls, model: Any) -> "Contents":
        """Walk the model. It is not changed."""
        contents, waiting = cls(), [(model, "the model", None)]
        seen: dict[int, Any] = {}  # It keeps each value alive, so that no id is used twice.
        while waiting:
            value, attribute, owner = waiting.pop()
            if id(value) not in seen:
                seen[id(value)] = value
                waiting += reversed(list(contents._visit(value, attribute, owner)))
        return contents

    def _visit(self, value: Any, attribute: str, owner: Part | None) -> Iterator[Any]:
        """Note what this value is, and give what lies within it."""
        if (array := _as_array(value)) is not None:
            self.arrays.append(StoredArray(attribute, array, owner))
        elif isinstance(value, (*_SCALARS, *_NO_DATA)) or type(value).__name__ in _NODE_TABLES:
            return
        elif (items := _items_of(value)) is not None:
            yield from ((item, attribute, owner) for item in items)
        else:
            self.parts.append(part := Part(value, owner))
            for name, item in _attributes_of(value).items():
                yield item, f"{part.name}.{name}", part


def _as_array(value: Any) -> Any:
    """The value as an array or a frame, or None if it is not made of plain values alone."""
    if isinstance(value, pd.DataFrame) or sparse.issparse(value):
        return value
    if isinstance(value, str):
        return np.array([value], object)
    if isinstance(value, pd.Series | pd.Index | pd.Categorical):
        return _as_array(np.asarray(value))
    if isinstance(value, np.ndarray):
        if value.dtype.names:
            return pd.DataFrame(value.tolist(), columns=value.dtype.names)
        is_plain = value.dtype != object or not any(map(_holds_more, value.flat))
        return np.asarray(value) if is_plain and value.ndim else None
    if isinstance(value, list | tuple) and value:
        return _list_as_array(value)
    if comes_from(value, "torch") and hasattr(value, "numpy"):
        dense = value.detach().to_dense()
        return _as_array((dense.float() if dense.element_size() == 2 else dense).numpy(force=True))
    if any(comes_from(value, one) for one in ("polars", "pyarrow")) and hasattr(value, "to_pandas"):
        return _as_array(value.to_pandas())
    return None


def _holds_more(item: Any) -> bool:
    return not pd.api.types.is_scalar(item)


def _list_as_array(items: list[Any] | tuple[Any, ...]) -> Any:
    """Plain values as a vector, and equally long lists of them as a table."""
    if not any(map(_holds_more, items)):
        return pd.Series(items, dtype=object).infer_objects().to_numpy()
    if len(items) < 2 or not all(map(_is_row, items)) or len(set(map(len, items))) > 1:
        return None
    are_numbers = all(np.asarray(item).dtype.kind in "buif" for item in items)
    return np.array(items, None if are_numbers else object)


def _is_row(item: Any) -> bool:
    if isinstance(item, np.ndarray):
        return item.ndim == 1 and _as_array(item) is not None
    return isinstance(item, list | tuple) and not any(map(_holds_more, item))


def _items_of(value: Any) -> list[Any] | None:
    """What a container or a function holds. None for any other object."""
    if isinstance(value, Mapping):
        return [list(value.keys()), list(value.values())]
    if isinstance(value, set | frozenset):
        return [list(value)]
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, np.ndarray):
        return list(value.flat)
    if isinstance(value, MethodType):
        return [value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, FunctionType):
        # Only a function that cannot be imported is saved with the variables around it.
        is_local = "<" in value.__qualname__
        return [value.__defaults__, *(value.__closure__ or ())] if is_local else []
    if isinstance(value, CellType):
        with suppress(ValueError):
            return [value.cell_contents]
    return None


def _attributes_of(value: Any) -> Mapping[str, Any]:
    if isinstance(value, Attributes):
        return value.values
    try:
        state = value.__getstate__()
    except Exception:
        return {}  # What cannot be pickled is in no file.
    if not isinstance(state, dict):
        return {"state": state}
    if comes_from(value, "torch"):
        # A module keeps its named tensors and its layers in these three dicts.
        state = dict(state)
        for registry in ("_parameters", "_buffers", "_modules"):
            state |= state.pop(registry, {})
    return state
