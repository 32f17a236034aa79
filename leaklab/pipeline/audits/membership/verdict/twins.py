"""
Near-twins: rows that are far more alike than the rest of the table explains, as one person's are.

Among independent rows, the number that are at least so similar to a given row falls about
exponentially with the similarity. That rate is measured between the row's 40th and 200th nearest.
The row has near-twins if its very nearest are many more than the rate predicts.
"""

import numpy as np
import pandas as pd
from scipy import sparse, special, stats

from leaklab.data.embedding import embed
from leaklab.data.records import Records

_MOST_ROWS, _TRIED, _LEAST_ROWS = 100_000, 160, 100
_FAR = 40
"""The rank from which rows count as other people's."""
_FARTHER = 5
_RANKS = np.array([1, 2, 4, 8, 16])[:, None]
_CHANCE, _EXCESS = 0.003, 3
_MANY_VALUES = 20


def share_with_near_twins(records: Records) -> float:
    """Estimated on the first of the records, which are in a random order."""
    if len(records) < _LEAST_ROWS:
        return 0.0
    table = embed(records[:_MOST_ROWS])[:, :-1]
    codes = [pd.factorize(column, use_na_sentinel=False)[0] for column in table.T]
    counts = [np.bincount(column) for column in codes]
    has_twins = _share_cells(codes, counts)
    is_continuous = [len(own) >= _MANY_VALUES and own.max() < len(table) / 4 for own in counts]
    if any(is_continuous):
        has_twins |= _lie_close(table[:, is_continuous])
    return float(has_twins.mean())


def _share_cells(codes: list[np.ndarray], counts: list[np.ndarray]) -> np.ndarray:
    """
    Twins by the cells that a person's rows have in common, such as a birth date and a postcode.

    The similarity is Σ −ln(share of rows with that value), over the equal cells. It must also be
    enough to single out a row, which one equal cell never is.
    """
    rows = len(codes[0])
    blocks = []
    for column, own in zip(codes, counts, strict=True):
        is_telling = (own[column] > 1) & (own[column] < 0.9 * rows)
        places = np.flatnonzero(is_telling), column[is_telling]
        weights = np.sqrt(np.log(rows / own[places[1]])).astype(np.float32)
        blocks.append(sparse.csr_array((weights, places), (rows, len(own))))
    cells = sparse.hstack(blocks, "csr")
    similarity = (cells[:_TRIED] @ cells.T).toarray()
    return _stand_out(similarity, least_scale=1.0, least_similarity=np.log(rows) + 1)


def _lie_close(table: np.ndarray) -> np.ndarray:
    """Twins by distance in the columns of measurements. The similarity is −ln(distance)."""
    ranks = stats.rankdata(np.nan_to_num(table), axis=0)
    points = special.ndtri(ranks / (len(table) + 1)).astype(np.float32)
    # Rounded measurements are spread over their step, or equal ones would look infinitely close.
    steps = np.array([1 / len(np.unique(column)) for column in points.T], np.float32)
    points += 4 * steps * np.random.default_rng(0).random(points.shape, np.float32)
    lengths = (points**2).sum(axis=1)
    squares = lengths[:_TRIED, None] - 2 * points[:_TRIED] @ points.T + lengths
    return _stand_out(-np.log(np.maximum(squares, 1e-4)) / 2, least_scale=1 / table.shape[1])


def _stand_out(
    similarity: np.ndarray, least_scale: float, least_similarity: float = -np.inf
) -> np.ndarray:
    """Marks the tried rows with too many near ones. `similarity` is shaped (tried, all rows)."""
    far = min(_FAR, similarity.shape[1] // (2 * _FARTHER))
    np.fill_diagonal(similarity, -np.inf)
    nearest = -np.sort(np.partition(-similarity, _FARTHER * far)[:, : _FARTHER * far + 1]).T
    scale = np.maximum((nearest[far] - nearest[-1]) / np.log(_FARTHER), least_scale)
    near = nearest[_RANKS[:, 0] - 1]
    expected = far * np.exp((nearest[far] - near) / scale)
    is_unlikely = (special.gammainc(_RANKS, expected) < _CHANCE) & (expected < _RANKS / _EXCESS)
    return (is_unlikely & (near >= least_similarity)).any(axis=0)
