"""One model as an ONNX graph, with the clip rule, PAE and the mel front end inside."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from asc.components import build
from asc.errors import AscError, require_extra, some_of
from asc.features.frontend import MelFrontEnd
from asc.inference.model import frozen
from asc.inference.model_file import read_for_use, weights_of
from asc.models.classifier import Classifier

TOLERANCE = 0.01


class WaveformClassifier(nn.Module):
    """A classifier with its front end and the clip rule, as one module that can be exported."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier, self.channel_mode = classifier, classifier.spec.channels
        self.front_end: MelFrontEnd = build("features", classifier.spec.features)
        self.length = self.front_end.samples(classifier.spec.clip_seconds)

    def forward(self, waveform: Tensor) -> Tensor:
        """(batch, channels, samples) to probabilities, (batch, classes): the mean over clips that are not silent."""
        if self.channel_mode == 1:
            waveform = waveform.mean(1, keepdim=True)
        clips = self._clips(waveform)
        [features] = self.front_end(clips.flatten(0, 1), [self.channel_mode])
        probabilities = self.classifier(features).reshape(clips.shape[0], clips.shape[1], -1)
        heard = _heard(clips).float()[..., 0]
        return (probabilities * heard).sum(1) / heard.sum(1).clamp_min(1)

    def _clips(self, waveform: Tensor) -> Tensor:
        """The predictor's clips, (batch, clips, channels, length), in closed form: a graph cannot branch."""
        length, samples = self.length, waveform.shape[-1]
        count = torch.sym_max(1, torch.sym_min((2 * samples + length) // (2 * length), (2 * samples - 1) // length - 1))
        total = torch.full((), samples, dtype=torch.int64)
        last = (total - length).clamp_min(0)

        def cut(starts: Tensor) -> Tensor:
            return waveform[:, :, (starts[:, None] + torch.arange(length)) % total].transpose(1, 2)

        clips = cut(torch.minimum(torch.arange(count) * length, last))
        return torch.where(_heard(clips) | (2 * total > 3 * length), clips, cut(last[None]))


def _heard(clips: Tensor) -> Tensor:
    return clips.abs().amax((2, 3), keepdim=True) > 0


def export_onnx(model_file: Path, run: str | None, trust: bool) -> tuple[bytes, str]:
    """The graph, once onnxruntime has reproduced the model with it, and how to call it."""
    require_extra("onnx", "ONNX export", "onnx", "onnxscript", "onnxruntime")
    description, tensors = read_for_use(model_file, trust)
    if all(spec.encoders for name, spec in description.models.items() if name == run or run not in description.models):
        raise AscError("A probe cannot be exported as ONNX. For a small model that can, distil it: asc distill.")
    if run is None and len(description.models) == 1:
        [run] = description.models
    if run not in description.models:
        raise AscError(f"ONNX export takes a single model. Choose with --run from {some_of(description.models, 48)}.")

    model = WaveformClassifier(frozen(description.models[run], weights_of(run, tensors))).eval()
    example = 0.05 * torch.randn(2, 2, 3 * model.length, generator=torch.Generator().manual_seed(0))
    axes = {0: "batch", 2: "samples"} | ({1: "channels"} if model.channel_mode == 1 else {})
    for library in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            model,
            (example,),
            input_names=["waveform"],
            output_names=["probabilities"],
            dynamic_shapes=[axes],
            verbose=False,
        )
    assert program is not None
    rate, channels = model.front_end.sample_rate, min(model.channel_mode, 2)
    facts = {
        "labels": description.labels,
        "sample_rate": rate,
        "channels": channels,
        "synthetic": description.synthetic,
        "clip_seconds": model.classifier.spec.clip_seconds,
        "pick_channels": model.classifier.spec.pick_channels,
    }
    program.model.metadata_props.update({key: json.dumps(value) for key, value in facts.items()})
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the exporting machine's paths

    graph = program.model_proto.SerializeToString()
    _verify(graph, model, example[:1, :channels, : model.length].contiguous())
    classes = len(description.labels)
    return graph, f"waveform (batch, {channels}, samples) at {rate} Hz to probabilities (batch, {classes})"


def _verify(graph: bytes, model: WaveformClassifier, waveform: Tensor) -> None:
    import onnxruntime

    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    gap = np.abs(session.run(None, {"waveform": waveform.numpy()})[0] - model(waveform).numpy()).max()
    if not gap <= TOLERANCE:
        raise AscError(f"The exported graph differs from the model by {gap:.3f}, so it was not written.")
