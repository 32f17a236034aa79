"""Conditions on raw columns, such as `sex=Female & age=30..40 & race=White|Black`."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from leaklab.data.column_names import find_name, no_such_column, plain_name
from leaklab.data.spellings import tidy
from leaklab.errors import InputError, SettingError, suggest
from leaklab.settings import Settings, listed


class Range(Settings):
    """A range of numbers, with both ends included."""

    min: float | None = None
    max: float | None = None


def _parsed(given: Any) -> Any:
    if isinstance(given, str):
        pairs = [part.partition("=") for part in given.split("&")]
        if not all(name.strip() and value.strip() for name, _, value in pairs):
            raise ValueError("write column=value, and join conditions with &")
        if len({plain_name(name) for name, _, _ in pairs}) < len(pairs):
            raise ValueError("name each column once, and join its values with |")
        given = {name.strip(): _parsed_value(value) for name, _, value in pairs}
    if not isinstance(given, Mapping) or not given:
        raise ValueError("it should name at least one column")
    return {
        name: value if isinstance(value, Mapping | Range) else tuple(map(str, listed(value)))
        for name, value in given.items()
    }


def _parsed_value(text: str) -> Any:
    low, dots, high = (part.strip() for part in text.partition(".."))
    if dots:
        return {"min": low or None, "max": high or None}
    return [value.strip() for value in text.split("|")]


Conditions = Annotated[dict[str, tuple[str, ...] | Range], BeforeValidator(_parsed)]
"""All must hold. A column equals one of some values, in any letter case, or lies in a range."""

_SYNONYMS = {"true": "yes", "false": "no"}


def find_column(columns: pd.DataFrame | None, name: str, key: str) -> pd.Series:
    """The column of that name. `key` is the setting that names it, for the message."""
    if columns is None:
        raise SettingError(
            f"{key} needs data with named columns. Try dataset=adult or dataset=file."
        )
    if (found := find_name(name, columns)) is None:
        raise no_such_column(f"There is no column '{name}' ({key}).", name, columns)
    return columns[found]


def matching(columns: pd.DataFrame | None, conditions: Conditions, key: str) -> np.ndarray:
    """Marks the rows that meet all the conditions."""
    masks = [_holds(find_column(columns, name, key), v, key) for name, v in conditions.items()]
    return np.logical_and.reduce(masks)


def described(conditions: Conditions) -> str:
    """The conditions as a user would write them."""

    def text(wanted: tuple[str, ...] | Range) -> str:
        if isinstance(wanted, Range):
            return "..".join("" if end is None else f"{end:g}" for end in (wanted.min, wanted.max))
        return "|".join(wanted)

    return " & ".join(f"{name}={text(wanted)}" for name, wanted in conditions.items())


def _holds(column: pd.Series, wanted: tuple[str, ...] | Range, key: str) -> np.ndarray:
    numeric = pd.api.types.is_numeric_dtype(column)
    if isinstance(wanted, Range):
        if not numeric:
            raise SettingError(f"Column '{column.name}' holds text, so {key} must list its values.")
        low = -np.inf if wanted.min is None else wanted.min
        return column.between(low, np.inf if wanted.max is None else wanted.max).to_numpy(bool)
    codes, values = pd.factorize(column)
    shown = [f"{value:.15g}" if numeric else str(value) for value in values]
    # YAML reads yes and no as booleans.
    present, asked = (tidy(texts).str.lower().replace(_SYNONYMS) for texts in (shown, wanted))
    if numeric:
        asked = pd.to_numeric(asked, errors="coerce").astype(float).map("{:.15g}".format)
    matches: list[int] = []
    for value, plain in zip(wanted, asked, strict=True):
        # Codes such as AA and Aa are different values.
        found = (
            [shown.index(value)] if value in shown else np.flatnonzero(present == plain).tolist()
        )
        if not found:
            complaint = f"Column '{column.name}' never holds '{value}' ({key})."
            raise InputError(f"{complaint} {suggest(value, shown)}", shareable=complaint)
        matches += found
    return np.isin(codes, matches)
