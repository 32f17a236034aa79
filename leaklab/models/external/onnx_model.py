"""An ONNX model, through ONNX Runtime."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.extras import require
from leaklab.hashing import digest
from leaklab.models.external.base import ExternalModel, RawOutput, raw_features_of, wrap_user_errors

_TYPES = {"float": "float32", "double": "float64", "string": "object"}
_CHUNK = 4096


def adapt_onnx(path: Path, data: Data) -> ExternalModel:
    """It takes one tensor of all the features, or one tensor per column, named like it."""
    runtime, content = require("onnxruntime", "An ONNX model", extra="onnx"), path.read_bytes()
    runtime.disable_telemetry_events()
    with wrap_user_errors(
        f"Cannot load {path}", "Check that it is whole, with any weights beside it."
    ):
        # Given its path, the runtime looks for external weights in the model's own folder.
        session = runtime.InferenceSession(str(path.absolute()), providers=["CPUExecutionProvider"])
    inputs, raw_features = session.get_inputs(), raw_features_of(data)
    if inputs[1:]:
        columns = {re.sub(r"\W", "_", name): name for name in raw_features.table().columns}
        raw: Any = raw_features.table([columns.get(entry.name, entry.name) for entry in inputs])
    else:
        raw = raw_features.matrix()
    fixed = inputs[0].shape[0] if inputs[0].shape else None
    step = fixed if isinstance(fixed, int) and fixed > 0 else _CHUNK

    def run(rows: Any) -> list[Any]:
        count = len(rows)
        feeds = {}
        for place, entry in enumerate(inputs):
            kind = entry.type.removeprefix("tensor(").removesuffix(")")
            values = rows.iloc[:, place] if inputs[1:] else rows
            values = values.fillna("").astype(str) if kind == "string" else values
            values = np.asarray(values).astype(_TYPES.get(kind, kind))
            known = all(isinstance(size, int) for size in entry.shape[1:])
            values = values.reshape(count, *entry.shape[1:]) if known else values
            feeds[entry.name] = (
                np.resize(values, (step, *values.shape[1:])) if step == fixed else values
            )
        return [output[:count] for output in session.run(None, feeds)]

    def predict(records: Records) -> RawOutput:
        cure = "Check that the table has the model's features, in its order."
        with wrap_user_errors("The model rejects the table", cure):
            chunks = [
                run(records.raw_rows(slice(i, i + step))) for i in range(0, len(records), step)
            ]
        return _answer(list(zip(*chunks, strict=True)))

    return ExternalModel(
        replace(data.records, raw=raw), predict, digest(np.frombuffer(content, np.uint8))
    )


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
