"""Finding a column by the name that a user gives."""

import re
from collections.abc import Iterable
from typing import Any

from leaklab.errors import InputError, suggest


def plain_name(name: object) -> str:
    """A column's name without its letter case and spacing, which do not matter."""
    return re.sub(r"[\s_-]+", " ", str(name)).strip().casefold()


def find_name(name: object, columns: Iterable[Any]) -> Any:
    """The column with that very name, or else the first that matches it, or else None."""
    names = list(columns)
    if name in names:
        return name
    return next((column for column in names if plain_name(column) == plain_name(name)), None)


def no_such_column(complaint: str, name: object, columns: Iterable[Any]) -> InputError:
    """The error for a missing column. The names on offer stay private, as they may be cells."""
    return InputError(f"{complaint} {suggest(str(name), map(str, columns))}", shareable=complaint)
