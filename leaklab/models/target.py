"""The model under attack, as an attack gets it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from leaklab.access import Access
from leaklab.data.records import Records
from leaklab.data.tasks import Signals
from leaklab.models.inspection.opened import OpenedModel

__all__ = ["Access", "Target"]


@dataclass(frozen=True, eq=False)
class Target:
    """
    Something to query, with nothing on it that leads to its training rows.

    Attributes:
        query: Gives its outputs on any records, as far as `offers` allows.
        reveal: Gives the network itself, if it offers its weights.
        open_file: Gives its file, with these records to try on it, if it offers that.
        query_base: Gives the outputs of the model that it was fine-tuned from, likewise.
    """

    offers: Access
    query: Callable[[Records], Signals]
    reveal: Callable[[], Any]
    open_file: Callable[[Records], OpenedModel] | None = None
    query_base: Callable[[Records], Signals] | None = None
