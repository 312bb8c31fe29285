"""Reading an ONNX file, and cutting a part out of its graph for one clip, in the protocol buffers' wire format.

The onnx package could do this, but importing it takes longer than all the rest of a prediction.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

# Field numbers, from onnx.proto.
_MODEL_GRAPH, _MODEL_OPSET, _MODEL_METADATA = 7, 8, 14
_GRAPH_NODE, _GRAPH_NAME, _GRAPH_INITIALIZER, _GRAPH_INPUT, _GRAPH_OUTPUT, _GRAPH_VALUE = 1, 2, 5, 11, 12, 13
_NODE_INPUT, _NODE_OUTPUT, _NODE_ATTRIBUTE, _ATTRIBUTE_GRAPH, _TENSOR_NAME, _VALUE_NAME = 1, 2, 5, 6, 8, 1
_ENTRY_KEY, _ENTRY_VALUE = 1, 2
_IR_VERSION = b"\x08\x08"
_NUMBER, _SIZED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}  # wire types


class OnnxFile:
    """Bytes that are no ONNX model raise `ValueError` or `LookupError`.

    Attributes:
        graph: The bytes of the whole graph.
        metadata: By key.
    """

    def __init__(self, content: bytes) -> None:
        model = _fields(memoryview(content))
        [self.graph], self._opsets = model[_MODEL_GRAPH], model[_MODEL_OPSET]
        entries = map(_fields, model[_MODEL_METADATA])
        self.metadata = {_text(entry[_ENTRY_KEY]): _text(entry[_ENTRY_VALUE]) for entry in entries}

    def part(self, inputs: Collection[str], outputs: Collection[str]) -> bytes:
        """A model that computes these marked values of the loop's body from those, and nothing else."""
        attributes = [one for node in _fields(self.graph)[_GRAPH_NODE] for one in _fields(node)[_NODE_ATTRIBUTE]]
        [body] = [_fields(graph) for one in attributes for graph in _fields(one)[_ATTRIBUTE_GRAPH]]
        needed, nodes = {name.encode() for name in outputs}, []
        given = {name.encode() for name in inputs}
        for node in reversed(body[_GRAPH_NODE]):
            fields = _fields(node)
            if any(bytes(name) in needed for name in fields[_NODE_OUTPUT]):
                nodes.append(node)
                needed |= set(map(bytes, fields[_NODE_INPUT])) - given - {b""}
        constants = [one for one in body[_GRAPH_INITIALIZER] if bytes(_fields(one)[_TENSOR_NAME][0]) in needed]
        marked = {_text(_fields(value)[_VALUE_NAME]): value for value in body[_GRAPH_VALUE]}
        graph = [
            *_encoded(_GRAPH_NAME, [b"part"]),
            *_encoded(_GRAPH_NODE, reversed(nodes)),
            *_encoded(_GRAPH_INITIALIZER, constants),
            *_encoded(_GRAPH_INPUT, [marked[name] for name in inputs]),
            *_encoded(_GRAPH_OUTPUT, [marked[name] for name in outputs]),
        ]
        header = _header(_MODEL_GRAPH, sum(map(len, graph)))
        return b"".join([_IR_VERSION, header, *graph, *_encoded(_MODEL_OPSET, self._opsets)])


def _fields(message: memoryview) -> dict[int, list[memoryview]]:
    """Its texts, bytes and messages, by field number. Numbers are passed over."""
    fields, position = defaultdict(list), 0
    while position < len(message):
        tag, position = _number(message, position)
        if tag & 7 == _NUMBER:
            _, position = _number(message, position)
        elif tag & 7 == _SIZED:
            size, position = _number(message, position)
            fields[tag >> 3].append(message[position : position + size])
            position += size
        else:
            position += _FIXED_BYTES[tag & 7]
    if position > len(message):
        raise ValueError("it ends too early")
    return fields


def _number(message: memoryview, position: int) -> tuple[int, int]:
    """A number of seven bits to a byte, and the position after it."""
    value = 0
    for place in range(10):
        byte = message[position + place]
        value |= (byte & 127) << 7 * place
        if byte < 128:
            return value, position + place + 1
    raise ValueError("a number does not end")


def _text(values: list[memoryview]) -> str:
    return b"".join(values).decode()


def _encoded(field: int, values: Iterable[bytes | memoryview]) -> list[bytes | memoryview]:
    return [piece for value in values for piece in (_header(field, len(value)), value)]


def _header(field: int, size: int) -> bytes:
    header = [field << 3 | _SIZED]
    while size >= 128:
        header.append(size & 127 | 128)
        size >>= 7
    return bytes([*header, size])
