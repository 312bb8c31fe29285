"""One system of a model file as one ONNX graph, from waveforms to probabilities."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch

from asc.audio.waveform import check_rate
from asc.errors import AscError, some_of
from asc.features.base import FrontEnd
from asc.features.exportable import filter_sizes
from asc.inference.engine import Combination, Contents
from asc.inference.model import frozen
from asc.inference.model_file import read_for_use, weights_of
from asc.inference.onnx import rules, tracing
from asc.inference.onnx.clips import ClipLoop
from asc.inference.onnx.engine import FORMAT_VERSION, Exported, OnnxEngine, Signal, as_signal, checksum_of, open_session
from asc.inference.streaming import is_exported
from asc.inference.torch_engine import TorchEngine
from asc.progress import progress

TOLERANCE = 0.01
_TOLERANCE_OF_STEPS = 0.1  # in a forest or in int8, the resampler's last digits may tip a value over a threshold
_LARGEST_FILE = 2**31 - 2**20  # of protocol buffers


class FrontEndPart(NamedTuple):
    """A traced front end, its input, and the models that it feeds, each with the number of its features' output."""

    graph: onnx.ModelProto
    signal: Signal
    users: dict[str, int]


class Parts(NamedTuple):
    """The traced parts of a system."""

    front_ends: list[FrontEndPart]
    networks: dict[str, onnx.ModelProto]
    int8: bool = False


class Exporter:
    """Exports one system, or one run, of a model file.

    Args:
        sample_rate: Of the graph's input. By default the highest of its front ends.

    Attributes:
        source: The model in torch.
        contents: What the exported file will hold.
    """

    def __init__(
        self, path: Path, trust: bool, system: str | None = None, run: str | None = None, sample_rate: int | None = None
    ) -> None:
        if is_exported(path):
            raise AscError(f"{path} is exported already. Give the model file, or the folder of its run or study.")
        self.source = TorchEngine(*read_for_use(path, trust), torch.device("cpu"))
        self.contents = _chosen(self.source.contents, system, run)
        self.system = self.contents.systems[self.contents.default_system]
        self.channels = min(max(self.contents.channel_modes.values()), 2)
        rates = {self.source.front_ends[self.source.front_end_of[name]].sample_rate for name in self.system.models}
        self.sample_rate = max(rates) if sample_rate is None else sample_rate
        check_rate(self.sample_rate, "The graph's input")
        for rate in rates:
            filter_sizes(self.sample_rate, rate)  # refuses before the work
        self._length = round(self.contents.clip_seconds * self.sample_rate)

    @torch.no_grad()
    def trace(self) -> Parts:
        """The parts in float32, once onnxruntime has reproduced torch with them."""
        source, modes, seconds = self.source, self.contents.channel_modes, self.contents.clip_seconds
        parts, networks, example = Parts([], {}), tracing.Networks(), self._example()
        with progress("Exporting", len(modes)) as advance:
            for key in dict.fromkeys(source.front_end_of[name] for name in modes):
                front_end = source.front_ends[key].float()  # encoders may be in bf16
                users = {name: mode for name, mode in modes.items() if source.front_end_of[name] == key}
                part = _traced_front_end(front_end, users, seconds)
                parts.front_ends.append(part)

                features = run_part(part.graph)(as_signal(example, self.sample_rate, part.signal, seconds))
                channel_modes = sorted(set(users.values()))
                in_torch = front_end(front_end.to_input(example, self.sample_rate, seconds), channel_modes)
                for name, output in part.users.items():
                    classifier = frozen(source.description.models[name], weights_of(name, source.tensors))
                    parts.networks[name] = networks.of(classifier)
                    expected = classifier(in_torch[channel_modes.index(modes[name])][None])
                    _require_same(run_part(parts.networks[name])(features[output])[0], expected)
                    advance(1)
        return parts

    def assemble(self, parts: Parts) -> bytes:
        """The file, once onnxruntime has shown that the whole graph answers as `asc predict` does with it."""
        loop, names = ClipLoop(self._length, self.channels), Exported(**dict(self.contents))
        graph = loop.body
        for part in parts.front_ends:
            signal = part.signal._replace(name=graph.mark(self._fitted(loop, part.signal)))
            outputs = graph.inline(part.graph, signal.name)
            for name, number in part.users.items():
                features, summary = outputs[number : number + 2]
                names.signals[name] = signal
                names.probabilities[name], names.embeddings[name] = map(
                    graph.mark, graph.inline(parts.networks[name], features)
                )
                if detector := self.source.detectors[name]:
                    names.novelties[name] = graph.mark(rules.novelty(graph, detector, summary))

        system, rows = self.system, [names.probabilities[name] for name in self.system.models]
        if system.forest:
            combined = rules.vote(graph, self.source.forests[system.forest], rows, len(system.committees))
            names.votes[system.forest] = graph.mark(combined)
        else:
            combined = rules.mean(graph, rows)
        if system.temperature != 1:
            combined = rules.tempered(graph, combined, system.temperature)
        if sum(len(one.raw_data) for one in graph.proto.initializer) > _LARGEST_FILE:
            raise AscError("An ONNX file holds at most 2 GB. Export fewer models, with --system or --run.")
        content = self._with_metadata(loop.finish(combined, len(names.labels)), names)
        self._check_whole(content, _TOLERANCE_OF_STEPS if system.forest or parts.int8 else TOLERANCE)
        return content

    def _fitted(self, loop: ClipLoop, signal: Signal) -> str:
        """The loop's clip with the channels, rate and length that a front end takes."""
        clip = loop.clip if signal.channels == self.channels else loop.body.op("ReduceMean", loop.clip, [1])
        if (self.sample_rate, self._length) != (signal.sample_rate, signal.samples):
            shape = (1, signal.channels, self._length)
            [clip] = loop.body.inline(
                tracing.resampler(shape, self.sample_rate, signal.sample_rate, signal.samples), clip
            )
        return clip

    def _with_metadata(self, model: onnx.ModelProto, names: Exported) -> bytes:
        contents = names.model_dump(mode="json")
        facts = {key: contents[key] for key in ("labels", "synthetic", "clip_seconds", "pick_channels")}
        facts |= {"sample_rate": self.sample_rate, "channels": self.channels}
        checksum = checksum_of(model.graph.SerializeToString(), contents)
        facts["asc"] = {"version": FORMAT_VERSION, "checksum": checksum, "contents": contents}
        onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in facts.items()})
        return model.SerializeToString()

    def _check_whole(self, content: bytes, tolerance: float) -> None:
        example = self._example()
        [found] = open_session(content).run(None, {"waveform": example.T[None].copy()})
        expected = OnnxEngine(content, "The graph").classify(example, self.sample_rate, [self.system]).probabilities
        _require_same(found, expected, tolerance)

    def _example(self) -> np.ndarray:
        return np.random.default_rng(0).normal(0, 0.05, (self._length, 2)).astype(np.float32)


def run_part(part: onnx.ModelProto) -> Callable[[np.ndarray], list[np.ndarray]]:
    """A traced part as a function from its input to its outputs."""
    session = open_session(part.SerializeToString())
    return lambda inputs: session.run(None, {part.graph.input[0].name: inputs})


def _traced_front_end(front_end: FrontEnd, users: Mapping[str, int], seconds: float) -> FrontEndPart:
    """`users` has the channel mode of each model."""
    channel_modes = sorted(set(users.values()))
    samples = max(front_end.samples(seconds), front_end.fewest_samples)
    signal = Signal("", front_end.sample_rate, min(channel_modes[-1], 2), samples)
    graph = tracing.front_end(front_end, (1, signal.channels, samples), channel_modes)
    return FrontEndPart(graph, signal, {name: 2 * channel_modes.index(mode) for name, mode in users.items()})


def _chosen(whole: Contents, system: str | None, run: str | None) -> Contents:
    """The system, and every other that needs no more than it does."""
    if system and run:
        raise AscError("Choose --system or --run.")
    if run and run not in whole.channel_modes:
        raise AscError(f"The model has no run called {run}. Choose from {some_of(whole.channel_modes, 48)}.")
    if system and system not in whole.systems:
        raise AscError(f"The model has no system called {system}. Choose from {', '.join(whole.systems)}.")
    name = run or system or whole.default_system
    chosen = Combination(committees=[[run]]) if run else whole.systems[name]
    systems = {
        other: one
        for other, one in (whole.systems | {name: chosen}).items()
        if set(one.models) <= set(chosen.models) and one.forest in (None, chosen.forest)
    }
    changes = {
        "channel_modes": {model: whole.channel_modes[model] for model in chosen.models},
        "knows_training_audio": [model for model in whole.knows_training_audio if model in chosen.models],
        "systems": systems,
        "default_system": name,
        "not_exported": [] if run else [other for other in whole.systems if other not in systems],
    }
    return whole.model_copy(update=changes)


def _require_same(found: np.ndarray, expected: np.ndarray | torch.Tensor, tolerance: float = TOLERANCE) -> None:
    gap = np.abs(found - np.asarray(expected)).max()
    if not gap <= tolerance:
        raise AscError(f"The exported graph differs from the model by {gap:.3f}, so it was not written.")
