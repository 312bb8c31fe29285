"""Changes to a network's graph that keep its results, and suit onnxruntime's int8 kernels."""

from collections import Counter
from itertools import product
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_FEW_INPUTS, _FEW_OUTPUTS = 8, 32  # channels; the kernels read 4 at once, and write 64


def activate_before_pooling(graph: onnx.GraphProto) -> None:
    """The two commute. Next to its convolution, a ReLU is free, and spares the bit for the sign."""
    for pool, activation in _with_activations(graph):
        if pool.op_type == "MaxPool" and activation:
            pool.op_type, activation.op_type = "Relu", "MaxPool"
            activation.attribute.extend(pool.attribute)
            del pool.attribute[:], pool.output[1:]


def widen_convolutions(graph: onnx.GraphProto) -> None:
    """Have narrow convolutions that keep their size take neighbouring bands as further channels.

    That is more arithmetic, but in kernels that are up to four times as fast. onnxruntime keeps the channels last,
    where the regrouping moves no data.
    """
    values = [*graph.input, *graph.value_info]
    shapes = {one.name: [size.dim_value for size in one.type.tensor_type.shape.dim] for one in values}
    weights = {one.name: one for one in graph.initializer}
    for node, activation in _with_activations(graph):
        settings = {one.name: helper.get_attribute_value(one) for one in node.attribute}
        steps = [settings.get(name) for name in ("group", "dilations", "strides")]
        if node.op_type != "Conv" or steps != [1, [1, 1], [1, 1]]:
            continue
        if set(node.input[1:]) - weights.keys() or {node.input[0], node.output[0]} - shapes.keys():
            continue
        kernel, *bias = (numpy_helper.to_array(weights[name]) for name in node.input[1:])
        if kernel.shape[1] < _FEW_INPUTS:
            read, written = 4, 4
        elif len(kernel) <= _FEW_OUTPUTS and kernel.shape[3] > 3:
            read, written = 1, 2
        else:
            continue
        before, after = shapes[node.input[0]], shapes[node.output[0]]
        if before[3] != after[3] or after[3] % written:
            continue

        kernel, changes = _widened(kernel, settings["pads"], read, written)
        del node.attribute[:]
        node.attribute.extend(helper.make_attribute(*setting) for setting in changes.items())
        for place, array in enumerate([kernel, *(np.tile(one, written) for one in bias)], 1):
            node.input[place] = f"{node.name}_wide{place}"
            graph.initializer.append(numpy_helper.from_array(array, node.input[place]))
        if read > 1:
            source, node.input[0] = node.input[0], f"{node.name}_input"
            grouped = [before[0], before[2], -1, read * before[1]]
            _regroup(graph, list(graph.node).index(node), source, node.input[0], grouped)
        last = activation or node
        result, last.output[0] = last.output[0], f"{node.name}_output"
        _regroup(graph, list(graph.node).index(last) + 1, last.output[0], result, [after[0], after[2], -1, after[1]])

    used = {name for node in graph.node for name in node.input}
    for name in weights.keys() - used:
        graph.initializer.remove(weights[name])


def _widened(kernel: np.ndarray, pads: list[int], read: int, written: int) -> tuple[np.ndarray, dict[str, Any]]:
    """The kernel and its settings, where `read` bands make one column of the input, and `written` one of the output."""
    outputs, inputs, height, width = kernel.shape
    top, left, bottom, _ = pads
    margin, stride = -(-left // read), written // read
    columns = margin + (written + width - 2 - left) // read + 1
    wide = np.zeros((written, outputs, read, inputs, height, columns), kernel.dtype)
    for band, tap in product(range(written), range(width)):
        column, place = divmod(band + tap - left, read)
        wide[band, :, place, :, :, margin + column] = kernel[..., tap]
    pads = [top, margin, bottom, columns - margin - stride]
    return wide.reshape(written * outputs, read * inputs, height, columns), {"strides": [1, stride], "pads": pads}


def _regroup(graph: onnx.GraphProto, position: int, source: str, result: str, shape: list[int]) -> None:
    """Insert a reshaping to `shape`, which has the channels last."""
    sizes, channels_last, reshaped = (f"{result}_{step}" for step in ("sizes", "last", "reshaped"))
    graph.initializer.append(numpy_helper.from_array(np.array(shape), sizes))
    nodes = [
        helper.make_node("Transpose", [source], [channels_last], channels_last, perm=[0, 2, 3, 1]),
        helper.make_node("Reshape", [channels_last, sizes], [reshaped], reshaped),
        helper.make_node("Transpose", [reshaped], [result], f"{result}_first", perm=[0, 3, 1, 2]),
    ]
    for offset, node in enumerate(nodes):
        graph.node.insert(position + offset, node)


def _with_activations(graph: onnx.GraphProto) -> list[tuple[onnx.NodeProto, onnx.NodeProto | None]]:
    """Each node, and the ReLU that alone takes its output."""
    uses = Counter(name for node in graph.node for name in node.input)
    activations = {node.input[0]: node for node in graph.node if node.op_type == "Relu" and uses[node.input[0]] == 1}
    return [(node, activations.get(node.output[0])) for node in graph.node]
