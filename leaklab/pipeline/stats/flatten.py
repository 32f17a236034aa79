"""
Typed results as the JSON of format 1.

A result is a tree of dataclasses. Each field becomes a key, and an `Estimate` named `auc` becomes
`auc`, `auc_low` and `auc_high`. A field's annotation can change that with one of the marks below.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum, auto
from functools import cache
from typing import Any, Protocol, get_args, get_type_hints, runtime_checkable

import numpy as np

from leaklab.pipeline.stats.estimate import Estimate


class Mark(Enum):
    """How a field is stored, where that is not simply under its name."""

    INLINE = auto()
    """Its own keys stand beside its siblings', and there are none if it is None."""
    IF_SET = auto()
    """It is left out if it is None."""
    NOT_STORED = auto()


INLINE, IF_SET, NOT_STORED = Mark


@runtime_checkable
class Spreads(Protocol):
    """A value that is stored under several keys, which start with its name."""

    def by_suffix(self) -> Mapping[str, Any]:
        """Its parts, by what follows the name in their keys."""


def named_values(result: Any) -> dict[str, Any]:
    """A dataclass's stored values by key, with inline ones merged in and all still typed."""
    if isinstance(result, Mapping):
        return dict(result)
    values: dict[str, Any] = {}
    kind: type = type(result)
    for name, (marks, is_estimate) in _fields_of(kind).items():
        value = getattr(result, name)
        if NOT_STORED in marks or (value is None and (INLINE in marks or IF_SET in marks)):
            continue
        if INLINE in marks:
            values |= named_values(value)
        else:
            values[name] = NO_ESTIMATE if value is None and is_estimate else value
    return values


def to_json(result: Any) -> Any:
    """Plain dicts, lists, numbers and text."""
    if isinstance(result, list | tuple):
        return [to_json(item) for item in result]
    if isinstance(result, np.generic):
        return result.item()
    if not (isinstance(result, Mapping) or is_dataclass(result)):
        return result
    stored: dict[str, Any] = {}
    for name, value in named_values(result).items():
        if isinstance(value, Estimate):
            stored |= {name: value.value, f"{name}_low": value.low, f"{name}_high": value.high}
        elif isinstance(value, Spreads):
            stored |= to_json({name + suffix: part for suffix, part in value.by_suffix().items()})
        else:
            stored[name] = to_json(value)
    return stored


class _NoEstimate:
    """A figure that was withheld or could not be measured. Its keys are kept, as null."""

    def by_suffix(self) -> Mapping[str, Any]:
        return dict.fromkeys(["", "_low", "_high"])

    def __str__(self) -> str:
        return "n/a"


NO_ESTIMATE = _NoEstimate()


@cache
def _fields_of(kind: type) -> dict[str, tuple[tuple[Any, ...], bool]]:
    """By field, its marks and whether it holds an estimate."""
    marked, plain = get_type_hints(kind, include_extras=True), get_type_hints(kind)
    return {
        field.name: (
            getattr(marked[field.name], "__metadata__", ()),
            set(get_args(plain[field.name])) == {Estimate, type(None)},
        )
        for field in fields(kind)
    }
