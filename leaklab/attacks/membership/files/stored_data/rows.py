"""Finding the candidates' whole rows in a model's arrays."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from leaklab.attacks.membership.files.stored_data.finding import RARE, Finding
from leaklab.data.people import People
from leaklab.data.records import LazyRows
from leaklab.models.inspection.opened import OpenedModel

_DIRECTIONS = 4
_TOLERANCE = 5e-5
"""Of each column's largest value. Fitting and answering may round a row differently."""
_MISSING = 0.7391
"""Stands for an empty cell."""
_SAMPLE, _TRIED = 1000, 5
_LEAST_CHANCE = 1e-3
_LEAST_FLATTENED = 8
_CHUNK_VALUES = 1 << 22


def find_rows(model: OpenedModel) -> Iterator[Finding]:
    """Each stored array against the candidates, in every form that some step receives them in."""
    forms = [model.table, *model.step_inputs.values(), *model.more_inputs()]
    forms = [_Form(form) for form in {id(form): form for form in forms}.values()]
    people = People.of(model.records)
    for stored in model.contents.arrays:
        for form in forms:
            for table in form.tables_in(stored.values):
                if (matched := form.matches(table, people)).any():
                    yield Finding(stored.attribute, "rows", matched, form.is_particular(matched))


class _Form:
    """The candidates as one step receives them."""

    def __init__(self, inputs: Any) -> None:
        self.inputs = inputs
        first = next(iter(inputs[:1].batches())) if isinstance(inputs, LazyRows) else inputs
        self.width = int(np.prod(first.shape[1:]))

    def chunks(self) -> Iterable[Any]:
        """The rows as matrices of numbers. A Dataset's are read batch by batch."""
        if isinstance(self.inputs, LazyRows):
            return (_as_numbers(batch.numpy()) for batch in self.inputs.batches())
        step = max(1, _CHUNK_VALUES * self._numbers.shape[0] // max(1, self._numbers.size))
        return (
            self._numbers[start : start + step] for start in range(0, self._numbers.shape[0], step)
        )

    @cached_property
    def _numbers(self) -> Any:
        return _as_numbers(self.inputs)

    def tables_in(self, stored: Any) -> Iterator[Any]:
        """The ways to read an array as such rows: it may be turned, flat, or hold a label too."""
        width, names = self.width, getattr(self.inputs, "columns", None)
        if width < 2:
            return  # One column is a value, and no row.
        is_frame = isinstance(stored, pd.DataFrame) and stored.columns.is_unique
        if is_frame and isinstance(names, pd.Index) and names.isin(stored.columns).all():
            yield stored[names]
            return
        if stored.ndim == 1:
            if len(stored) % width == 0 and len(stored) >= _LEAST_FLATTENED * width:
                yield stored.reshape(-1, width)
            return
        stored_width = int(np.prod(stored.shape[1:]))
        if stored_width == width and stored.shape[0]:
            yield stored
        elif stored.ndim == 2 and stored_width == width + 1 and stored.shape[0] > 1:
            with_one_more = _as_numbers(stored)
            yield from (with_one_more[:, :-1], with_one_more[:, 1:])
        elif stored.ndim == 2 and stored.shape[0] == width and stored_width > 1:
            yield stored.T

    def matches(self, table: Any, people: People) -> np.ndarray:
        """Marks the rare rows that the table holds. They are compared along random directions."""
        stored = _as_numbers(table)
        largest = abs(stored).max(axis=0)
        largest = largest.toarray().ravel() if sparse.issparse(largest) else largest
        directions = np.random.default_rng(0).normal(size=(self.width, _DIRECTIONS))
        directions /= np.where(largest > 0, largest, 1)[:, None]
        points = np.concatenate([chunk @ directions for chunk in self.chunks()])
        tree = KDTree(np.unique(stored @ directions, axis=0))
        distances, nearest = tree.query(points, distance_upper_bound=_TOLERANCE)
        if not (matched := np.isfinite(distances)).any():
            return matched
        sharing = pd.Series(people.of_row).groupby(nearest).transform("nunique").to_numpy()
        return matched & (sharing <= RARE)

    def is_particular(self, matched: np.ndarray) -> bool:
        """
        Whether a matched row could hardly be equal to a stored one by chance.

        That chance is the product, over its cells that are not zero, of the share of rows that
        have the same value there.
        """
        if isinstance(self.inputs, LazyRows):
            return True
        numbers = self._numbers
        for row in np.flatnonzero(matched)[:_TRIED]:
            cells = _dense(numbers[[row]]).ravel()
            columns = np.flatnonzero(cells)
            sample = _dense(numbers[:_SAMPLE][:, columns])
            shares = ((sample == cells[columns]).sum(axis=0) + 1) / (len(sample) + 1)
            if len(matched) * shares.prod() < _LEAST_CHANCE:
                return True
        return False


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _as_numbers(table: Any) -> Any:
    """A dense or sparse matrix of finite numbers. A cell of text becomes a hash."""
    if sparse.issparse(table):
        matrix = sparse.csr_array(table, dtype=np.float64, copy=True)
        matrix.data = _finite(matrix.data)
        return matrix
    if not isinstance(table, pd.DataFrame):
        table = np.asarray(table).reshape(len(table), -1)
        if table.dtype.kind in "buif":
            return _finite(table if table.dtype.kind == "f" else table.astype(np.float64))
        table = pd.DataFrame(table)
    return _finite(np.column_stack([_column_as_numbers(column) for _, column in table.items()]))


def _column_as_numbers(column: pd.Series) -> np.ndarray:
    column = column.astype(object).infer_objects() if column.dtype.kind == "O" else column
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    hashes = pd.util.hash_array(column.astype(str).fillna("").to_numpy(object))
    return np.where(column.isna(), np.nan, hashes / 2.0**64)


def _finite(values: np.ndarray) -> np.ndarray:
    is_finite = np.isfinite(values)
    return values if is_finite.all() else np.where(is_finite, values, _MISSING)
