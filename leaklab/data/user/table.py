"""One table of a user's, as its file or their program gives it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from leaklab.data.column_names import find_name, no_such_column
from leaklab.errors import SettingError, data_error


@dataclass
class Table:
    """
    One table, as its source gives it.

    Attributes:
        array: The inputs, where they are one dense or sparse array beside the columns.
        separator: Set for a text file. Its cells are all text, and its index numbers its rows.
        row_names: A text file's unnamed first column, if that only names the rows. It is no
            feature, as its order could give membership away.
        label: The label's column, where the source itself says which that is.
        given_labels: The labels, where they came as an array or a frame, such as a one-hot one.
    """

    path: Path
    table: pd.DataFrame
    array: Any = None
    separator: str | None = None
    row_names: str | None = None
    label: str | None = None
    given_labels: Any = None

    def __post_init__(self) -> None:
        if len(self.table) == 0:
            raise no_table(self.path)
        if (repeated := self.table.columns.duplicated()).any():
            raise data_error(
                f"{self.path} has two columns named '{self.table.columns[repeated][0]}'.",
                "Give the table a header, with a name of its own for each column.",
            )

    def find(self, name: str) -> Any:
        """The name of that column, or of that level of the index, or None."""
        return find_name(name, [*self.table.columns, *filter(None, self.table.index.names)])

    def column(self, name: str, wanted_by: str) -> pd.Series:
        """The column of that name. `wanted_by` is the setting that names it, for the message."""
        if (found := self.find(name)) is None:
            complaint = f"{self.path} has no column '{name}' ({wanted_by})."
            raise no_such_column(complaint, name, self.table.columns)
        if found in self.table.columns:
            return self.table[found]
        return self.table.index.get_level_values(found).to_series(self.table.index)


def no_table(path: Path) -> SettingError:
    """The error for a file without a header or without rows."""
    return SettingError(f"{path} holds no table. It needs a header and one row per record.")
