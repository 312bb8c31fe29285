"""The GPU's fast path. At batch 32 a step is mostly kernel launches, so it is recorded once and replayed."""

import math
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

import torch
from pytorch_lightning import Trainer
from torch import Tensor, nn

Network = Callable[[Tensor], Tensor]
Loss = Callable[[Tensor, Tensor, Network], Tensor]

_WARM_UP_STEPS = 3  # cuDNN picks its algorithms in these, which it cannot do while it is being recorded
_CELLS_THAT_REPAY_COMPILING = 15e9  # of input, over a run: on an H100 it costs 30 s and saves 2 s per 1e9


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    features: Tensor
    targets: Tensor
    loss: Tensor
    gradients: tuple[Tensor, ...]


class StepGraphs:
    """Augmentation, loss and gradients as one CUDA graph per batch size. The optimiser runs as usual."""

    def __init__(self, loss: Loss, network: nn.Module, weights: Iterable[Tensor], compile_from: float) -> None:
        """`weights` include any outside the network, which is compiled if a batch has at least `compile_from` cells."""
        self._loss, self._network, self._compile_from = loss, network, compile_from
        self._weights = [weight for weight in weights if weight.requires_grad]
        self._recordings: dict[int, _Recording] = {}

    def __call__(self, features: Tensor, targets: Tensor) -> Tensor:
        """One step's loss. The gradients are left in the weights."""
        if len(features) not in self._recordings:
            self._recordings[len(features)] = self._record(features.clone(), targets.clone())
        recording = self._recordings[len(features)]
        recording.features.copy_(features)
        recording.targets.copy_(targets)
        recording.graph.replay()
        for weight, gradient in zip(self._weights, recording.gradients, strict=True):
            weight.grad = gradient  # at every step, since Lightning drops the gradients before it validates
        return recording.loss.clone()

    def _record(self, features: Tensor, targets: Tensor) -> _Recording:
        # An epoch's short last batch is not worth a second compilation.
        compiled = features.numel() >= self._compile_from and not self._recordings
        network = torch.compile(self._network, dynamic=False) if compiled else self._network
        autocast = torch.get_autocast_dtype("cuda"), torch.is_autocast_enabled("cuda")

        def step() -> tuple[Tensor, tuple[Tensor, ...]]:
            with torch.autocast("cuda", *autocast, cache_enabled=False):  # a cached cast would go stale
                loss = self._loss(features, targets, network)
            with torch.autocast("cuda", enabled=False):
                gradients = torch.autograd.grad(loss, self._weights, materialize_grads=True)
            # Fused optimisers need each gradient laid out like its weight.
            pairs = zip(self._weights, gradients, strict=True)
            return loss.detach(), tuple(
                gradient if gradient.stride() == weight.stride() else torch.empty_like(weight).copy_(gradient)
                for weight, gradient in pairs
            )

        buffers = [buffer.clone() for buffer in self._network.buffers()]
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_STEPS):
                step()
        with torch.cuda.graph(graph, stream=stream):
            loss, gradients = step()
        for buffer, before in zip(self._network.buffers(), buffers, strict=True):
            buffer.copy_(before)
        return _Recording(graph, features, targets, loss, gradients)


def step_graphs(loss: Loss, network: nn.Module, compile: bool | Literal["auto"], trainer: Trainer) -> StepGraphs | None:
    """None unless the Trainer takes plain steps on one CUDA GPU."""
    simple = trainer.world_size == 1 and trainer.accumulate_grad_batches == 1 and trainer.precision != "16-mixed"
    if trainer.strategy.root_device.type != "cuda" or not simple:
        return None
    repaid = _CELLS_THAT_REPAY_COMPILING / max(trainer.estimated_stepping_batches, 1)
    return StepGraphs(
        loss, network, trainer.lightning_module.parameters(), {"auto": repaid, True: 0, False: math.inf}[compile]
    )
