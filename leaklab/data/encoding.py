"""Turning typed columns into a matrix. Nothing here depends on who is a member."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leaklab.data.records import Records
from leaklab.errors import SettingError
from leaklab.memory import require_memory

MAX_CATEGORIES = 256
MAX_VALUES = 2**31
LARGEST = float(np.finfo(np.float32).max)
BYTES_PER_FEATURE = 3 * 4
"""In float32: as read, shuffled for the audit, and as one model's training rows."""


@dataclass(frozen=True, eq=False)
class Encoded:
    """A table as a matrix. `continuous` and `blocks` are as in `Records`."""

    inputs: np.ndarray
    continuous: np.ndarray
    blocks: np.ndarray
    notes: tuple[str, ...]


def encode(table: pd.DataFrame) -> Encoded:
    """Keep numbers, with an indicator where some are missing, and one-hot everything else."""
    blocks = [_block(table[name]) for name in table]
    width = sum(size for _, size in blocks)
    if len(table) * width > MAX_VALUES:
        raise SettingError(
            f"The table encodes to {len(table):,} rows of {width:,} features, over the limit of "
            f"{MAX_VALUES:,} values. Use fewer rows, or leave columns out with dataset.drop."
        )
    cure = "Use fewer rows, or leave columns out with dataset.drop."
    require_memory(BYTES_PER_FEATURE * len(table) * width, "The encoded table", cure)
    inputs = np.zeros((len(table), width), np.float32)
    continuous = np.zeros(width, bool)
    notes = []
    start = 0
    for name, (values, size) in zip(table, blocks, strict=True):
        if values.dtype.kind == "f":
            inputs[:, start] = values
            inputs[:, start + 1 : start + size] = np.isnan(values)[:, None]
            continuous[start] = True
        else:
            inputs[:, start : start + size][np.arange(len(table)), values] = 1
            if size > MAX_CATEGORIES:
                notes.append(
                    f"Column '{name}' keeps its {MAX_CATEGORIES} commonest values; "
                    "the others share one category."
                )
        start += size
    owners = np.repeat(np.arange(len(blocks)), [size for _, size in blocks])
    return Encoded(inputs, continuous, owners, tuple(notes))


def census_records(
    files: Sequence[pd.DataFrame], label: str, classes: tuple[str, str], unused: Sequence[str] = ()
) -> Records:
    """
    The encoding of the SNAP paper: one-hot categories, and numbers over their maximum.

    A second table is the publisher's test file.
    """
    table = pd.concat(files, ignore_index=True)
    codes, spellings = pd.factorize(table[label])
    labels = pd.Index(classes).get_indexer(spellings.astype(str).str.rstrip("."))[codes]
    if (labels < 0).any():
        raise ValueError(f"{label} is not always {classes[0]} or {classes[1]}")
    columns, rows = table.drop(columns=label), np.arange(len(table))
    features = columns.drop(columns=list(unused))
    numbers = features.select_dtypes("number")
    encoded = encode(features.assign(**numbers / numbers.abs().max().replace(0, 1)))
    test = rows >= len(files[0]) if files[1:] else None
    return Records(
        rows, encoded.inputs, labels, classes, columns, blocks=encoded.blocks, from_test_file=test
    )


def _block(column: pd.Series) -> tuple[np.ndarray, int]:
    """A column as floats or as category codes, and the number of features it takes."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
        return values, 1 + int(np.isnan(values).any())
    # Codes follow first appearance, so the spelling of a category cannot change them.
    codes, categories = pd.factorize(column, use_na_sentinel=False)
    if len(categories) <= MAX_CATEGORIES:
        return codes.astype(np.int16), len(categories)
    rank = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.minimum(rank[codes], MAX_CATEGORIES), MAX_CATEGORIES + 1
