"""An ONNX model, through ONNX Runtime."""

import re
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.errors import wrap_user_errors
from leaklab.extras import require
from leaklab.models.external.base import ExternalModel, OutputMapping, RawOutput, raw_features_of
from leaklab.models.external.provenance import Provenance, sha256_of, versions_of
from leaklab.models.inspection.onnx_graph import OnnxGraph
from leaklab.models.inspection.opened import OpenedModel

_TYPES = {"float": "float32", "double": "float64", "string": "object"}
_CHUNK = 4096


class OnnxModel(ExternalModel):
    """An ONNX file. It takes one tensor of all the features, or one per column, named like it."""

    has_file = True

    def __init__(self, path: Path, data: Data) -> None:
        self.runtime = runtime = require("onnxruntime", "An ONNX model", extra="onnx")
        runtime.disable_telemetry_events()
        self.path, cure = path, "Check that it is whole, with any weights beside it."
        with wrap_user_errors(f"Cannot load {path}", cure):
            # Given its path, the runtime looks for external weights in the model's own folder.
            self.session = runtime.InferenceSession(
                str(path.absolute()), providers=["CPUExecutionProvider"]
            )
        self.inputs, features = self.session.get_inputs(), raw_features_of(data)
        if len(self.inputs) > 1:
            columns = {re.sub(r"\W", "_", name): name for name in features.table().columns}
            raw = features.table([columns.get(entry.name, entry.name) for entry in self.inputs])
        elif self.inputs[0].type == "tensor(string)":
            raw = features.table()
        else:
            raw = features.matrix()
        super().__init__(replace(data.records, raw=raw))
        self.provenance = Provenance("ONNX", libraries=versions_of(["onnxruntime"]))
        first_axis = self.inputs[0].shape[0] if self.inputs[0].shape else None
        self.fixed_batch = first_axis if isinstance(first_axis, int) and first_axis > 0 else None

    def predict(self, records: Records) -> RawOutput:
        return _answer(self._outputs(self.session, records))

    def fingerprint(self) -> str:
        return sha256_of(self.path)

    def file_contents(self) -> Any:
        return self._graph.contents()

    def opened(self, records: Records, mapping: OutputMapping | None) -> OpenedModel:
        opened = super().opened(records, mapping)
        return replace(opened, more_inputs=partial(self._inner_inputs, records))

    @cached_property
    def _graph(self) -> OnnxGraph:
        return OnnxGraph(self.path)

    def _inner_inputs(self, records: Records) -> list[np.ndarray]:
        """The records as they reach the nodes that hold tables, such as after a scaler."""
        if (graph := self._graph.showing_inputs()) is None:
            return []
        session = self.runtime.InferenceSession(graph, providers=["CPUExecutionProvider"])
        outputs = [
            np.concatenate(chunks)
            for chunks in self._outputs(session, records)
            if len({np.shape(chunk)[1:] for chunk in chunks}) == 1
        ]
        return [output for output in outputs if output.ndim == 2 and len(output) == len(records)]

    def _outputs(self, session: Any, records: Records) -> list[tuple[Any, ...]]:
        """Each output of the session, in chunks of rows."""
        cure = "Check that the table has the model's features, in its order."
        step = self.fixed_batch or _CHUNK
        with wrap_user_errors("The model rejects the table", cure):
            chunks = [
                self._run(session, records.raw_rows(slice(start, start + step)))
                for start in range(0, len(records), step)
            ]
        return list(zip(*chunks, strict=True))

    def _run(self, session: Any, rows: Any) -> list[Any]:
        """Each output on these rows. For a fixed batch size, the rows repeat to fill it."""
        count, feeds = len(rows), {}
        for place, entry in enumerate(self.inputs):
            kind = entry.type.removeprefix("tensor(").removesuffix(")")
            values = rows.iloc[:, place] if len(self.inputs) > 1 else rows
            values = values.astype(object).fillna("").astype(str) if kind == "string" else values
            values = np.asarray(values).astype(_TYPES.get(kind, kind))
            if all(isinstance(size, int) for size in entry.shape[1:]):
                values = values.reshape(count, *entry.shape[1:])
            feeds[entry.name] = np.resize(values, (self.fixed_batch or count, *values.shape[1:]))
        return [output[:count] for output in session.run(None, feeds)]


def _answer(outputs: list[tuple[Any, ...]]) -> RawOutput:
    """Converters from scikit-learn give the label, then the scores as a tensor or as maps."""
    for chunks in outputs:
        if isinstance(chunks[0], list):
            table = pd.DataFrame([row for chunk in chunks for row in chunk])
            return RawOutput(table.to_numpy(np.float64), list(table))
    arrays = [np.concatenate(chunks) for chunks in outputs]
    scores = next((array for array in arrays if array.dtype.kind == "f"), arrays[0])
    labels = next((array for array in arrays if array.dtype.kind != "f"), None)
    if labels is None or scores.size == len(scores):
        return RawOutput(scores)
    named = pd.Series(labels.ravel()).groupby(scores.argmax(axis=1)).agg(lambda s: s.mode()[0])
    return RawOutput(scores, list(named) if named.nunique() == scores.shape[1] else None)
