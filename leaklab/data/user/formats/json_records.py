"""JSON with one object per record: on a line each, or all in one list."""

import io

import pandas as pd

from leaklab.data.user.formats import capacity
from leaklab.data.user.formats.compression import Content
from leaklab.data.user.table import Table
from leaklab.memory import require_memory

_MEMORY_PER_BYTE = 12


def read_json_records(content: Content) -> Table:
    """Each value keeps its JSON type, so the text `007` stays text."""
    require_memory(_MEMORY_PER_BYTE * content.size, f"Reading {content.path}", capacity.SMALLER)
    with io.TextIOWrapper(content.open(), encoding="utf-8-sig") as file:
        text = file.read().strip()
    frame = pd.read_json(
        io.StringIO(text),
        orient="records",
        lines=not text.startswith("["),
        dtype=False,
        convert_dates=False,
        convert_axes=False,
        precise_float=True,
    )
    return Table(content.path, frame.reset_index(drop=True))
