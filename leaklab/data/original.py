"""A user's features as their own model expects them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from leaklab.data.cells import looks_like_dates, tidy
from leaklab.data.delimited import plain_name
from leaklab.errors import InputError, suggest

_EMPTY = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None", "<NA>")


@dataclass(frozen=True, eq=False)
class Original:
    """
    Attributes:
        cells: The feature columns, or the one array of an npz file.
        typed: For a text file, those columns as numbers, days or lower-case text. Other
            sources have types of their own, which are kept.
    """

    cells: pd.DataFrame | np.ndarray
    typed: pd.DataFrame | None = None

    def table(
        self, names: Sequence[str] | None = None, categories: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """
        Typed as `pandas.read_csv` would type a clean copy of the file.

        Cells take the spelling of the model's known `categories`. A name like `sex_Male` is the
        indicator that `pandas.get_dummies` makes.
        """
        if isinstance(self.cells, np.ndarray):
            return pd.DataFrame(self.matrix().reshape(len(self.cells), -1), columns=names)
        wanted = self.cells.columns if names is None else names
        return pd.DataFrame({n: self._column(n, (categories or {}).get(n)) for n in wanted})

    def source(self, name: str) -> str | None:
        """The column that the model's feature comes from, if there is one."""
        return name if isinstance(self.cells, np.ndarray) else self._locate(name)[0]

    def matrix(self) -> np.ndarray:
        if isinstance(self.cells, np.ndarray):
            return self.cells
        table = self.table()
        if text := list(table.select_dtypes(exclude=["number", "bool"])):
            raise InputError(
                f"The model takes numbers without column names, but column '{text[0]}' holds "
                "text. Give the table as the model saw it, or list the column in dataset.drop."
            )
        return table.to_numpy(np.float64, na_value=np.nan)

    def _locate(self, name: str) -> tuple[str | None, str | None]:
        """The column, and for an indicator its value."""
        assert isinstance(self.cells, pd.DataFrame)
        columns = sorted(self.cells, key=len, reverse=True)
        for own in (name, *columns):
            if own in self.cells and plain_name(own) == plain_name(name):
                return own, None
        for own in columns:
            value = name[len(own) + 1 :].strip().lower()
            if name.lower().startswith(f"{own.lower()}_") and value in _values(self.cells[own]):
                return own, value
        return None, None

    def _column(self, name: str, categories: Any) -> Any:
        assert isinstance(self.cells, pd.DataFrame)
        own, value = self._locate(name)
        if own is None:
            raise InputError(
                f"The model needs the column '{name}', which is not among the features. "
                + suggest(name, self.cells)
            )
        cells = self.cells[own].reset_index(drop=True)
        if value is not None:
            return (tidy(cells).str.lower() == value).astype(bool)
        if self.typed is None:
            return cells
        known = [c for c in ([] if categories is None else categories) if isinstance(c, str)]
        typed = self.typed[own].reset_index(drop=True)
        if pd.api.types.is_numeric_dtype(typed) and not known and not looks_like_dates(cells):
            whole = typed.notna().all() and (typed % 1 == 0).all() and typed.abs().max() < 2**53
            return typed.astype(np.int64) if whole else typed
        codes, spellings = pd.factorize(cells, use_na_sentinel=False)
        plain, keys = tidy(pd.Series(spellings)), tidy(pd.Series(known, dtype=object)).str.lower()
        if not known and plain.str.lower().isin(["true", "false"]).all():
            return (plain.str.lower() == "true").to_numpy(bool)[codes]
        spelt = dict(zip(keys, known, strict=True)) | {value.strip(): value for value in known}
        values = [
            spelt.get(
                cell.strip(), np.nan if text in _EMPTY else spelt.get(text.lower(), cell.strip())
            )
            for cell, text in zip(spellings.fillna(""), plain, strict=True)
        ]
        return pd.Series(np.array(values, object)[codes].tolist())


def _values(column: pd.Series) -> set[str]:
    return set(tidy(column.drop_duplicates()).str.lower())
