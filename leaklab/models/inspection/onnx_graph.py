"""The constants in an ONNX graph, and the tensors that meet them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from leaklab.extras import require
from leaklab.models.inspection.contents import Attributes

_LONG_LIST = 64
"""So many numbers in a node's attribute may be a flattened table, as support vectors are."""


class OnnxGraph:
    """An ONNX file as the `onnx` library parses it, with any weights that lie beside it."""

    def __init__(self, path: Path) -> None:
        self.onnx = require("onnx", "Looking inside an ONNX file", extra="onnx")
        self.model = self.onnx.load(path)

    def contents(self) -> list[Attributes]:
        """The initialisers, and each node's attributes under the name of its operator."""
        return list(self._contents_of(self.model.graph))

    def showing_inputs(self) -> bytes | None:
        """The graph with other outputs: the tensors that meet a stored table. None if none do."""
        copy = self.onnx.ModelProto()
        copy.CopyFrom(self.model)
        graph = copy.graph
        computed = {name for node in graph.node for name in node.output}
        tables = {tensor.name for tensor in graph.initializer if len(tensor.dims) == 2}
        names = [
            name
            for node in graph.node
            if node.op_type not in ("Gemm", "MatMul")  # Their tables are a network's weights.
            if tables & set(node.input) or any(len(a.floats) > _LONG_LIST for a in node.attribute)
            for name in [*node.input, *self._read_by_subgraphs(node)]
            if name in computed
        ]
        del graph.output[:]
        graph.output.extend(self.onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names))
        return copy.SerializeToString() if names else None

    def _read_by_subgraphs(self, node: Any) -> list[str]:
        return [name for one in node.attribute for inner in one.g.node for name in inner.input]

    def _contents_of(self, graph: Any) -> Iterator[Attributes]:
        to_array = self.onnx.numpy_helper.to_array
        yield Attributes("ONNX", {tensor.name: to_array(tensor) for tensor in graph.initializer})
        for node in graph.node:
            values: dict[str, Any] = {}
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    yield from self._contents_of(attribute.g)
                elif attribute.HasField("t"):
                    values[attribute.name] = to_array(attribute.t)
                elif attribute.strings:
                    values[attribute.name] = [s.decode(errors="replace") for s in attribute.strings]
                elif attribute.floats:
                    values[attribute.name] = np.array(attribute.floats, np.float32)
                elif attribute.ints:
                    values[attribute.name] = np.array(attribute.ints)
            yield Attributes(node.op_type, values)
