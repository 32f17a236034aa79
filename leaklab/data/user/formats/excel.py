"""A sheet of an Excel or OpenDocument workbook. It is read like the CSV file that it would save."""

import io
import zipfile
from datetime import date
from functools import partial
from pathlib import Path

import pandas as pd

from leaklab.data.column_names import find_name
from leaklab.data.user.formats import capacity
from leaklab.data.user.formats.compression import Content
from leaklab.data.user.formats.delimited import find_header
from leaklab.data.user.formats.text_file import table_under
from leaklab.data.user.table import Table, no_table
from leaklab.errors import data_error
from leaklab.extras import require
from leaklab.memory import require_memory

_HEAD_ROWS = 100
_MEMORY_PER_BYTE = 6


def read_workbook(path: Path, known_column: str, sheet: str | None) -> Table:
    """The named sheet, or else the only one whose header holds `known_column`."""
    calamine = require("python_calamine", "A workbook", extra="excel")
    _check_room(path)
    try:
        with pd.ExcelFile(path, engine="calamine") as workbook:
            names = [_named(sheet, workbook.sheet_names, path)] if sheet else workbook.sheet_names
            sheets = pd.read_excel(workbook, names, header=None, dtype=object, na_filter=False)
    except calamine.CalamineError as error:
        raise ValueError(error) from error
    headers = {
        name: header
        for name, cells in sheets.items()
        if (header := find_header(_as_csv(cells.head(_HEAD_ROWS)), known_column, separators=","))
    }
    if not headers:
        raise no_table(path)
    fitting = [name for name, header in headers.items() if find_name(known_column, header.cells)]
    if len(fitting) > 1:
        raise data_error(
            f"The sheets {', '.join(fitting)} of {path} all have a column '{known_column}'.",
            "Choose one with dataset.sheet or, for dataset.test_path, with dataset.test_sheet.",
        )
    name = (fitting or list(headers))[0]
    text = _as_csv(sheets[name]).encode()
    table = table_under(headers[name], Content(path, partial(io.BytesIO, text), len(text), ".csv"))
    for place, title in enumerate(headers[name].cells):
        if title.strip() in table.table:
            cells = sheets[name].iloc[:, place]
            _keep_dates(table.table, title.strip(), cells.iloc[table.table.index - 1])
    return table


def _named(sheet: str, names: list[str], path: Path) -> str:
    if (found := find_name(sheet, names)) is None:
        raise data_error(
            f"{path} has the sheets {', '.join(names)}.", f"There is no sheet '{sheet}'."
        )
    return found


def _as_csv(cells: pd.DataFrame) -> str:
    """A line break in a title or a column's name would put the rows' numbers out of step."""
    titles = cells.head(_HEAD_ROWS).map(_on_one_line).astype(object)
    header = find_header(titles.to_csv(header=False, index=False), "", separators=",")
    above = header.line if header else 0
    return pd.concat([titles[:above], cells[above:]]).to_csv(header=False, index=False)


def _on_one_line(cell: object) -> object:
    return " ".join(cell.splitlines()) if isinstance(cell, str) else cell


def _keep_dates(table: pd.DataFrame, name: str, cells: pd.Series) -> None:
    """A column that the workbook stores as dates has that type, as `pandas.read_excel` gives it."""
    filled = cells[cells != ""]
    if len(filled) and all(isinstance(cell, date) for cell in filled):
        table[name] = pd.to_datetime(cells.where(cells != "")).to_numpy()


def _check_room(path: Path) -> None:
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
    capacity.check_size(path, size)
    require_memory(_MEMORY_PER_BYTE * size, f"Reading {path}", capacity.SMALLER)
