"""Refusing a table that would not fit in memory, from a sample of it and before it is read."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from leaklab.data.column_names import plain_name
from leaklab.data.encoding import BYTES_PER_FEATURE, MAX_CATEGORIES
from leaklab.errors import SettingError
from leaklab.memory import require_memory

MAX_FILE_BYTES = 2**31
WORTH_CHECKING = 1 << 24
"""Smaller text files are read without an estimate."""
SAMPLE_ROWS = 2000
SMALLER = "Audit a random sample of its rows, or leave columns out with dataset.drop."

_NUMBER_OR_DATE = re.compile(r"[\d\s.,:/eETZ+$€£%-]*")
_BYTES_PER_CELL = 40
"""As parsed, as a code, typed, and as a user's model takes it."""


def check_size(path: Path, size: int) -> None:
    """Raise if a file of so many bytes is over the limit."""
    if size > MAX_FILE_BYTES:
        raise SettingError(f"{path} is over the limit of 2 GiB. Audit a random sample of its rows.")


def check_room(
    path: Path, sample: pd.DataFrame, unencoded: Collection[str], rows: float, text_bytes: int
) -> None:
    """Raise if so many rows like the sample's cannot be read and encoded."""
    left_out = {plain_name(name) for name in unencoded}
    features = sum(
        1 if plain_name(name) in left_out else _encoded_width(column)
        for name, column in sample.items()
    )
    per_row = _BYTES_PER_CELL * sample.shape[1] + BYTES_PER_FEATURE * features
    require_memory(2 * text_bytes + rows * per_row, f"Reading {path}", SMALLER)


def _encoded_width(column: pd.Series) -> int:
    """Numbers and dates take one feature, and other text one for each category."""
    cells = {cell for cell in column.tolist() if isinstance(cell, str)}
    words = [cell for cell in cells if not _NUMBER_OR_DATE.fullmatch(cell)]
    return min(len(cells), MAX_CATEGORIES + 1) if len(words) > len(cells) / 2 else 1
