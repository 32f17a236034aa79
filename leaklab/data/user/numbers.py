"""Reading numbers as people write them, and choosing between a decimal point and a comma."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leaklab.data.spellings import PANDAS_MISSING, Spellings
from leaklab.errors import data_error

DecimalMark = Literal[".", ","]

_MISSING = (*PANDAS_MISSING, "na", "Na", "Nan", "NAN", "Null", "none", "NONE", "?", "-", "--")
_NUMBER: dict[DecimalMark, str] = {
    ".": r"[+-]?(?:(?:(?:\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf)",
    ",": r"[+-]?(?:(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:e[+-]?\d+)?|inf)",
}
_MEASURED = 20
"""A column with more different numbers than this holds measurements, not codes or lists."""
_FEW_WORDS, _HEAD, _SAMPLE = 5, 100, 2000


@dataclass(frozen=True, eq=False)
class Numbers:
    """
    A column's values by row, under each decimal mark that fits all its cells.

    Attributes:
        is_measured: Whether it has many different values.
        has_both_marks: Whether a cell is like `1.234,5`, which can be nothing else.
    """

    column: pd.Series
    readings: dict[DecimalMark, np.ndarray]
    is_measured: bool
    has_both_marks: bool = False

    @property
    def is_ambiguous(self) -> bool:
        """Whether the two decimal marks give different values."""
        first, *others = self.readings.values()
        return any(
            reading is not first and (np.abs(reading - first) > 0).any() for reading in others
        )


def missing_numbers(spellings: Spellings) -> pd.Series:
    """Marks the spellings that stand for no value among numbers or dates."""
    return spellings.tidy.isin(_MISSING)


def read_plain_numbers(column: pd.Series, decimal: DecimalMark | None = None) -> Numbers | None:
    """A column of numbers as programs write them, at pyarrow's speed. None for any other."""
    try:
        head = pa.array(column.iloc[:_HEAD]).cast(pa.string()).to_pylist()
        # Failing on every cell of a long column of text would take a while.
        pa.array(filter(None, head), pa.string()).cast(pa.float64())
        cells = pa.array(column).cast(pa.string())
        cells = pc.if_else(pc.equal(cells, ""), None, cells) if "" in head else cells
        values = np.asarray(cells.cast(pa.float64()).fill_null(np.nan))
    except (pa.ArrowException, TypeError):
        return None
    is_measured = len(np.unique(values[:_SAMPLE])) > _MEASURED
    if not pc.any(pc.match_substring(cells, ".")).as_py():
        return Numbers(column, {".": values, ",": values}, is_measured)
    shows_point = any(cell and not re.fullmatch(_NUMBER[","], cell.lower()) for cell in head)
    is_point = decimal == "." or (decimal is None and shows_point)
    return Numbers(column, {".": values}, is_measured) if is_point else None


def read_numbers(spellings: Spellings, decimal: DecimalMark | None = None) -> Numbers | None:
    """The column as numbers, or None if it holds something else. Raises if it holds a mixture."""
    text = spellings.tidy.mask(missing_numbers(spellings))
    marks = [decimal] if decimal else list(_NUMBER)
    sample = _bare(text.iloc[:_SAMPLE])
    if min((~_fit(sample, mark)).sum() for mark in marks) > _SAMPLE / 2:
        return None
    bare = sample if len(text) <= _SAMPLE else _bare(text)
    fits = {mark: _fit(bare, mark) for mark in marks}
    readings = {mark: spellings.by_row(_under(mark, bare)) for mark in marks if fits[mark].all()}
    if readings:
        has_both_marks = bool(bare.str.contains(r"\.\d{3},").any())
        return Numbers(spellings.column, readings, len(text) > _MEASURED, has_both_marks)
    _refuse_mixture(spellings, max(fits.values(), key=np.sum), text.notna().to_numpy())
    return None


def choose_reading(column: Numbers, table: Iterable[Numbers], separator: str | None) -> np.ndarray:
    """
    The column's values. Where `1.234` or `1,234` could be either number, the file must tell.

    A file that is separated by commas has decimal points, as pandas assumes. In any other file
    the other columns tell, but taking a mark for thousands needs a column of measurements: a
    few cells like `1,2` may be lists.
    """
    if not column.is_ambiguous:
        return next(iter(column.readings.values()))
    spellings = Spellings.of(column.column)
    text = spellings.tidy[~missing_numbers(spellings)]
    written_mark: DecimalMark = "." if text.str.contains(".", regex=False).any() else ","
    other_mark: DecimalMark = "," if written_mark == "." else "."
    witnesses = {
        mark: [other for other in table if list(other.readings) == [mark]]
        for mark in column.readings
    }
    if separator == ",":
        witnesses[","] = [other for other in witnesses[","] if other.has_both_marks]
    is_usual = written_mark == "." and (separator == "," or text.str.contains(r"\.\d{3}").all())
    if not witnesses[other_mark] and (witnesses[written_mark] or is_usual):
        return column.readings[written_mark]
    is_shown = any(other.is_measured for other in witnesses[other_mark])
    if not witnesses[written_mark] and is_shown and (separator, written_mark) != (",", "."):
        return column.readings[other_mark]
    differing_rows = np.abs(column.readings["."] - column.readings[","]) > 0
    differs = np.bincount(spellings.codes, differing_rows) > 0
    raise data_error(
        f"{spellings.first(differs)}.",
        "Its mark could be a decimal or a thousands mark. Set dataset.decimal=point or "
        "dataset.decimal=comma.",
    )


def _bare(text: pd.Series) -> pd.Series:
    """Without currency and percent signs, accountants' negatives, and spaces between thousands."""
    return (
        text.str.lower()
        .str.replace("−", "-")
        .str.replace(r"^([+-]?)[$€£¥] ?| ?[$€£¥%]$", r"\1", regex=True)
        .str.replace(r"^\((.*)\)$", r"-\1", regex=True)
        .str.replace(r"^([\d.,]*[.,]\d+)-$", r"-\1", regex=True)
        .str.replace(r"[ '’](\d{3})", r"\1", regex=True)
    )


def _fit(text: pd.Series, mark: DecimalMark) -> np.ndarray:
    return text.str.fullmatch(f"(?:{_NUMBER[mark]})", case=False).fillna(True).to_numpy(bool)


def _under(mark: DecimalMark, text: pd.Series) -> np.ndarray:
    ungrouped = text.str.replace("," if mark == "." else ".", "", regex=False)
    plain = pa.array(ungrouped.str.replace(",", ".", regex=False))
    return np.asarray(plain.cast(pa.float64()).fill_null(np.nan))


def _refuse_mixture(spellings: Spellings, fits: np.ndarray, is_present: np.ndarray) -> None:
    """Numbers with a few words among them would otherwise become hundreds of categories."""
    is_number = fits & is_present
    share = spellings.counts[is_number].sum() / spellings.counts[is_present].sum()
    are_marks = not spellings.tidy[~fits].str.contains(r"[A-Za-z]{2}").any()
    are_few = (~fits).sum() <= _FEW_WORDS and (share >= 0.5 or are_marks)
    if is_number.sum() > _MEASURED and (share >= 0.9 or are_few):
        raise data_error(
            f"{spellings.first(~fits)}, among numbers.",
            "Correct or empty the cells that are not numbers, or list the column in "
            "dataset.categorical.",
        )
