"""A file of a model's probabilities, joined to the table by id."""

from pathlib import Path

import numpy as np
import pandas as pd

from leaklab.data.cells import type_columns
from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.data.roles import read_ids
from leaklab.data.sheets import read_sheet
from leaklab.errors import InputError
from leaklab.hashing import digest
from leaklab.models.supplied.base import Adapter, Answer, Services, Supplied
from leaklab.models.supplied.reading import positions


class Predictions(Supplied):
    """The id column, then one column per class, headed by its name. Two classes need only one."""

    path: Path

    def connect(self, data: Data, services: Services) -> Adapter:
        assert data.is_member is not None
        if data.id_column is None:
            raise InputError("target=predictions joins its rows by id. Set dataset.id.")
        sheet = read_sheet(self.path.expanduser(), data.id_column)
        ids = sheet.table[sheet.find(data.id_column) or sheet.table.columns[0]]
        numbers = type_columns(sheet.table.drop(columns=ids.name))
        values, names = self._columns(numbers, data.records.classes)
        wanted = pd.Index(data.records.ids[: len(data.is_member)]).astype(str)
        values = values[self._rows(pd.Index(read_ids(ids)), wanted)]

        def ask(records: Records) -> Answer:
            return Answer(values[wanted.get_indexer(records.ids.astype(str))], names)

        return Adapter(data.records, ask, digest(values, names), reach="candidates")

    def _columns(
        self, table: pd.DataFrame, classes: tuple[str, ...]
    ) -> tuple[np.ndarray, list[str]]:
        places = positions(table.columns, classes)
        names = list(table.columns if self.classes else table.columns[places >= 0])
        if not names or (len(names) == 1 and len(classes) > 2):
            raise InputError(
                f"{self.path} needs a column per class, headed {', '.join(classes[:10])}. It has "
                f"{', '.join(table.columns[:10])}. Rename them, or set target.classes."
            )
        for name in names:
            if (bad := pd.to_numeric(table[name], errors="coerce").isna()).any():
                raise InputError(
                    f"{self.path} has no number in column '{name}', row {bad.idxmax()}. Fill it in."
                )
        numeric = table.select_dtypes("number")
        whole = [np.allclose(part.sum(axis=1), 1, atol=0.05) for part in (table[names], numeric)]
        if whole == [False, True]:
            names = list(numeric)  # The model has a class that the table lacks.
        if len(names) == 1 and not self.classes:
            other = classes[1 - positions(names, classes)[0]]
            return table[names].to_numpy(np.float64), [other, *names]
        return table[names].to_numpy(np.float64), names

    def _rows(self, known: pd.Index, wanted: pd.Index) -> np.ndarray:
        rows = known.get_indexer(wanted)
        if (rows < 0).any():
            # Spreadsheets and pandas drop leading zeros, and may add a decimal.
            bare = [
                ids.str.replace(r"^0*(\d+)(\.0)?$", r"\1", regex=True) for ids in (known, wanted)
            ]
            if bare[0].is_unique and bare[1].is_unique:
                rows = bare[0].get_indexer(bare[1])
        if (rows < 0).any():
            raise InputError(
                f"{self.path} lacks {(rows < 0).sum():,} of the table's ids, such as "
                f"'{wanted[rows < 0][0]}'.\nPredict every row, members and non-members alike."
            )
        return rows
