"""A run's final weights: the mean over its last epochs, with fresh batch-norm statistics."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn


class WeightAverage:
    def __init__(self, epochs: int, share: float) -> None:
        self.skipped_epochs = epochs - math.ceil(share * epochs)
        self.mean: list[Tensor] = []

    @torch.no_grad()
    def update(self, module: nn.Module, epochs_done: int) -> None:
        count = epochs_done - self.skipped_epochs
        if count == 1:
            self.mean = [weight.clone() for weight in module.parameters()]
        elif count > 1:
            pairs = zip(self.mean, module.parameters(), strict=True)
            self.mean = [mean.to(weight.device).lerp_(weight, 1 / count) for mean, weight in pairs]

    @torch.no_grad()
    def apply(self, module: nn.Module) -> None:
        for mean, weight in zip(self.mean, module.parameters(), strict=False):
            weight.copy_(mean)


@torch.no_grad()
def recompute_batch_norm(network: nn.Module, batches: Iterable[Tensor]) -> None:
    """Running statistics lag behind the weights and have seen only mixed clips, which costs several points."""
    network.eval()
    layers = [layer for layer in network.modules() if isinstance(layer, nn.modules.batchnorm._BatchNorm)]
    for layer in layers:
        layer.train().reset_running_stats()
    seen = 0
    for batch in batches if layers else []:
        seen += len(batch)
        for layer in layers:
            layer.momentum = len(batch) / seen  # unlike torch's update_bn, a short last batch counts for less
        network(batch)
    network.eval()
