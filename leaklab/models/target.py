"""Something to query, and what it offers."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any, Protocol

from leaklab.data.records import Kind, Records
from leaklab.models.signals import Signals


class Access(Flag):
    """What a target offers, and what an attack needs of it."""

    LABELS = auto()
    PROBABILITIES = auto()
    LOSSES = auto()
    NEW_INPUTS = auto()
    WEIGHTS = auto()

    @staticmethod
    def black_box(kind: Kind) -> "Access":
        common = Access.LOSSES | Access.NEW_INPUTS
        return common | Access.LABELS | Access.PROBABILITIES if kind == "classes" else common

    def describe(self) -> str:
        *most, last = (str(part.name).lower().replace("_", " ") for part in self)
        return " and ".join(filter(None, [", ".join(most), last]))


class Target(Protocol):
    @property
    def offers(self) -> Access: ...

    def query(self, records: Records) -> Signals: ...

    def reveal(self) -> Any:
        """The model itself, for a target that offers its weights."""


@dataclass(frozen=True, eq=False)
class QueryOnlyTarget:
    """A target as attacks get it, with nothing that leads to its training rows."""

    offers: Access
    query: Callable[[Records], Signals]
    reveal: Callable[[], Any]
