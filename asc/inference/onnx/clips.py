"""The window rule of `asc.audio.windows.clip_spans` as an ONNX loop, which takes one clip at a time."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from asc.inference.onnx.graph import OPSET, Graph

_IR_VERSION = 8  # the oldest that has the opset


class ClipLoop:
    """A model from `waveform`, (batch, channels, samples), to `probabilities`: the mean of the clips with sound.

    Args:
        length: Of a clip, in samples.
        channels: 2, or 1 to mix any number down.

    Attributes:
        body: The graph for one clip, for the caller to complete.
        clip: Its input, (1, channels, length).
    """

    def __init__(self, length: int, channels: int) -> None:
        self._outer, self.body, self._channels = Graph("w"), Graph("v"), channels
        op = self._outer.op
        self._waveform = op("ReduceMean", "waveform", [1]) if channels == 1 else "waveform"
        samples = op("Shape", "waveform", start=2)
        doubled = op("Mul", samples, 2)
        nearest = op("Div", op("Add", doubled, length), 2 * length)
        # Up to one and a half clips stay one.
        is_long = op("Greater", doubled, 3 * length)
        self._count = op("Where", is_long, nearest, 1)
        last = op("Max", op("Sub", samples, length), 0)
        repeats = op("Div", op("Add", samples, length - 1), op("Max", samples, 1))

        op = self.body.op
        row = op("Div", "step", self._count)
        start = op("Min", op("Mul", op("Mod", "step", self._count), length), last)
        # A recording of one clip may have its sound only at the end.
        start = op("Where", op("Or", is_long, self._is_heard(self._cut(row, start, length))), start, last)
        looped = op("Tile", self._cut(row, start, length), op("Concat", [1, 1], repeats, axis=0))
        self.clip = op("Slice", looped, [0], [length], [2])

    def finish(self, probabilities: str, classes: int) -> onnx.ModelProto:
        """`probabilities` is the body's result, (1, classes)."""
        info, body, op = helper.make_tensor_value_info, self.body.proto, self._outer.op
        weight = self.body.op("Cast", self._is_heard(self.clip), to=TensorProto.FLOAT)
        parts = self.body.op("Mul", probabilities, weight), self.body.op("Reshape", weight, [1, 1])
        weighted = self.body.op("Concat", *parts, axis=1)  # the last column counts the clips with sound
        body.name = "clip"
        body.input.extend([info("step", TensorProto.INT64, []), info("going", TensorProto.BOOL, [])])
        body.output.append(info(self.body.op("Identity", "going"), TensorProto.BOOL, []))
        body.output.append(info(weighted, TensorProto.FLOAT, [1, classes + 1]))

        steps = op("Squeeze", op("Mul", op("Shape", "waveform", end=1), self._count))
        by_recording = op("Concat", [-1], self._count, [classes + 1], axis=0)
        sums = op("ReduceSum", op("Reshape", op("Loop", steps, np.True_, body=body), by_recording), [1], keepdims=0)
        heard = op("Max", op("Gather", sums, [classes], axis=1), np.float32(1))
        graph = self._outer.proto
        graph.node.append(helper.make_node("Div", [op("Slice", sums, [0], [classes], [1]), heard], ["probabilities"]))
        graph.name = "asc"
        channels = "channels" if self._channels == 1 else self._channels
        graph.input.append(info("waveform", TensorProto.FLOAT, ["batch", channels, "samples"]))
        graph.output.append(info("probabilities", TensorProto.FLOAT, ["batch", classes]))
        return helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])

    def _cut(self, row: str, start: str, length: int) -> str:
        op = self.body.op
        corner = op("Concat", row, start, axis=0)
        return op("Slice", self._waveform, corner, op("Add", corner, [1, length]), [0, 2])

    def _is_heard(self, clip: str) -> str:
        op = self.body.op
        return op("Greater", op("ReduceMax", op("Abs", clip), keepdims=0), np.float32(0))
