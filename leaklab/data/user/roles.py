"""Reading the columns that are not features: label, member, id, person and weight."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from leaklab.data.spellings import Spellings, fold_case, tidy
from leaklab.errors import SettingError, data_error

MAX_CLASSES = 1000
_YES = ("1", "true", "yes", "y", "t")
_NO = ("0", "false", "no", "n", "f")


def read_labels(column: pd.Series, exact: bool) -> tuple[np.ndarray, tuple[str, ...]]:
    """
    Class numbers and class names. Numbers sort as numbers.

    Unless the labels are `exact`, one class may be spelt `High`, `high` and `high.`, or `1` and
    `1.0`. Codes such as `AA` and `Aa`, or `1.1` and `1.10`, always stay apart.
    """
    spellings = filled(column)
    if exact:
        is_float = pd.api.types.is_float_dtype(column)
        names = keys = _whole_numbers(spellings.written) if is_float else spellings.written
    else:
        names = _class_names(spellings.tidy)
        keys = fold_case(names)
    distinct = pd.DataFrame({"key": keys, "name": names}).drop_duplicates("key")
    if len(distinct) < 2:
        raise SettingError(
            f"Column '{column.name}' holds one class only. Set dataset.label to a column with "
            "at least two."
        )
    if too_many_classes(len(distinct), len(column)):
        raise SettingError(
            f"Column '{column.name}' has {len(distinct):,} different values in {len(column):,} "
            f"rows, too many to be classes (at most {MAX_CLASSES:,}, and half the rows). Set "
            "dataset.label to a class column or group the values. To predict them as numbers, "
            "audit a regressor, such as target=mlp_regressor."
        )
    values = pd.to_numeric(distinct["key"], errors="coerce")
    distinct["order"] = values if values.notna().all() else distinct["key"].str.lower()
    distinct = distinct.sort_values(["order", "key"])
    return spellings.by_row(pd.Index(distinct["key"]).get_indexer(keys)), tuple(distinct["name"])


def too_many_classes(classes: int, rows: int) -> bool:
    """Whether a column with so many different values cannot hold classes."""
    return classes > min(MAX_CLASSES, max(2, rows // 2))


def class_positions(names: Sequence[Any], classes: Sequence[str]) -> np.ndarray:
    """
    The position in `classes` of each of a model's class names, or -1.

    A name that is not there exactly may match in another letter case, or as a number, as pandas
    reads `01` as 1. It matches nothing if that would fit two classes.
    """
    asked, of_data = tidy(map(str, names)), tidy(classes)
    found = np.full(len(asked), -1)
    for key_of in (pd.Series.copy, _class_names, _in_lower_case, _as_number):
        keys = key_of(of_data).dropna().drop_duplicates(keep=False)
        places = key_of(asked).map(dict(zip(keys, keys.index, strict=True)))
        found = np.where(found < 0, places.fillna(-1).to_numpy(int), found)
    return found


def read_members(column: pd.Series) -> np.ndarray:
    """Whether each row is a member, from a column of 1/0, yes/no or true/false."""
    spellings = filled(column)
    text = _whole_numbers(spellings.tidy).str.lower()
    if (unknown := ~text.isin(_YES + _NO)).any():
        raise data_error(
            f"{spellings.first(unknown)}.", "A member column holds 1/0, yes/no or true/false."
        )
    is_member = spellings.by_row(text.isin(_YES).to_numpy(bool))
    if not is_member.any():
        raise SettingError(
            f"Column '{column.name}' has the same value in every row, and marks no member. Put 1 "
            "in the rows that the model trained on, and 0 in any others."
        )
    return is_member


def read_weights(column: pd.Series, numbers: np.ndarray | None) -> np.ndarray:
    """Each row's sample weight, from the column and its reading as numbers."""
    filled(column)
    if numbers is None or not (np.isfinite(numbers) & (numbers >= 0)).all():
        raise SettingError(
            f"Column '{column.name}' must hold a weight of 0 or more in every row, the held-out "
            "rows too, as the shadows train on them. Correct it, or unset dataset.weight."
        )
    return numbers


def read_ids(columns: Sequence[pd.Series]) -> np.ndarray:
    """Each row's id as text, from each table's column. Raises if one is empty or repeats."""
    spellings = filled(_in_one_column(columns))
    repeated = spellings.tidy.duplicated().to_numpy() | (spellings.counts > 1)
    if repeated.any():
        raise data_error(
            f"{spellings.first(repeated)}, and in another row too.",
            "Give each row its own id. If a person has several rows, name this column with "
            "dataset.person in place of dataset.id.",
        )
    return spellings.by_row(spellings.tidy.to_numpy(object))


def read_people(columns: Sequence[pd.Series]) -> np.ndarray:
    """
    Each row's person as text, from each table's column.

    `P7` and `p7` are one person, as are `007`, `7` and `7.0`. To join two people by mistake is
    safe, while to split one would hide a leak.
    """
    spellings = filled(_in_one_column(columns))
    keys = _whole_numbers(spellings.tidy).str.replace(r"^0+(\d+)$", r"\1", regex=True).str.lower()
    names = spellings.tidy.groupby(keys.to_numpy(object)).transform("first")
    return spellings.by_row(names.to_numpy(object))


def _in_one_column(columns: Sequence[pd.Series]) -> pd.Series:
    return pd.concat([one.astype(object) for one in columns]) if columns[1:] else columns[0]


def filled(column: pd.Series) -> Spellings:
    """The column's spellings. Raises if a cell is empty."""
    spellings = Spellings.of(column)
    if (empty := spellings.tidy == "").any():
        row = column.index[spellings.by_row(empty.to_numpy(bool)).argmax()]
        raise data_error(
            f"Column '{column.name}' is empty in row {row}.",
            "A label, a member mark, an id, a person or a weight is missing. Fill that cell or "
            "delete the row.",
        )
    return spellings


def _class_names(text: pd.Series) -> pd.Series:
    return _whole_numbers(text).str.replace(r"([^.])\.$", r"\1", regex=True)


def _in_lower_case(text: pd.Series) -> pd.Series:
    return _class_names(text).str.lower()


def _as_number(text: pd.Series) -> pd.Series:
    return pd.to_numeric(text.astype(object), errors="coerce").astype(float)


def _whole_numbers(text: pd.Series) -> pd.Series:
    """Spreadsheets write 1 as 1.0 or 1,00."""
    return text.str.replace(r"^(-?\d+)[.,]0{1,2}$", r"\1", regex=True)
