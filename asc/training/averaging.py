"""A run's final weights: the mean over its last epochs, with fresh batch-norm statistics."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


class WeightAverage:
    """The running mean of a module's parameters at the ends of epochs.

    Lightning's WeightAveraging would validate the mean in place of each epoch's weights, and copies the whole module.
    """

    def __init__(self) -> None:
        self.mean: list[Tensor] = []
        self.count = self.last_epoch = 0

    @torch.no_grad()
    def update(self, module: nn.Module, epoch: int) -> None:
        """Add the module's weights, unless this epoch's are in already."""
        if epoch == self.last_epoch:
            return
        self.count, self.last_epoch = self.count + 1, epoch
        if self.count == 1:
            self.mean = [weight.clone() for weight in module.parameters()]
        else:
            pairs = zip(self.mean, module.parameters(), strict=True)
            self.mean = [mean.to(weight.device).lerp_(weight, 1 / self.count) for mean, weight in pairs]

    @torch.no_grad()
    def apply(self, module: nn.Module) -> None:
        """Give the module the mean, and start anew."""
        for mean, weight in zip(self.mean, module.parameters(), strict=False):
            weight.copy_(mean)
        self.mean, self.count = [], 0


@torch.no_grad()
def recompute_batch_norm(network: nn.Module, batches: Iterable[Tensor]) -> None:
    """Running statistics lag behind the weights and have seen only mixed clips, which costs several points."""
    network.eval()
    layers = [layer for layer in network.modules() if isinstance(layer, nn.modules.batchnorm._BatchNorm)]
    momenta, seen = [layer.momentum for layer in layers], 0
    if not layers:
        return
    for layer in layers:
        layer.train().reset_running_stats()
    for batch in batches:
        seen += len(batch)
        for layer in layers:
            layer.momentum = len(batch) / seen  # unlike torch's update_bn, a short last batch counts for less
        network(batch)
    for layer, momentum in zip(layers, momenta, strict=True):
        layer.eval().momentum = momentum
