"""A column of free text as records."""

import json
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from leaklab.data.records import Records
from leaklab.data.tasks import LanguageModelling
from leaklab.data.tasks.language import PADDING
from leaklab.errors import SettingError

_WORD = r"\w+|[^\w\s]"
_LENGTH, _VOCABULARY = 128, 8000


def numbered_words(words: pd.Series, size: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each word's rank by frequency, and the vocabulary. The rarest share the last number."""
    counts = words.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    common = counts.index[: size - 1]
    return common.get_indexer(words) % (len(common) + 1), (*common, "<rare>")


def as_text(column: pd.Series) -> pd.Series:
    """The cells as strings. A list of chat messages becomes JSON, as a CSV file would hold it."""
    if column.dtype == object:
        column = column.map(_as_json)
    return column.astype("string").fillna("")


def _as_json(cell: Any) -> Any:
    if not isinstance(cell, list | np.ndarray):
        return cell
    return json.dumps(cell, ensure_ascii=False, default=np.ndarray.tolist)


def text_records(ids: np.ndarray, texts: pd.Series, is_labelled: bool) -> Records:
    """Texts as records: TF-IDF if labels are to follow, and else each text's first 128 words."""
    no_labels = np.zeros(len(texts), int)
    if not texts.str.contains(r"\S").any():
        raise SettingError(f"Column '{texts.name}' is empty. Set dataset.text to the text column.")
    if is_labelled:
        weights = TfidfVectorizer(token_pattern=_WORD, dtype=np.float32).fit_transform(texts)
        return Records(ids, sparse.csr_array(weights).sorted_indices(), no_labels, ())
    words = texts.reset_index(drop=True).astype(object).str.lower().str.findall(_WORD)
    words = words.str[:_LENGTH].explode().dropna()
    numbers, vocabulary = numbered_words(words, _VOCABULARY)
    places = words.groupby(level=0).cumcount()
    tokens = np.full((len(texts), max(2, places.max() + 1)), PADDING)
    tokens[words.index, places] = numbers
    return Records(ids, tokens, no_labels, vocabulary, task=LanguageModelling())
