"""A user's features as their own code would pass them to their model."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from leaklab.data.column_names import find_name, no_such_column
from leaklab.data.spellings import PANDAS_MISSING, Spellings, tidy
from leaklab.data.user.cells import TypedTable
from leaklab.errors import data_error


def unchanged(values: Any) -> Any:
    """The form of values that the user has as pandas or NumPy objects."""
    return values


@dataclass(frozen=True, eq=False)
class RawFeatures:
    """
    The features before any encoding.

    Attributes:
        cells: The feature columns, one dense or sparse array, or a Dataset's `LazyRows`.
        typed: For a text file, the columns with their types worked out. Other sources have types
            and an index of their own, which are kept.
        on_request: Columns that are no features, but which a model gets if it asks for them by
            name: a text file's unnamed index, and the person.
        is_free_text: Whether the columns are `dataset.text`, or a prompt and its completion.
        form: Turns some of the rows back into the user's own type, such as a polars frame.
    """

    cells: Any
    typed: TypedTable | None = None
    on_request: tuple[pd.Series, ...] = ()
    is_free_text: bool = False
    form: Callable[[Any], Any] = unchanged

    @property
    def is_table(self) -> bool:
        """Whether they are named columns, and not an array."""
        return isinstance(self.cells, pd.DataFrame)

    def natural(self) -> Any:
        """The table if there are columns, and otherwise the array."""
        return self.table() if self.is_table else self.cells

    def table(
        self, names: Sequence[str] | None = None, categories: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """
        The named columns. A text file's are typed as `pandas.read_csv` would type a clean copy.

        Cells take the spelling of the model's known `categories`. A name like `sex_Male` is the
        indicator that `pandas.get_dummies` makes.
        """
        if not self.is_table:
            return pd.DataFrame(self.cells.reshape(len(self.cells), -1), columns=names)
        index = pd.RangeIndex(len(self.cells)) if self.typed else self.cells.index
        wanted = self.cells.columns if names is None else names
        columns = {name: self._column(name, (categories or {}).get(name, ())) for name in wanted}
        table = pd.DataFrame(
            {name: column.reset_index(drop=True) for name, column in columns.items()}, copy=False
        )
        return table.set_axis(index)

    def source(self, name: str) -> str | None:
        """The column that the model's feature comes from, if there is one."""
        return self._locate(name)[0] if self.is_table else name

    def matrix(self) -> Any:
        """The features as one array, for a model that knows no column names."""
        if not self.is_table:
            return self.cells
        table = self.table()
        if text := list(table.select_dtypes(exclude=["number", "bool"])):
            raise data_error(
                f"Column '{text[0]}' holds text.",
                "The model takes numbers without column names. Give the table as the model saw "
                "it, or list the columns of text in dataset.drop.",
            )
        if all(isinstance(kind, np.dtype) for kind in table.dtypes):
            return table.to_numpy(np.result_type(*set(table.dtypes)))
        return table.to_numpy(np.float64, na_value=np.nan)

    def _locate(self, name: str) -> tuple[Any, str | None]:
        """The column, and for an indicator its value."""
        if name in self.cells.columns:
            return name, None
        if (found := find_name(name, self.cells.columns)) is not None:
            return found, None
        if any(name == column.name for column in self.on_request):
            return name, None
        for source in sorted(self.cells.columns, key=lambda source: -len(str(source))):
            prefix = f"{source}_".lower()
            if name.lower().startswith(prefix):
                value = name[len(prefix) :].strip()
                if _is_value(Spellings.of(self.cells[source]), value).any():
                    return source, value
        return None, None

    def _column(self, name: str, categories: Collection[Any]) -> pd.Series:
        source, value = self._locate(name)
        if source is None:
            complaint = f"The model needs the column '{name}', which is not among the features."
            raise no_such_column(complaint, name, self.cells.columns)
        spare = {column.name: column for column in self.on_request}
        cells = self.cells[source] if source in self.cells.columns else spare[source]
        if value is not None:
            spellings = Spellings.of(cells)
            return pd.Series(spellings.by_row(_is_value(spellings, value)))
        if self.typed is None or pd.api.types.is_datetime64_any_dtype(cells):
            return cells
        if model_values := [category for category in categories if isinstance(category, str)]:
            return _as_text(Spellings.of(cells), model_values)
        if source in self.typed.numbers:
            return _as_numbers(cells, self.typed.values[source].to_numpy())
        return as_pandas_reads(Spellings.of(cells), keep_zeros=len(categories) == 0)


def _is_value(spellings: Spellings, value: str) -> np.ndarray:
    """Marks the spellings of a value: the exact one or, if it never occurs, any letter case."""
    exact = (spellings.tidy == value).to_numpy(bool)
    return exact if exact.any() else (spellings.tidy.str.lower() == value.lower()).to_numpy(bool)


def _as_numbers(cells: pd.Series, values: np.ndarray) -> pd.Series:
    """Whole numbers are integers, unless they are written as `3.0`."""
    if not (values == np.round(values)).all():
        return pd.Series(values)
    if (spellings := Spellings.of(cells)).tidy.str.contains(r"[.,]0{1,2}$").any():
        return pd.Series(values)
    if np.abs(values).max() < 2**53:
        return pd.Series(values.astype(np.int64))
    return as_pandas_reads(spellings, keep_zeros=False)


def as_pandas_reads(spellings: Spellings, keep_zeros: bool) -> pd.Series:
    """Cells that the audit takes as categories or dates, typed as `pandas.read_csv` would."""
    text = spellings.written.astype(object).mask(spellings.tidy.isin(PANDAS_MISSING))
    truth = text.str.lower().map({"true": True, "false": False})
    if truth.count() == text.count():
        return pd.Series(spellings.by_row(truth)).infer_objects()
    numbers = pd.to_numeric(text, errors="coerce")
    is_code = keep_zeros and spellings.written.str.match(r"0\d").any()
    if numbers.count() == text.count() and not is_code:
        return pd.Series(spellings.by_row(numbers))
    return _as_text(spellings, [])


def _as_text(spellings: Spellings, model_values: list[str]) -> pd.Series:
    """A cell that is no known category, but is spelt like exactly one, becomes that one."""
    exact = {category.strip(): category for category in model_values}
    plain = tidy(model_values).str.lower().drop_duplicates(keep=False)
    similar = {text: model_values[place] for place, text in plain.items()}
    values = [
        exact.get(cell, np.nan if text in PANDAS_MISSING else similar.get(text.lower(), cell))
        for cell, text in zip(spellings.written.tolist(), spellings.tidy.tolist(), strict=True)
    ]
    return pd.Series(values).take(spellings.codes)
