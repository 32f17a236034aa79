"""Giving each column a type: numbers, dates or categories."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from leaklab.data.spellings import PANDAS_MISSING, Spellings, fold_case
from leaklab.data.user.dates import DateOrder, as_days, read_dates
from leaklab.data.user.numbers import (
    DecimalMark,
    Numbers,
    choose_reading,
    read_numbers,
    read_plain_numbers,
)
from leaklab.errors import InputError


@dataclass(frozen=True)
class Conventions:
    """What is known of how a table was written. None leaves it to the cells."""

    separator: str | None = None
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None


@dataclass(frozen=True, eq=False)
class TypedTable:
    """
    A table with a type for each column.

    Attributes:
        values: Numbers and dates (as days since 1970) as floats, and the rest as categories.
        numbers: The names of the columns that hold numbers.
    """

    values: pd.DataFrame
    numbers: frozenset[str]


def type_columns(
    table: pd.DataFrame, conventions: Conventions, categorical: Collection[str] = ()
) -> TypedTable:
    """Type every column. Those in `categorical` are categories, exactly as they are written."""
    typed: dict[str, Any] = {}
    numbers: dict[str, Numbers] = {}
    numeric = set()
    for name, column in table.items():
        if name in categorical:
            spellings = Spellings.of(column)
            typed[name] = _categories(spellings, spellings.tidy)
        elif pd.api.types.is_datetime64_any_dtype(column):
            typed[name] = as_days(column)
        elif pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
            typed[name] = column.to_numpy(np.float64, na_value=np.nan)
            numeric.add(name)
        elif found := read_plain_numbers(column, conventions.decimal) or read_numbers(
            spellings := Spellings.of(column), conventions.decimal
        ):
            numbers[name] = found
        elif (days := read_dates(spellings, conventions.dates)) is not None:
            typed[name] = spellings.by_row(days)
        else:
            typed[name] = _categories(spellings, fold_case(spellings.tidy))
    for name, found in numbers.items():
        typed[name] = choose_reading(found, numbers.values(), conventions.separator)
    pa.default_memory_pool().release_unused()
    ordered = pd.DataFrame({name: typed[name] for name in table}, table.index, copy=False)
    return TypedTable(ordered, frozenset(numeric | numbers.keys()))


def as_numbers(
    column: pd.Series, beside: pd.DataFrame, conventions: Conventions
) -> np.ndarray | None:
    """One column as numbers, or None. The columns `beside` it may settle its decimal mark."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    if (found := _numbers_in(column, conventions)) is None:
        return None
    texts = beside.select_dtypes(exclude=["number", "bool"]).items() if found.is_ambiguous else ()
    others: list[Numbers] = []
    for _, other in texts:
        with suppress(InputError):
            others += filter(None, [_numbers_in(other, conventions)])
    return choose_reading(found, others, conventions.separator)


def _numbers_in(column: pd.Series, conventions: Conventions) -> Numbers | None:
    plain = read_plain_numbers(column, conventions.decimal)
    return plain or read_numbers(Spellings.of(column), conventions.decimal)


def _categories(spellings: Spellings, names: pd.Series) -> pd.Categorical:
    codes, categories = pd.factorize(names.mask(spellings.tidy.isin(PANDAS_MISSING)))
    return pd.Categorical.from_codes(spellings.by_row(codes), categories)
