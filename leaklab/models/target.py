"""Something to query, and what it offers."""

from enum import Flag, auto
from typing import Protocol

from leaklab.data.records import Records
from leaklab.models.signals import Signals


class Access(Flag):
    """What a target offers, and what an attack needs of it."""

    LABELS = auto()
    PROBABILITIES = auto()
    NEW_INPUTS = auto()
    WEIGHTS = auto()

    def describe(self) -> str:
        return " and ".join(str(part.name).lower().replace("_", " ") for part in self)


class Target(Protocol):
    @property
    def offers(self) -> Access: ...

    def query(self, records: Records) -> Signals: ...
