"""A run's final weights: the mean over its last epochs, with fresh batch-norm statistics."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import torch
from pytorch_lightning import Trainer
from torch import Tensor, nn

from asc.models.layers import evaluating

BatchNorm = nn.modules.batchnorm._BatchNorm


@dataclass
class WeightAverage:
    """The running mean of a module's parameters at the ends of its last epochs.

    Lightning's WeightAveraging would validate the mean in place of each epoch's weights, and copies the whole module.
    """

    mean: list[Tensor] = field(default_factory=list)
    count: int = 0
    last_epoch: int = 0

    @torch.no_grad()
    def update(self, module: nn.Module, trainer: Trainer, share: float) -> None:
        """Add the module's weights, if this epoch is in the last `share` of all and is not in already."""
        epoch, epochs = trainer.fit_loop.epoch_progress.current.ready, trainer.max_epochs or -1
        if trainer.max_steps > 0 and share:
            epochs = math.ceil(
                trainer.estimated_stepping_batches * trainer.accumulate_grad_batches / trainer.num_training_batches
            )
        if epoch == self.last_epoch or epochs < 0 or epoch <= epochs - math.ceil(share * epochs):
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


def has_taken_last_step(trainer: Trainer) -> bool:
    """Whether a running `fit` is about to end: by its epochs, by its steps, or because a callback has stopped it."""
    epochs = trainer.current_epoch + 1
    stopped = (
        trainer.should_stop and epochs >= (trainer.min_epochs or 0) and trainer.global_step >= (trainer.min_steps or 0)
    )
    out_of_epochs = trainer.is_last_batch and epochs == trainer.max_epochs
    is_fitting = trainer.state.fn == "fit" and not trainer.state.finished
    return is_fitting and (stopped or out_of_epochs or 0 <= trainer.max_steps <= trainer.global_step)


@torch.no_grad()
def recompute_batch_norm(network: nn.Module, layers: Sequence[BatchNorm], batches: Iterable[Tensor]) -> None:
    """Running statistics lag behind the weights and have seen only mixed clips, which costs several points."""
    if not layers:
        return
    momenta, seen = [layer.momentum for layer in layers], 0
    with evaluating(network):
        for layer in layers:
            layer.train().reset_running_stats()
        for batch in batches:
            seen += len(batch)
            for layer in layers:
                layer.momentum = len(batch) / seen  # unlike torch's update_bn, a short last batch counts for less
            network(batch)
    for layer, momentum in zip(layers, momenta, strict=True):
        layer.momentum = momentum
