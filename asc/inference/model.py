"""A trained classifier in its fastest form. Studies are scored through it, so they report what is served."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval, parametrize

from asc import hardware
from asc.models.classifier import Classifier, ModelSpec
from asc.models.convolution import SameConv2d
from asc.models.layers import set_memory_format


class InferenceModel:
    """A frozen classifier on `device`. It runs in bf16 if it was trained so and the device supports that."""

    def __init__(self, spec: ModelSpec, weights: Mapping[str, Tensor], device: torch.device) -> None:
        self.classifier = frozen(spec, weights).to(device)
        self.bf16 = spec.bf16 and hardware.has_bf16(device)
        if self.bf16:
            for module in self.classifier.modules():
                if isinstance(module, nn.Linear):
                    module.forward = _in_float32(module.forward)  # type: ignore[method-assign]
                elif type(module) in (nn.Conv2d, SameConv2d):
                    module.to(torch.bfloat16)  # or autocast would convert the weights at every call

    @torch.inference_mode()
    def __call__(self, features: Tensor) -> Tensor:
        """The features of whole clips, (batch, channels, frames, bands), to probabilities, (batch, classes)."""
        with torch.autocast(features.device.type, torch.bfloat16, enabled=self.bf16):
            return self.classifier(features)

    @torch.inference_mode()
    def with_embeddings(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The probabilities, and embeddings of length 1, (batch, dimensions)."""
        return with_embeddings(self, features, len(self.classifier.starts))


def with_embeddings(classify: Callable[[Tensor], Tensor], features: Tensor, crops: int) -> tuple[Tensor, Tensor]:
    """What `classify` gives, and the embeddings.

    An embedding is the input of the last dense layer, averaged over the clip's crops. A network that does not
    end in one has only its log probabilities to give.
    """
    with _DenseInputs() as seen:
        probabilities = classify(features)
    if seen.last is None or seen.last.shape[:-1] != (len(features) * crops,):
        logs = probabilities.clamp_min(1e-12).log()
        return probabilities, nn.functional.normalize(logs - logs.mean(1, keepdim=True), dim=1)
    return probabilities, nn.functional.normalize(seen.last.float().unflatten(0, (-1, crops)).mean(1), dim=1)


class _DenseInputs(torch.overrides.TorchFunctionMode):
    """Keeps what the last dense layer was given. Unlike a hook, it sees traced networks, and only its own thread."""

    last: Tensor | None = None

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if args and (function is nn.functional.linear or function is torch.ops.aten.linear.default):
            self.last = args[0]
        return function(*args, **(kwargs or {}))


def frozen(spec: ModelSpec, weights: Mapping[str, Tensor]) -> Classifier:
    """In float32, with weight normalisation and batch normalisation folded into the weights."""
    with torch.random.fork_rng([]):  # building draws weights, which should not disturb the caller's stream
        classifier = Classifier(spec)
    classifier.load_state_dict(weights)
    classifier.eval()
    for module in list(classifier.modules()):
        if parametrize.is_parametrized(module, "weight"):
            parametrize.remove_parametrizations(module, "weight")
    for layers in [module for module in classifier.modules() if type(module) is nn.Sequential]:
        for index, (convolution, norm) in enumerate(pairwise(list(layers))):
            if (
                type(convolution) in (nn.Conv2d, SameConv2d)
                and type(norm) is nn.BatchNorm2d
                and norm.track_running_stats
            ):
                layers[index], layers[index + 1] = fuse_conv_bn_eval(cast(nn.Conv2d, convolution), norm), nn.Identity()
    for module in classifier.modules():
        if spec.bf16 and isinstance(module, nn.Conv2d):
            module.bfloat16().float()  # so that hardware without bf16, and ONNX, use the very same weights
    if spec.channels_last:
        set_memory_format(classifier.network, torch.channels_last)
    return classifier.requires_grad_(False)


def _in_float32(dense: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Logits rounded to bf16 would move probabilities by a point. The layer stays: others may read its weights."""

    def forward(inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, enabled=False):
            return dense(inputs.float())

    return forward
