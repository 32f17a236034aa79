"""Choosing the reader for a user's file or folder."""

import lzma
import zipfile
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from leaklab.data.user.formats import capacity
from leaklab.data.user.formats.arrow_files import read_arrow
from leaklab.data.user.formats.compression import content_of
from leaklab.data.user.formats.excel import read_workbook
from leaklab.data.user.formats.image_folder import image_files, read_images
from leaklab.data.user.formats.json_records import read_json_records
from leaklab.data.user.formats.npz import read_npz
from leaklab.data.user.formats.text_file import read_text
from leaklab.data.user.table import Table
from leaklab.errors import SettingError, data_error
from leaklab.files import require_file

_PARQUET = (".parquet", ".pq")
_FEATHER = (".feather", ".arrow", ".ipc")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON = (".jsonl", ".ndjson", ".json")
_DAMAGE = (OSError, ValueError, EOFError, zipfile.BadZipFile, lzma.LZMAError, zlib.error)


def read_table(
    path: Path,
    known_column: str,
    unencoded: Collection[str] = (),
    sheet: str | None = None,
    transform: Callable[[Any], Any] | None = None,
) -> Table:
    """
    Read a file whose header holds `known_column`, or a folder.

    Args:
        unencoded: Columns that do not become features, which matters for the memory it needs.
        sheet: For a workbook.
        transform: For a folder of images, from one image to its array.
    """
    ending = path.suffix.lower()
    if sheet and ending not in _WORKBOOKS:
        raise SettingError(f"{path} is no workbook, so it has no sheets. Unset the sheet.")
    if path.is_dir() and (images := image_files(path)):
        return read_images(path, images, transform)
    if transform:
        raise SettingError(f"dataset.transform is for a folder of images, unlike {path}. Unset it.")
    if path.is_dir():
        _require_parquet_files(path)
    else:
        require_file(path)
        capacity.check_size(path, path.stat().st_size)
    try:
        if path.is_dir() or ending in _PARQUET:
            return read_arrow(path, "parquet", unencoded)
        if ending in _FEATHER:
            return read_arrow(path, "feather", unencoded)
        if ending in _WORKBOOKS:
            return read_workbook(path, known_column, sheet)
        if ending == ".npz":
            return read_npz(path, known_column)
        content = content_of(path)
        if content.ending in _JSON:
            return read_json_records(content)
        return read_text(content, known_column, unencoded)
    except _DAMAGE as error:
        raise data_error(
            f"Cannot read {path}: {error}.",
            "Check that the file is whole and that its ending fits its format, or save it again "
            "as CSV, Parquet, or npz without objects.",
        ) from error


def _require_parquet_files(folder: Path) -> None:
    if not any(file.suffix.lower() in _PARQUET for file in folder.rglob("*")):
        raise SettingError(
            f"{folder} is a folder, but it holds neither Parquet files nor a folder of images for "
            "each class. Name one file, or sort the images into folders."
        )
