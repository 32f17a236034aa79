"""A file of a model's probabilities, joined to the table by id."""

from pathlib import Path

import numpy as np
import pandas as pd

from leaklab.data.column_names import find_name
from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.data.spellings import Spellings
from leaklab.data.user.cells import Conventions, type_columns
from leaklab.data.user.formats.reading import read_table
from leaklab.data.user.roles import class_positions, read_ids
from leaklab.data.user.table import Table
from leaklab.errors import SettingError, data_error
from leaklab.hashing import digest
from leaklab.models.external.base import ExternalModel, ExternalSource, RawOutput, Services
from leaklab.models.external.provenance import Provenance, sha256_of


class Predictions(ExternalSource):
    """
    A file of predictions: ids, then a column named after each class.

    Two classes need only one such column, and a regressor has one of any name.
    """

    path: Path

    def connect(self, data: Data, services: Services) -> ExternalModel:
        assert data.is_member is not None
        if data.id_column is None:
            raise SettingError("target=predictions joins its rows by id. Set dataset.id.")
        file = read_table(self.path.expanduser(), data.id_column)
        wanted = pd.Index(data.records.ids[: len(data.is_member)]).astype(str)
        ids = self._id_column(file, data.id_column, wanted)
        others = file.table.drop(columns=[ids.name, file.row_names], errors="ignore")
        numbers = _as_numbers(others, file)
        if _holds_predicted_numbers(numbers, data):
            data = data.predicting(numbers=True)
            values, names = self._predicted_numbers(numbers, data.records.classes[0])
        else:
            values, names = self._columns(numbers, data.records.classes)
        values = values[self._rows(pd.Index(read_ids([ids])), wanted)]
        model = PredictionsModel(data.records, pd.DataFrame(values, wanted), names)
        model.provenance = Provenance("predictions", sha256_of(self.path.expanduser()))
        return model

    def _predicted_numbers(self, table: pd.DataFrame, label: str) -> tuple[np.ndarray, list[str]]:
        """The one column of numbers. Beside another, one named like the label is the truth."""
        names = list(table.select_dtypes("number"))
        if len(names) > 1 and (truth := find_name(label, names)):
            names.remove(truth)
        if len(names) != 1:
            raise data_error(
                f"{self.path} has the columns {', '.join(table.columns[:10])}.",
                "A regressor's predictions need the ids and just one column of numbers.",
            )
        return table[names].to_numpy(np.float64), names

    def _id_column(self, file: Table, name: str, wanted: pd.Index) -> pd.Series:
        """The column named like the table's, or else the index or the first column."""
        if file.find(name) is not None:
            return file.column(name, "dataset.id")
        table = file.table
        has_index = not file.separator and not table.index.equals(pd.RangeIndex(len(table)))
        ids = table.index.to_series(name="(index)") if has_index else table.iloc[:, 0]
        row_numbers = pd.RangeIndex(len(ids)).astype(str)
        if row_numbers.equals(pd.Index(ids.astype(str))) and not row_numbers.equals(wanted):
            raise SettingError(
                f"{self.path} has no column '{name}', and its first column only counts the rows. "
                "Save each row's id beside its predictions."
            )
        return ids

    def _columns(
        self, table: pd.DataFrame, classes: tuple[str, ...]
    ) -> tuple[np.ndarray, list[str]]:
        places = class_positions(table.columns, classes)
        names = list(table.columns if self.classes else table.columns[places >= 0])
        if not names or (len(names) == 1 and len(classes) > 2):
            raise data_error(
                f"{self.path} has the columns {', '.join(table.columns[:10])}, and the classes "
                f"are {', '.join(classes[:10])}.",
                "The predictions need a column per class, headed by its name. Rename them, or "
                "set target.classes.",
            )
        for name in names:
            if (bad := pd.to_numeric(table[name].astype(object), errors="coerce").isna()).any():
                raise data_error(
                    f"{self.path} has no number in column '{name}', row {bad.idxmax()}.",
                    "Fill in every prediction.",
                )
        numeric = table.select_dtypes("number")
        whole = [np.allclose(part.sum(axis=1), 1, atol=0.05) for part in (table[names], numeric)]
        if whole == [False, True]:
            names = list(numeric)  # The model has a class that the table lacks.
        if len(names) == 1 and not self.classes:
            other = classes[1 - class_positions(names, classes)[0]]
            return table[names].to_numpy(np.float64), [other, *names]
        return table[names].to_numpy(np.float64), names

    def _rows(self, in_file: pd.Index, wanted: pd.Index) -> np.ndarray:
        rows = in_file.get_indexer(wanted)
        if (rows < 0).any():
            # Spreadsheets and pandas drop leading zeros, and may add a decimal.
            bare = [
                ids.str.replace(r"^0*(\d+)([.,]0+)?$", r"\1", regex=True).str.lower()
                for ids in (in_file, wanted)
            ]
            if bare[0].is_unique and bare[1].is_unique:
                rows = bare[0].get_indexer(bare[1])
        if (rows < 0).any():
            raise data_error(
                f"{self.path} lacks {(rows < 0).sum():,} of the table's ids, such as "
                f"'{wanted[rows < 0][0]}'.",
                "Predict every row, members and non-members alike.",
            )
        return rows


class PredictionsModel(ExternalModel):
    """A model of which only its answers on the candidates are known, by id."""

    query_cost = "candidates only"

    def __init__(self, records: Records, answers: pd.DataFrame, names: list[str]) -> None:
        super().__init__(records)
        self.answers, self.names = answers, names
        self.predicts_a_number = records.task.predicts_a_number

    def predict(self, records: Records) -> RawOutput:
        return RawOutput(self.answers.loc[records.ids.astype(str)].to_numpy(copy=True), self.names)

    def fingerprint(self) -> str:
        return digest(self.answers.to_numpy(), self.names)


def _holds_predicted_numbers(table: pd.DataFrame, data: Data) -> bool:
    """Whether the labels are numbers, and no column is named after one of them."""
    if data.records.task.predicts_a_number:
        return True
    classes = data.records.classes
    is_named = (class_positions(table.columns, classes) >= 0).any()
    is_open = data.labels and data.labels.stated is None and len(classes) > 2
    has_one_column = table.select_dtypes("number").shape[1] == 1
    return bool(
        is_open
        and has_one_column
        and not is_named
        and data.labels
        and data.labels.numbers is not None
    )


def _as_numbers(table: pd.DataFrame, file: Table) -> pd.DataFrame:
    """The typed columns. No prediction has a thousands mark, and a percent sign divides by 100."""
    table = table.rename(columns=str)
    texts = {name: Spellings.of(table[name]).tidy for name in table.select_dtypes(exclude="number")}
    has_commas = any(text.str.fullmatch(r"-?\d*,\d+\D*\d*").any() for text in texts.values())
    typed = type_columns(table, Conventions(decimal="," if has_commas else "."))
    for name in typed.numbers & texts.keys():
        if texts[name].str.endswith("%").any():
            typed.values[name] = typed.values[name] / 100
    return typed.values
