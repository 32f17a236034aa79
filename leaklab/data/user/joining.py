"""Joining the training rows, the test rows and any auxiliary rows into one table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from leaklab.data.spellings import TEXT, Spellings
from leaklab.data.user.dates import DateOrder, read_dates
from leaklab.data.user.numbers import read_plain_numbers
from leaklab.data.user.table import Table
from leaklab.errors import SettingError


def in_one_style(tables: Sequence[Table], typed: Callable[[Table], pd.DataFrame]) -> list[Table]:
    """
    The tables, ready to be joined.

    Text files with one separator are joined as text, and typed together. Otherwise each has its
    own way of writing numbers, so each is `typed` first.
    """
    if len({table.separator for table in tables}) == 1:
        return list(tables)
    return [
        replace(table, table=typed(table), separator=None) if table.separator else table
        for table in tables
    ]


def joined_columns(tables: Sequence[Table], names: Sequence[Any], wanted_by: str) -> pd.DataFrame:
    """These columns of all the tables, which may spell their names differently."""
    main, *others = tables
    parts = [_columns(table, names, wanted_by) for table in tables]
    if not others:
        return parts[0]
    if main.separator:
        dates = {name for name in names if all(_is_date(part[name]) for part in parts)}
        return pd.concat(
            [part.astype({n: TEXT for n in names if n not in dates}) for part in parts]
        )
    cells = pd.concat(parts)
    for name in names:
        if isinstance(parts[0][name].dtype, pd.CategoricalDtype):
            cells[name] = cells[name].astype(_with_categories_of(parts[0][name], cells[name]))
    return cells.set_axis(joined_index(tables))


def in_one_date_style(
    cells: pd.DataFrame, tables: Sequence[Table], order: DateOrder | None
) -> pd.DataFrame:
    """The joined columns. Dates that the tables spell in different ways become ISO dates."""
    ends = np.cumsum([len(table.table) for table in tables])
    for name in cells.select_dtypes(["string", "object"]) if tables[1:] else ():
        parts = [cells[name].iloc[start:end] for start, end in pairwise([0, *ends])]
        if _days(parts[0], order) is None or _days(cells[name], order) is not None:
            continue
        days = [_days(part, order) for part in parts]
        for table, found in zip(tables, days, strict=True):
            if found is None:
                raise SettingError(
                    f"Column '{name}' holds dates in {tables[0].path}, but not in {table.path}. "
                    "Write it the same way in both."
                )
        moments = pd.to_datetime(np.concatenate(days), unit="D").round("s")  # type: ignore[arg-type]
        cells = cells.copy(deep=False)
        cells[name] = pd.Series(moments).astype(TEXT).array
    return cells


def _days(column: pd.Series, order: DateOrder | None) -> np.ndarray | None:
    if read_plain_numbers(column):
        return None
    days = read_dates(spellings := Spellings.of(column), order)
    return None if days is None else spellings.by_row(days)


def joined_index(tables: Sequence[Table]) -> pd.Index:
    """The tables' own indexes, unless each numbers its rows afresh. Then the rows are counted."""
    main, *others = tables
    index = main.table.index.append([other.table.index for other in others])
    is_renumbered = others and index.dtype.kind in "iu" and not index.is_unique
    return pd.RangeIndex(len(index)) if is_renumbered else index


def joined_labels(tables: Sequence[Table]) -> Any:
    """The labels that came as arrays beside the tables, or None."""
    given = [table.given_labels for table in tables]
    if any(labels is None for labels in given):
        return None
    if len({np.shape(labels)[1:] for labels in given}) > 1:
        raise SettingError("The training and the test labels differ in shape. Give both alike.")
    if all(isinstance(labels, pd.DataFrame) for labels in given):
        return pd.concat(given).set_axis(joined_index(tables))
    return np.concatenate(given)


def _columns(table: Table, names: Sequence[Any], wanted_by: str) -> pd.DataFrame:
    if all(name in table.table.columns for name in names):
        return table.table[list(names)]
    columns = {name: table.column(name, wanted_by).array for name in names}
    return pd.DataFrame(columns, table.table.index)


def _is_date(column: pd.Series) -> bool:
    return pd.api.types.is_datetime64_any_dtype(column)


def _with_categories_of(main: pd.Series, everything: pd.Series) -> pd.CategoricalDtype:
    """New categories come last, so that the codes of the others stay as they are."""
    added = pd.Index(everything.dropna().unique().tolist()).difference(main.cat.categories)
    if added.empty:
        return main.dtype
    return pd.CategoricalDtype(main.cat.categories.append(added), main.cat.ordered)
