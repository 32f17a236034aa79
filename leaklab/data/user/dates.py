"""Reading dates as people write them, and choosing between day first and month first."""

import re
import warnings
from typing import Literal

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from leaklab.data.spellings import Spellings
from leaklab.data.user.numbers import missing_numbers
from leaklab.errors import data_error

DateOrder = Literal["day_first", "month_first"]

_DATE = r"\d{1,4}[./-]\d{1,2}[./-]\d{1,4}.*|.*[a-z]{3}.*\d\d.*\d.*|\d+[ -][a-z]{3,9}\.?[ -]\d+.*"


def as_days(moments: pd.Series) -> np.ndarray:
    """Days since 1970."""
    elapsed = pd.to_datetime(moments, utc=True) - pd.Timestamp(0, tz="UTC")
    return (elapsed / pd.Timedelta(days=1)).to_numpy(np.float64, na_value=np.nan)


def read_dates(spellings: Spellings, order: DateOrder | None) -> np.ndarray | None:
    """Each spelling as days since 1970, or None if the column holds something else."""
    text = spellings.tidy.mask(missing_numbers(spellings))
    present = text.dropna()
    parts = present.iloc[:50], present
    if present.empty or not all(part.str.fullmatch(f"(?:{_DATE})", False).all() for part in parts):
        return None
    # strptime ignores the case of month names, but not that of ISO 8601's T and Z.
    spelt = text.str.upper().astype(object).where(text.notna(), None)
    parsed: dict[str, pd.Series] = {}
    readings = {}
    for name in ("month_first", "day_first"):
        for layout in _layouts(present.iloc[0].lower(), day_first=name == "day_first"):
            if layout not in parsed:
                parsed[layout] = pd.to_datetime(spelt, format=layout, errors="coerce", utc=True)
            if parsed[layout].count() == len(present):
                readings[name] = as_days(parsed[layout])
                break
    if not readings:
        return None
    first, *others = readings.values()
    if not others or np.array_equal(first, others[0], equal_nan=True):
        return first
    if order is None:
        raise data_error(
            f"{spellings.first(np.abs(first - others[0]) > 0)}.",
            "That is two different dates. Set dataset.dates=day_first or "
            "dataset.dates=month_first.",
        )
    return readings[order]


def _layouts(example: str, day_first: bool) -> list[str]:
    if re.match(r"\d{4}-\d\d-\d\d", example):
        return ["ISO8601"]
    if short := re.fullmatch(r"\d\d?([./-])\d\d?\1\d\d", example):
        return [short[1].join(("%d", "%m", "%y") if day_first else ("%m", "%d", "%y"))]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        year_first = re.match(r"\d{4}", example) is not None
        layout = guess_datetime_format(example.title(), dayfirst=day_first and not year_first)
    # "May" is both the short and the long name of its month.
    return [layout, layout.replace("%B", "%b")] if layout else []
