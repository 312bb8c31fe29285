"""An exported file's networks in onnxruntime, without torch.

Only the part of the graph for one clip runs, from behind its resampler. So clips are cut, checked and resampled by the
same code as for a model file.
"""

import json
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from pydantic import Field

from asc import hardware
from asc.audio.waveform import as_input, mixed_down
from asc.errors import AscError, require_extra
from asc.inference.engine import Answers, Combination, Contents, Engine, models_of
from asc.inference.onnx.wire import OnnxFile

FORMAT_VERSION = 1


class Signal(NamedTuple):
    """A front end's input in the graph: (1, channels, samples)."""

    name: str
    sample_rate: int
    channels: int
    samples: int


class Exported(Contents):
    """What the metadata holds under `asc`: also the names of the graph's values, by model and by forest."""

    signals: dict[str, Signal] = Field(default_factory=dict)
    probabilities: dict[str, str] = Field(default_factory=dict)
    novelties: dict[str, str] = Field(default_factory=dict)
    embeddings: dict[str, str] = Field(default_factory=dict)
    votes: dict[str, str] = Field(default_factory=dict)


def checksum_of(graph: bytes | memoryview, contents: dict[str, Any]) -> str:
    """Of a serialised graph, and of what describes it."""
    return xxhash.xxh3_64_hexdigest(graph, seed=xxhash.xxh3_64_intdigest(json.dumps(contents).encode()))


def open_session(model: bytes) -> Any:
    """An onnxruntime session on the CPU, which several threads may run at once."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # errors
    options.intra_op_num_threads = hardware.cores()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other clips want the cores
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no other base class
        raise AscError(f"onnxruntime {onnxruntime.__version__} cannot load this graph: {error}") from error


class OnnxEngine(Engine):
    """Runs the systems of one exported file. `name` is the file's, for messages."""

    contents: Exported

    def __init__(self, content: bytes, name: str) -> None:
        try:
            self._file = OnnxFile(content)
            if "asc" not in self._file.metadata:
                raise AscError(f"{name} was written by an older asc, or by another tool. Export the model again.")
            header = json.loads(self._file.metadata["asc"])
            if header["version"] > FORMAT_VERSION:
                raise AscError(
                    f"{name} has format version {header['version']}, newer than this asc reads. Upgrade asc."
                )
            if header["checksum"] != checksum_of(self._file.graph, header["contents"]):
                raise AscError(f"{name} is damaged, or another tool has changed it. Copy or export it again.")
            self.contents = Exported.model_validate(header["contents"])
        except (ValueError, LookupError, TypeError) as error:
            raise AscError(f"{name} is not an ONNX file, or is damaged or truncated.") from error
        self._sessions: dict[tuple[str, ...], Any] = {}
        self._building = threading.Lock()

    def answers(
        self, waveform: np.ndarray, sample_rate: int, systems: Sequence[Combination], embedded: Sequence[str]
    ) -> Answers:
        """Run the models and forests of these systems on one clip. The `embedded` models also give embeddings."""
        graph, models = self.contents, models_of(systems)
        wanted = [
            {name: graph.probabilities[name] for name in models},
            {name: graph.novelties[name] for name in models if name in graph.novelties},
            {name: graph.embeddings[name] for name in embedded},
            {system.forest: graph.votes[system.forest] for system in systems if system.forest},
        ]
        outputs = tuple(dict.fromkeys(value for names in wanted for value in names.values()))
        inputs = {}
        for signal in {graph.signals[name] for name in models}:
            inputs[signal.name] = as_signal(waveform, sample_rate, signal, graph.clip_seconds)
        with self._building:
            if outputs not in self._sessions:
                self._sessions[outputs] = open_session(self._file.part(inputs, outputs))
        values = dict(zip(outputs, self._sessions[outputs].run(outputs, inputs), strict=True))
        return Answers(*({name: values[value][0] for name, value in names.items()} for names in wanted))


def as_signal(waveform: np.ndarray, sample_rate: int, signal: Signal, seconds: float) -> np.ndarray:
    """A clip, (samples, channels), as a front end in the graph takes it."""
    heard = mixed_down(waveform) if signal.channels == 1 else waveform
    samples = as_input(heard, sample_rate, signal.sample_rate, seconds, signal.samples)[None]
    return samples if samples.shape[1] == signal.channels else samples.repeat(signal.channels, 1)


def open_exported(path: Path, device: str) -> OnnxEngine:
    """The engine of a file that `asc export` wrote."""
    if device not in ("auto", "cpu"):
        raise AscError(f"asc runs an ONNX file on the CPU, not on {device}. For a GPU, give the model file.")
    require_extra("onnx", "Running an ONNX file", "onnxruntime")
    if not path.is_file():
        raise AscError(f"The model file {path} does not exist.")
    return OnnxEngine(path.read_bytes(), str(path))
