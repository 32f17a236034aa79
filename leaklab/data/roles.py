"""Reading the columns that are not features: label, member and id."""

import numpy as np
import pandas as pd

from leaklab.data.cells import first_of, tidy
from leaklab.errors import InputError

MAX_CLASSES = 1000
_YES = {"1", "true", "yes", "y", "t"}
_NO = {"0", "false", "no", "n", "f"}


def class_keys(names: pd.Series) -> pd.Series:
    """Equal for two spellings of one class. Letter case counts only in names of one letter."""
    text = _class_names(tidy(names))
    return text.where(text.str.len() == 1, text.str.lower())


def _class_names(text: pd.Series) -> pd.Series:
    return _whole_numbers(text).str.replace(r"([^.])\.$", r"\1", regex=True)


def read_labels(column: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    """Class numbers and class names."""
    text = _class_names(_filled(column))
    keys = class_keys(text)
    numbers = pd.to_numeric(keys, errors="coerce")
    order = numbers if numbers.notna().all() else keys
    labels, distinct = pd.factorize(order, sort=True)
    if len(distinct) < 2:
        raise InputError(
            f"Column '{column.name}' holds one class only. Set dataset.label to a column with "
            "at least two."
        )
    if len(distinct) > min(MAX_CLASSES, max(2, len(column) // 2)):
        raise InputError(
            f"Column '{column.name}' has {len(distinct):,} different values in {len(column):,} "
            f"rows, too many to be classes (at most {MAX_CLASSES:,}, and half the rows). Set "
            "dataset.label to a class column, or group the values."
        )
    return labels, tuple(text.iloc[np.unique(labels, return_index=True)[1]])


def read_members(column: pd.Series) -> np.ndarray:
    text = _whole_numbers(_filled(column)).str.lower()
    if (unknown := ~text.isin(_YES | _NO)).any():
        raise InputError(
            f"{first_of(column, unknown)}. A member column holds 1/0, yes/no or true/false."
        )
    is_member = text.isin(_YES).to_numpy(bool)
    if is_member.all() or not is_member.any():
        raise InputError(
            f"Column '{column.name}' has the same value in every row. An audit needs rows that "
            "the model trained on (1) and rows that it did not (0)."
        )
    return is_member


def read_ids(column: pd.Series) -> np.ndarray:
    text = _filled(column)
    if (repeated := text.duplicated()).any():
        raise InputError(
            f"{first_of(text, repeated)}, and earlier too. Give each row its own id, or unset "
            "dataset.id and list the column in dataset.drop."
        )
    return text.to_numpy(object)


def _filled(column: pd.Series) -> pd.Series:
    text = tidy(column)
    if (empty := text == "").any():
        raise InputError(
            f"Column '{column.name}' is empty in row {empty.idxmax()}. "
            "Fill that cell or delete the row."
        )
    return text


def _whole_numbers(text: pd.Series) -> pd.Series:
    """Spreadsheets write 1 as 1.0 or 1,00."""
    return text.str.replace(r"^(-?\d+)[.,]0{1,2}$", r"\1", regex=True)
