"""Giving a type to columns of text: numbers, dates or categories."""

import re
import warnings
from typing import Literal

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from leaklab.errors import InputError

Decimal = Literal[".", ","]
DateOrder = Literal["day_first", "month_first"]

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--"}
_NUMBER: dict[Decimal, str] = {
    ".": r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?",
    ",": r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:e[+-]?\d+)?",
}
_DATE = r"\d{1,4}[./-]\d{1,2}[./-]\d{1,4}.*|.*[a-z]{3}.*\d\d.*\d.*|\d+[ -][a-z]{3,9}\.?[ -]\d+.*"


def tidy(column: pd.Series) -> pd.Series:
    """Text with single spaces and none at the ends; a missing cell becomes empty."""
    codes, spellings = pd.factorize(column.astype("string[pyarrow]").fillna(""))
    text = spellings.str.normalize("NFKC").str.replace(r"[\s\x00]+", " ", regex=True).str.strip()
    return pd.Series(text.array.take(codes), column.index, name=column.name)


def type_columns(
    table: pd.DataFrame, decimal: Decimal | None = None, dates: DateOrder | None = None
) -> pd.DataFrame:
    """Numbers and dates (as days since 1970) become floats; other text is put in lower case."""
    typed, texts = {}, {}
    for name, column in table.items():
        if pd.api.types.is_datetime64_any_dtype(column):
            typed[name] = _days(pd.to_datetime(column, utc=True))
        elif pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
            typed[name] = column.astype("float64")
        else:
            text = tidy(column).str.lower()
            texts[name] = text.mask(text.isin(_MISSING))
    readings = {name: _number_readings(text) for name, text in texts.items()}
    shown = {next(iter(found)) for found in readings.values() if len(found) == 1}
    if decimal is None and len(shown) == 1:
        (decimal,) = shown
    for name, text in texts.items():
        if readings[name]:
            typed[name] = _choose_number(text, readings[name], decimal)
        else:
            days = _as_days(text, dates)
            typed[name] = text if days is None else days
    return pd.DataFrame({name: typed[name] for name in table}, index=table.index)


def first_of(column: pd.Series, where: pd.Series | np.ndarray) -> str:
    """Names the first marked cell, for a message."""
    cell = column[np.asarray(where, bool)].iloc[:1]
    return f"Column '{column.name}' has '{cell.iloc[0]}' in row {cell.index[0]}"


def looks_like_dates(column: pd.Series) -> bool:
    text = tidy(column.iloc[:100]).str.lower()
    present = text[~text.isin(_MISSING)]
    return len(present) > 0 and not _number_readings(present) and present.str.fullmatch(_DATE).all()


def _number_readings(text: pd.Series) -> dict[Decimal, pd.Series]:
    """The column's values under each decimal mark that fits every cell."""
    bare = (
        text.str.replace("−", "-")
        .str.replace(r"^([+-]?)[$€£¥] ?| ?[$€£¥%]$", r"\1", regex=True)
        .str.replace(r"^\((.*)\)$", r"-\1", regex=True)
        .str.replace(r"[ '’](\d{3})", r"\1", regex=True)
    )
    fits = {mark: bare.str.fullmatch(_NUMBER[mark]).fillna(True).astype(bool) for mark in _NUMBER}
    readings = {
        mark: bare.str.replace("," if mark == "." else ".", "")
        .str.replace(",", ".")
        .astype("float64[pyarrow]")
        .astype("float64")
        for mark, fit in fits.items()
        if fit.all()
    }
    best = max(fits.values(), key=lambda fit: fit.sum())
    present = text.notna()
    if not readings and best[present].mean() >= 0.9 and text[best].nunique() > 20:
        raise InputError(
            f"{first_of(text, ~best)}, among numbers. Correct or empty that cell, or list the "
            "column in dataset.categorical."
        )
    return readings


def _choose_number(
    text: pd.Series, readings: dict[Decimal, pd.Series], decimal: Decimal | None
) -> pd.Series:
    first, *others = readings.values()
    if not others or first.equals(others[0]):
        return first
    if decimal is not None:
        return readings[decimal]
    # With three decimals throughout, both marks keep the same proportions.
    if text.dropna().str.fullmatch(r"[+-]?\d+\.\d{3}").all():
        return readings["."]
    raise InputError(
        f"{first_of(text, (first - others[0]).abs() > 0)}, where the mark could be a decimal or "
        "a thousands mark. Set dataset.decimal=point or dataset.decimal=comma."
    )


def _as_days(text: pd.Series, order: DateOrder | None) -> pd.Series | None:
    present = text.dropna()
    if not present.str.fullmatch(_DATE).all():
        return None
    # strptime ignores the case of month names, but not that of ISO 8601's T and Z.
    spelt = text.str.upper().astype(object).where(text.notna(), None)
    readings = {}
    for name in ("month_first", "day_first"):
        for layout in _date_layouts(present.iloc[0], name == "day_first"):
            parsed = pd.to_datetime(spelt, format=layout, errors="coerce", utc=True)
            if parsed.count() == len(present):
                readings[name] = _days(parsed)
                break
    if not readings:
        return None
    first, *others = readings.values()
    if not others or first.equals(others[0]):
        return first
    if order is None:
        raise InputError(
            f"{first_of(text, (first - others[0]).abs() > 0)}, which is two different dates. "
            "Set dataset.dates=day_first or dataset.dates=month_first."
        )
    return readings[order]


def _date_layouts(example: str, day_first: bool) -> list[str]:
    if re.match(r"\d{4}-\d\d-\d\d", example):
        return ["ISO8601"]
    if short := re.fullmatch(r"\d\d?([./-])\d\d?\1\d\d", example):
        return [short[1].join(("%d", "%m", "%y") if day_first else ("%m", "%d", "%y"))]
    with warnings.catch_warnings(action="ignore"):
        year_first = re.match(r"\d{4}", example) is not None
        layout = guess_datetime_format(example.title(), dayfirst=day_first and not year_first)
    # "May" is both the short and the long name of its month.
    return [layout, layout.replace("%B", "%b")] if layout else []


def _days(moments: pd.Series) -> pd.Series:
    return (moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
