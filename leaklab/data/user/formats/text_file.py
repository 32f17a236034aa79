"""A CSV file, or one with another separator."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd

from leaklab.data.spellings import Spellings
from leaklab.data.user.cells import Conventions, as_numbers
from leaklab.data.user.formats import capacity
from leaklab.data.user.formats.compression import Content
from leaklab.data.user.formats.delimited import (
    Header,
    find_header,
    read_delimited,
    read_head,
    rows_of,
)
from leaklab.data.user.table import Table, no_table
from leaklab.errors import InputError

_TOTAL = re.compile(r"\s*(grand )?(total|sum)s?:?\s*", re.IGNORECASE)


def read_text(content: Content, known_column: str, unencoded: Collection[str]) -> Table:
    """The table under the header that holds `known_column`, with all its cells as text."""
    head = read_head(content)
    if (header := find_header(head, known_column)) is None:
        raise no_table(content.path)
    if content.size > capacity.WORTH_CHECKING:
        rows = [cells for _, cells in rows_of(head, header.separator, capacity.SAMPLE_ROWS)]
        sample = pd.DataFrame(
            [cells for cells in rows if len(cells) == len(header.cells)], dtype=object
        )
        bytes_per_row = len(head) / max(head.count("\n"), head.count("\r"), 1)
        named = sample.rename(columns=dict(enumerate(header.cells)))
        capacity.check_room(
            content.path, named, unencoded, content.size / bytes_per_row, content.size
        )
    return table_under(header, content)


def table_under(header: Header, content: Content) -> Table:
    """The rows under a header that has been found."""
    table = read_delimited(content, header)
    if _ends_in_totals(table):
        table = table.iloc[:-1]
    first = table.columns[0]
    is_unnamed = first not in map(str.strip, header.cells) or first == "Unnamed: 0"
    row_names = first if is_unnamed and _names_the_rows(table.iloc[:, 0]) else None
    return Table(content.path, table, separator=header.separator, row_names=row_names)


def _ends_in_totals(table: pd.DataFrame) -> bool:
    """Whether the last row is called a total, and holds the sum of a column."""
    if len(table) < 3 or not any(_TOTAL.fullmatch(str(cell)) for cell in table.iloc[-1]):
        return False
    for _, column in table.items():
        with suppress(InputError):
            numbers = as_numbers(column, table, Conventions())
            if numbers is not None and np.isclose(numbers[-1], np.nansum(numbers[:-1]) or np.nan):
                return True
    return False


def _names_the_rows(column: pd.Series) -> bool:
    """As an index does: whole numbers, which a few joined tables may repeat, or unique text."""
    spellings = Spellings.of(column)
    if spellings.written.str.fullmatch(r"\d+").all():
        return bool(
            spellings.counts.max(initial=0) <= 5 and len(spellings.counts) > len(column) / 3
        )
    has_fractions = spellings.written.str.fullmatch(r"-?\d*[.,]\d+").any()
    return len(spellings.written) == len(column) and not has_fractions
