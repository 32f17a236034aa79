"""A user's Keras model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.errors import SettingError, wrap_user_errors
from leaklab.extras import require
from leaklab.models.external.base import ObjectModel, RawOutput, raw_features_of
from leaklab.models.inspection.contents import Attributes
from leaklab.sources import comes_from

_BATCH = 1024


class KerasModel(ObjectModel):
    """A Keras model of any backend. Only a training function gives it shadows of its own."""

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return comes_from(model, "keras")

    def records_for(self, data: Data) -> Records:
        return replace(data.records, raw=raw_features_of(data).matrix())

    def predict(self, records: Records) -> RawOutput:
        with wrap_user_errors(
            "The model rejects the inputs", "Check the features and their order."
        ):
            values = self.model.predict(records.raw, batch_size=_BATCH, verbose=0)
        if not isinstance(values, np.ndarray):
            raise SettingError(
                "Keras models with several outputs are not supported. Audit a model of one of "
                "them: keras.Model(model.inputs, model.outputs[0])."
            )
        return RawOutput(values)

    def file_contents(self) -> Attributes:
        """Its weights, and its layers' settings, which hold any vocabularies."""
        weights = {one.path: one.numpy() for one in self.model.weights}
        settings = {layer.name: layer.get_config() for layer in self.model.layers}
        return Attributes("Keras", weights | settings)


def load_keras(path: Path) -> Any:
    """The model in a `.keras` or `.h5` file."""
    return require("keras", "A Keras file", extra="keras").saving.load_model(path, compile=False)
