"""A column of text as its different spellings, so that each is examined once."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from leaklab.errors import data_error

TEXT = "string[pyarrow]"
PANDAS_MISSING = (
    *("", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
)
"""The cells that `pandas.read_csv` reads as missing."""


@dataclass(frozen=True, eq=False)
class Spellings:
    """
    The different cells of a column, in the order of their first rows.

    Attributes:
        codes: For each row, its position in `written`.
        written: The cells as text, without spaces at the ends. A missing cell is empty.
    """

    column: pd.Series
    codes: np.ndarray
    written: pd.Series

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        """The spellings of this column."""
        try:
            codes, values = pd.factorize(column, use_na_sentinel=False)
        except (TypeError, NotImplementedError):
            raise data_error(
                f"Column '{column.name}' holds lists or other nested values.",
                "Give each value a column of its own, or list the column in dataset.drop.",
            ) from None
        if isinstance(values, pd.CategoricalIndex) and not values.hasnans:
            values = values.categories.take(values.codes)
        texts = pd.Series(values)
        if not isinstance(texts.dtype, pd.StringDtype):
            texts = texts.astype(object).map(_readable)
        small_codes = codes.astype(np.min_scalar_type(len(values)))
        return cls(column, small_codes, texts.astype(TEXT).fillna("").str.strip())

    @cached_property
    def tidy(self) -> pd.Series:
        """The spellings in Unicode's compatible form, with single spaces."""
        is_odd = self.written.str.contains(r"[^ -~]|  ")
        if not is_odd.any():
            return self.written
        text = self.written.copy()
        text[is_odd] = [
            " ".join(unicodedata.normalize("NFKC", cell).replace("\0", " ").split())
            for cell in text[is_odd]
        ]
        return text

    @cached_property
    def counts(self) -> np.ndarray:
        """How many rows have each spelling."""
        return np.bincount(self.codes, minlength=len(self.written))

    def by_row(self, values: Any) -> Any:
        """One value per row, from one per spelling."""
        return np.asarray(values)[self.codes]

    def first(self, marked: Any) -> str:
        """Names the first cell with a marked spelling, for a message."""
        row = int(self.by_row(np.asarray(marked, bool)).argmax())
        cell = self.written.iloc[self.codes[row]]
        return f"Column '{self.column.name}' has '{cell}' in row {self.column.index[row]}"


def tidy(texts: Any) -> pd.Series:
    """Each text with single spaces and none at the ends. A missing one becomes empty."""
    spellings = Spellings.of(pd.Series(list(texts), dtype=object))
    return spellings.tidy.take(spellings.codes).reset_index(drop=True)


def fold_case(texts: pd.Series) -> pd.Series:
    """
    Words in lower case, and codes as they are.

    `Male` and `MALE` are one word. But `AA`, `Aa` and `aa` are three genotypes, and `BAA` is not
    the rating `Baa`: a text with under three different letters counts as a code.
    """
    lower = texts.str.lower()
    is_plain_word = lower.isin(["no", "ok"]) | (lower == texts)
    others = texts[~is_plain_word]
    is_word = [len({letter for letter in text.lower() if letter.isalpha()}) >= 3 for text in others]
    is_plain_word[others.index[np.array(is_word, bool)]] = True
    return lower.where(is_plain_word, texts)


def _readable(value: Any) -> Any:
    """Parquet stores ids such as UUIDs as bytes."""
    if not isinstance(value, bytes):
        return value
    return value.decode() if value.isascii() and value.decode().isprintable() else value.hex()
