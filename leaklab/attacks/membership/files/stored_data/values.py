"""Finding the candidates' rare cells and words in a model."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from leaklab.attacks.membership.files.stored_data.finding import RARE, Finding
from leaklab.data.people import People
from leaklab.data.records import LazyRows
from leaklab.models.external.boosters.kinds import booster_of
from leaklab.models.inspection.contents import StoredArray
from leaklab.models.inspection.opened import OpenedModel

_LEAST_MATCHES = 3
_LEAST_SHARE_OF_CELLS = 0.1
"""A few of a million weights equal some cell by chance. An array of cells has many that do."""
_SAMPLE = 2000
_LEAST_COLUMNS, _MOST_COLUMNS, _MOST_CELLS = 8, 256, 5_000_000
_WORD = re.compile(r"\w+")
_AFTER_A_PREFIX = re.compile(r"_(?=(.{1,100}$))")
"""`get_dummies` and encoders name their columns like `city_Oslo`."""
_LONGEST_NAME = 200


@dataclass(frozen=True, eq=False)
class _Vocabulary:
    """Rare values. `rows` is shaped (candidates, values), and `counts` are of people."""

    values: pd.Index
    rows: sparse.csc_array
    counts: np.ndarray

    @classmethod
    def of(cls, values: Any, rows: Any, people: People) -> "_Vocabulary":
        counts = np.diff(sparse.csc_array(people.matrix @ rows).indptr)
        rare = np.flatnonzero(counts <= RARE)
        return cls(pd.Index(values[rare]), sparse.csc_array(rows)[:, rare], counts[rare])

    def matches(self, stored: Iterable[Any]) -> np.ndarray | None:
        """
        Marks the candidates that have one of the rarest stored values, if there are several.

        A vocabulary that keeps the words of at least k training rows shows, for a word that only
        k candidates have, that all of them are members. Commoner words show less.
        """
        is_stored = self.values.isin(stored)
        tally = np.bincount(self.counts[is_stored], minlength=1)
        for count in np.flatnonzero(tally >= _LEAST_MATCHES)[:1]:
            return self.rows @ (is_stored & (self.counts == count)).astype(float) > 0
        return None


class RareValues:
    """The cells, and the words within them, that few of the candidates have."""

    def __init__(self, model: OpenedModel) -> None:
        self.model, self.people = model, People.of(model.records)
        self.columns = list(_columns_of(model))

    def find(self) -> Iterator[Finding]:
        """The attributes of the model that hold some of them."""
        texts, numbers = defaultdict(list), defaultdict(list)
        for stored in [*self.model.contents.arrays, *_categories_in_boosters(self.model)]:
            for vector in _vectors_in(stored.values):
                if not pd.api.types.is_numeric_dtype(vector):
                    texts[stored.attribute].append(vector)
                elif self._are_cells(vector):
                    numbers[stored.attribute].append(vector.astype(np.float32))
        for attribute, vectors in texts.items() if self._text_columns else ():
            different = {str(text) for vector in vectors for text in vector}
            words = {word for text in different for word in _stored_words(text)}
            if (matched := self._words.matches(words)) is not None:
                yield Finding(attribute, "values", matched)
        for attribute, vectors in numbers.items():
            if (matched := self._numbers.matches(np.concatenate(vectors))) is not None:
                yield Finding(attribute, "values", matched)

    def share_with_a_rare_text(self, columns: Iterable[pd.Series]) -> float:
        """The share of the candidates whose cell in one of these columns is theirs alone."""
        owners = pd.Series(self.people.of_row)
        is_rare = np.zeros(len(owners), bool)
        for column in columns:
            is_rare |= (
                owners.groupby(pd.factorize(column)[0]).transform("nunique") == 1
            ).to_numpy()
        return float(is_rare.mean())

    @cached_property
    def _text_columns(self) -> list[pd.Series]:
        return [column for column in self.columns if not pd.api.types.is_numeric_dtype(column)]

    @cached_property
    def _words(self) -> _Vocabulary:
        cells = pd.concat([one.astype(str).fillna("") for one in self._text_columns])
        codes, different = pd.factorize(cells)
        counter = CountVectorizer(analyzer=_words_of, binary=True)
        words_of_cells = sparse.csr_array(counter.fit_transform(different))
        rows = self._rows_by_code(codes, len(different)) @ words_of_cells
        return _Vocabulary.of(counter.get_feature_names_out(), rows, self.people)

    @cached_property
    def _numbers(self) -> _Vocabulary:
        """In float32, in which a model may keep them."""
        columns = [one for one in self.columns if pd.api.types.is_numeric_dtype(one)]
        # In a huge table, the columns with the most different values stand for the rest.
        columns.sort(key=lambda column: -column.iloc[:_SAMPLE].nunique())
        del columns[max(_LEAST_COLUMNS, _MOST_CELLS // len(self.people.of_row)) :]
        cells = [column.to_numpy(np.float32, na_value=np.nan) for column in columns]
        everything = np.concatenate([np.empty(0, np.float32), *cells])
        codes, different = pd.factorize(everything, use_na_sentinel=False)
        return _Vocabulary.of(different, self._rows_by_code(codes, len(different)), self.people)

    def _rows_by_code(self, codes: np.ndarray, different: int) -> sparse.csr_array:
        """From the codes of several whole columns, one after the other."""
        count = len(self.people.of_row)
        places = np.arange(len(codes)) % count, codes
        return sparse.csr_array((np.ones(len(codes), np.float32), places), (count, different))

    def _are_cells(self, vector: np.ndarray) -> bool:
        sample = np.unique(vector[:: max(1, len(vector) // _SAMPLE)]).astype(np.float32)
        if len(sample) < _LEAST_MATCHES:
            return False
        return (self._numbers.values.get_indexer(sample) >= 0).mean() >= _LEAST_SHARE_OF_CELLS


def _columns_of(model: OpenedModel) -> Iterator[pd.Series]:
    """The features, a regressor's label, and the names of the rows and of their people."""
    table, records = model.table, model.records
    if not (isinstance(table, LazyRows) or sparse.issparse(table)):
        if not isinstance(table, pd.DataFrame):
            table = pd.DataFrame(table.reshape(len(table), -1)[:, :_MOST_COLUMNS])
        for _, column in table.items():
            yield column.astype(object).infer_objects() if column.dtype.kind == "O" else column
    if model.numbers is not None:
        yield pd.Series(model.numbers)
    for names in (records.ids, records.people):
        # Positions, and ids that count from 1, are in any array of indexes.
        if names is not None and not str(names[0]).isdigit():
            yield pd.Series(names)


def _categories_in_boosters(model: OpenedModel) -> Iterator[StoredArray]:
    """XGBoost keeps them within its own bytes."""
    for part in model.contents.parts:
        if booster := booster_of(part.value):
            columns = list(getattr(model.input_of(part), "columns", ()))
            for values in booster.categories(columns).values() if columns else ():
                if values is not None:
                    yield StoredArray(f"{part.name}.categories", np.asarray(values), part)


def _vectors_in(stored: Any) -> Iterator[np.ndarray]:
    if sparse.issparse(stored):
        return
    if isinstance(stored, pd.DataFrame):
        if len(kinds := set(stored.dtypes)) > 1 or np.dtype(object) in kinds:
            for _, column in stored.items():
                yield from _vectors_in(column.to_numpy())
            return
        stored = stored.to_numpy()
    vector = stored.reshape(-1)
    if vector.dtype.kind in "buif":
        yield vector
    elif vector.dtype.kind in "OUM":
        cells = pd.Series(vector).dropna()
        is_number = np.array([isinstance(cell, Real) for cell in cells], bool)
        yield cells[is_number].to_numpy(np.float64) if is_number.any() else np.empty(0)
        yield cells[~is_number].astype(str).to_numpy(object)


def _words_of(cell: str) -> list[str]:
    """The whole cell, and each word in it."""
    text = cell.strip().lower()
    return [text, *_WORD.findall(text)]


def _stored_words(text: str) -> list[str]:
    if len(text) > _LONGEST_NAME:
        return [word for word in _words_of(text) if not word.isdigit()]
    return [*_words_of(text), *_AFTER_A_PREFIX.findall(text.strip().lower())]
