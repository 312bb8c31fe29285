"""torch's parts of a model as ONNX, each for one clip. They are the very modules that train and predict."""

import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx
import onnxscript.optimizer
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from asc.errors import AscError
from asc.features.base import FrontEnd
from asc.features.exportable import ExportableOperations, resampled
from asc.inference.model import with_embeddings
from asc.inference.novelty import summarise
from asc.inference.onnx.graph import OPSET
from asc.models.classifier import Classifier

_LARGEST_FOLDED = 32  # values; a larger constant that can be computed is left for onnxruntime to compute


class _Part(nn.Module):
    def __init__(self, module: nn.Module | None, compute: Callable[[Tensor], Any]) -> None:
        super().__init__()
        self.module, self.compute = module, compute

    def forward(self, inputs: Tensor) -> Any:
        return self.compute(inputs)


def resampler(shape: tuple[int, int, int], rate: int, new_rate: int, samples: int) -> onnx.ModelProto:
    """From (1, channels, samples) at `rate` to this many `samples` at `new_rate`, as `as_input` fits them."""

    def compute(clip: Tensor) -> Tensor:
        signals = clip[0] if rate == new_rate else resampled(clip[0], rate, new_rate)
        return signals.repeat(1, -(-samples // signals.shape[1]))[None, :, :samples]

    return _optimised(_trace(_Part(None, compute), shape))


def front_end(module: FrontEnd, shape: tuple[int, int, int], channel_modes: Sequence[int]) -> onnx.ModelProto:
    """From (1, channels, samples) to the features and then their summary, for each channel mode in turn."""

    def compute(signal: Tensor) -> list[Tensor]:
        with ExportableOperations():
            return [one for features in module(signal, channel_modes) for one in (features, summarise(features))]

    return _optimised(_trace(_Part(module, compute), shape))


class Networks:
    """Classifiers, from features to probabilities and embeddings. Those that differ only in weights are traced once."""

    def __init__(self) -> None:
        self._traced: dict[str, onnx.ModelProto] = {}

    def of(self, classifier: Classifier) -> onnx.ModelProto:
        """Its input is (1, channels, frames, bands)."""
        spec = classifier.spec
        part = _Part(classifier, lambda features: with_embeddings(classifier, features, len(classifier.starts)))
        key = spec.model_dump_json()
        if key not in self._traced:
            self._traced[key] = _trace(part, (1, spec.channels, spec.frames, spec.bands))
        return _optimised(self._traced[key], part.state_dict())


def _trace(part: _Part, shape: Sequence[int]) -> onnx.ModelProto:
    for library in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                part.eval(), (torch.zeros(shape),), opset_version=OPSET, optimize=False, verbose=False
            )
    except torch.onnx.OnnxExporterError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        reason = str(cause).strip().partition("\n")[0]
        raise AscError(f"This model cannot be exported as ONNX: {reason}") from error
    assert program is not None
    return program.model_proto


def _optimised(traced: onnx.ModelProto, weights: Mapping[str, Tensor] | None = None) -> onnx.ModelProto:
    model = onnx.ModelProto()
    model.CopyFrom(traced)
    for tensor in model.graph.initializer:
        if weights and tensor.name in weights:
            tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name].numpy(), tensor.name))
    return onnxscript.optimizer.optimize(model, output_size_limit=_LARGEST_FOLDED)
