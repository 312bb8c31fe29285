"""Putting an ONNX graph together from parts, with nothing computed or stored twice."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
import xxhash
from onnx import TensorProto, helper, numpy_helper

OPSET = 18
_FEWEST_PACKED = 64  # values; fewer would not pay for the nodes that unpack them


class Graph:
    """Values are known by their names. A node or constant that is there already is used again.

    That is how models come to share a front end, and front ends an encoder. Names are `prefix` and a number.
    """

    def __init__(self, prefix: str) -> None:
        self.proto, self._prefix = onnx.GraphProto(), prefix
        self._known: dict[object, list[str]] = {}
        self._numbers = count()

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its output. An input is a value's name, or a constant."""
        names = [one if isinstance(one, str) else self.constant(np.asarray(one)) for one in inputs]
        return self._add(helper.make_node(kind, names, [""] * (2 if kind == "TopK" else 1), **attributes))[0]

    def inline(self, part: onnx.ModelProto, *inputs: str) -> list[str]:
        """Add another graph with these inputs, and return its outputs."""
        names = {"": ""} | {one.name: name for one, name in zip(part.graph.input, inputs, strict=True)}
        names |= {one.name: self.constant(numpy_helper.to_array(one)) for one in part.graph.initializer}
        for node in part.graph.node:
            renamed = helper.make_node(node.op_type, [names[name] for name in node.input], node.output)
            renamed.attribute.extend(node.attribute)
            names.update(zip(node.output, self._add(renamed), strict=True))
        return [names[one.name] for one in part.graph.output]

    def mark(self, value: str) -> str:
        """Declare a value of floats, so that a part of the graph can begin or end there."""
        if all(one.name != value for one in self.proto.value_info):
            self.proto.value_info.append(helper.make_tensor_value_info(value, TensorProto.FLOAT, None))
        return value

    def constant(self, array: np.ndarray) -> str:
        """Add a constant, in its smallest exact form. onnxruntime unpacks it on loading."""
        key = (array.dtype, array.shape, xxhash.xxh3_128_digest(array.tobytes()))
        if key not in self._known:
            self._known[key] = [self._packed(array)]
        return self._known[key][0]

    def _packed(self, array: np.ndarray) -> str:
        if array.dtype != np.float32 or array.size < _FEWEST_PACKED:
            return self._store(numpy_helper.from_array(array))
        values = array.ravel()
        places = np.flatnonzero(values)
        if 0 < len(places) < array.size / 4:  # mel filters, and a forest's leaves
            gaps = np.diff(places, prepend=0)
            indices = self.op(
                "CumSum", self.op("Cast", gaps.astype(np.min_scalar_type(gaps.max())), to=TensorProto.INT64), 0
            )
            zeros = self.op("ConstantOfShape", [array.size])
            return self.op("Reshape", self.op("ScatterElements", zeros, indices, values[places]), array.shape)
        bits = values.view(np.uint32)
        if not (bits & 0xFFFF).any():  # weights that were rounded to bf16
            upper_halves = (bits >> 16).astype("<u2").tobytes()
            stored = self._store(helper.make_tensor("", TensorProto.BFLOAT16, array.shape, upper_halves, raw=True))
            return self.op("Cast", stored, to=TensorProto.FLOAT)
        return self._store(numpy_helper.from_array(array))

    def _store(self, tensor: TensorProto) -> str:
        [tensor.name] = self._new_names(1)
        self.proto.initializer.append(tensor)
        return tensor.name

    def _add(self, node: onnx.NodeProto) -> Sequence[str]:
        attributes = tuple(one.SerializeToString() for one in node.attribute)
        key = (node.op_type, tuple(node.input), len(node.output), attributes)
        if key not in self._known:
            node.output[:] = self._known[key] = self._new_names(len(node.output))
            self.proto.node.append(node)
        return self._known[key]

    def _new_names(self, how_many: int) -> list[str]:
        return [f"{self._prefix}{next(self._numbers)}" for _ in range(how_many)]
