"""Weights and activations in 8 bits, by onnxruntime's quantisation. Spectrograms stay in float32."""

import logging
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization

from asc.inference.onnx import rewrites
from asc.inference.onnx.engine import as_signal
from asc.inference.onnx.export import Parts, run_part
from asc.progress import progress

_DENSE, _BETWEEN_LAYERS = ("Gemm", "MatMul"), ("Relu", "MaxPool", "Add", "Transpose", "Reshape")
_FEWEST_DENSE_WEIGHTS = 20_000  # a smaller dense layer costs little in float32


def quantised(
    parts: Parts, clips: Mapping[int, tuple[np.ndarray, int]], seconds: float, taken: Mapping[str, Sequence[int]]
) -> Parts:
    """The networks in int8, and the dense layers of any frozen encoders.

    Args:
        clips: Calibration audio by number: each clip, (samples, channels), and its sample rate.
        seconds: The model's clip length.
        taken: For each model, the numbers of the clips that set the ranges of its activations.
    """
    result = Parts([], {}, int8=True)
    with progress("Calibrating", len(parts.networks)) as advance:
        for part in parts.front_ends:
            result.front_ends.append(part._replace(graph=_front_end(part.graph)))
            run = run_part(part.graph)
            features = {number: run(as_signal(*clip, part.signal, seconds)) for number, clip in clips.items()}
            for name, output in part.users.items():
                result.networks[name] = _network(parts.networks[name], [features[one][output] for one in taken[name]])
                advance(1)
    return result


def _front_end(part: onnx.ModelProto) -> onnx.ModelProto:
    """A transformer's activations vary too much for fixed ranges, so they are measured on each clip."""
    if not any(node.op_type in _DENSE for node in _layers(part.graph)):
        return part
    others = {node.name for node in part.graph.node} - {node.name for node in _layers(part.graph)}
    return _quantise(
        quantization.quantize_dynamic, _copy(part), op_types_to_quantize=["MatMul"], nodes_to_exclude=others
    )


def _network(part: onnx.ModelProto, examples: Iterable[np.ndarray]) -> onnx.ModelProto:
    model = _copy(part)
    in_float = _sensitive_layers(model.graph)
    rewrites.activate_before_pooling(model.graph)
    rewrites.widen_convolutions(model.graph)
    layers = {node.name for node in _layers(model.graph)} - in_float
    chosen, in_int8 = [], set[str]()
    for node in model.graph.node:
        operands = node.input[:1] if node.op_type == "Reshape" else node.input
        if node.name in layers or (node.op_type in _BETWEEN_LAYERS and in_int8.issuperset(operands)):
            chosen.append(node)
            in_int8.add(node.output[0])
    if not chosen:
        return part
    return _quantise(
        quantization.quantize_static,
        model,
        calibration_data_reader=_Examples(model.graph.input[0].name, examples),
        op_types_to_quantize=sorted({node.op_type for node in chosen}),
        nodes_to_quantize=[node.name for node in chosen],
        activation_type=quantization.QuantType.QUInt8,
    )


def _sensitive_layers(graph: onnx.GraphProto) -> set[str]:
    """The last dense layer, and a strided first convolution. Both are cheap, and rounding there can cost points."""
    chosen = [node for node in graph.node if node.op_type in _DENSE][-1:]
    for first in [node for node in graph.node if node.op_type == "Conv"][:1]:
        if any(one.name == "strides" and max(one.ints) > 1 for one in first.attribute):
            chosen.append(first)
    return {node.name for node in chosen}


def _layers(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The convolutions and the large dense layers."""
    fewest = {"Conv": 1} | dict.fromkeys(_DENSE, _FEWEST_DENSE_WEIGHTS)
    sizes = {one.name: np.prod(one.dims) for one in graph.initializer}
    return [
        node for node in graph.node if node.op_type in fewest and sizes.get(node.input[1], 0) >= fewest[node.op_type]
    ]


def _quantise(method: Callable[..., None], model: onnx.ModelProto, **options: Any) -> onnx.ModelProto:
    """Weights get 7 bits: with all 8, sums overflow on CPUs without VNNI, which would then give other answers."""
    del model.graph.value_info[:]
    logging.disable(logging.WARNING)  # it gives advice through the root logger
    try:
        with tempfile.TemporaryDirectory() as folder:
            method(model, Path(folder, "int8.onnx"), per_channel=True, reduce_range=True, **options)
            return onnx.load(Path(folder, "int8.onnx"))
    finally:
        logging.disable(logging.NOTSET)


def _copy(part: onnx.ModelProto) -> onnx.ModelProto:
    return onnx.ModelProto.FromString(part.SerializeToString())


class _Examples(quantization.CalibrationDataReader):
    def __init__(self, name: str, examples: Iterable[np.ndarray]) -> None:
        self._feeds = ({name: example} for example in examples)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)
