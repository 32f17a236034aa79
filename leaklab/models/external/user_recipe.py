"""What the recipes share that train on a user's rows as the user has them."""

from dataclasses import replace
from typing import Any

import joblib
import numpy as np
from pydantic import Field, field_validator

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.models.external.base import raw_features_of
from leaklab.models.plan import Plan
from leaklab.models.recipe import Recipe
from leaklab.sources import unknown_digest


def content_digest(thing: Any) -> str:
    """A digest of an object. One that cannot be pickled gets a digest that never recurs."""
    try:
        return joblib.hash(thing, "sha1")
    except Exception:
        return unknown_digest()


def training_digest(data: Data, records: Records) -> str:
    """A digest of what a user's code gets beside the records: its own labels, weights and types."""
    assert records.source_rows is not None
    rows, form = records.source_rows, raw_features_of(data).form
    labels = data.training_labels(rows)
    types = type(labels).__name__, getattr(form, "__name__", None), repr(getattr(form, "args", ()))
    return content_digest((np.asarray(labels), types, data.training_weights(rows)))


class UserRecipe(Recipe):
    """
    Trains shadows with a user's own code, on their own labels and weights.

    Attributes:
        data: The user's rows, in their order. The records' `source_rows` point into it.
        mapping: Of the target's outputs, or None if they stand for no classes.
    """

    data: Any = Field(exclude=True)
    mapping: Any = Field(exclude=True)

    @field_validator("data")
    @classmethod
    def _without_encoded_inputs(cls, data: Data) -> Data:
        """Each query and each spawned worker would copy them, and no user's model reads them."""
        inputs = data.records.inputs
        records = replace(data.records, inputs=inputs[:, :0], columns=None, raw=None)
        return replace(data, records=records, raw_features=raw_features_of(data))

    def __hash__(self) -> int:
        return id(self)

    def __eq__(self, other: object) -> bool:
        return self is other

    def check(self, records: Records) -> None:
        """It learns whatever the user's model did."""

    def fingerprint(self, records: Records) -> dict[str, Any]:
        form = self.mapping and (self.mapping.output, self.mapping.columns.tolist())
        given = {"given": training_digest(self.data, records), "outputs": form}
        return super().fingerprint(records) | given

    def rows_of(self, records: Records, plan: Plan) -> np.ndarray:
        """The plan's rows as positions in `data`."""
        assert records.source_rows is not None
        assert plan.labels is None, "only the pipeline's own targets are poisoned"
        return records.source_rows[plan.rows]
