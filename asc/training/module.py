"""The LightningModule that trains a classifier by a recipe."""

import math
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn import functional as F

from asc.components import build
from asc.data.datamodule import SceneDataModule
from asc.errors import AscError
from asc.models.classifier import Classifier
from asc.study.settings import RunSettings
from asc.training.averaging import WeightAverage
from asc.training.graphs import Network, StepGraphs, step_graphs


class Diverged(AscError):
    """Going on from a checkpoint would only diverge again."""


def seed_stage(settings: RunSettings, stage: int) -> None:
    """Stage 0 draws the weights, stage n the nth epoch. No state carries over, so a resumed run is the same."""
    fold = 0 if settings.fold == "all" else settings.fold + 1
    torch.manual_seed(int(np.random.SeedSequence([settings.seed, fold, stage]).generate_state(1)[0]))


class SceneModule(LightningModule):
    """Trains on windows and validates on whole clips. Nothing waits for the device within an epoch."""

    # Summed in place. A small tensor kept from each batch would pin the freed batches' memory around it.
    _train_loss: Tensor
    _val_sums: Tensor  # loss, hits, clips

    def __init__(self, classifier: Classifier, settings: RunSettings) -> None:
        super().__init__()
        self.classifier, self.settings = classifier, settings
        specs = {name: spec for name, spec in settings.augment.items() if spec}
        self.augmentations = nn.ModuleList(build(f"augment.{name}", spec) for name, spec in specs.items())
        self.schedule = build("schedule", settings.schedule) if settings.schedule else None
        self.average = WeightAverage(settings.trainer.max_epochs, settings.average_last)
        self.curves: list[dict[str, float]] = []  # a row per finished epoch
        self._optimizer_state: dict[str, Any] | None = None
        self._graphs: StepGraphs | None = None

    def forward(self, maps: Tensor) -> Tensor:
        return self.classifier(maps)

    def rehearse(self) -> None:
        """Whatever could fail for a wrong setting. A command calls this before its first run."""
        self.configure_optimizers()

    def connect(self, data: SceneDataModule) -> None:
        """Called before a run starts or goes on."""

    def initialise(self, data: SceneDataModule) -> None:
        """What a fresh model takes from its training clips before the first step."""
        self.classifier.normalise.fit(maps for maps, _ in data.whole_clips(data.train_clips))

    def loss(self, maps: Tensor, targets: Tensor, network: Network) -> Tensor:
        maps, labels = self.classifier.normalise(maps), self.labels(targets)
        for augment in self.augmentations:
            maps, labels = augment(maps, labels)
        return self.criterion(network(maps).float(), labels)

    def labels(self, targets: Tensor) -> Tensor:
        return (targets[:, None] == torch.arange(self.classifier.blueprint.classes, device=targets.device)).float()

    def criterion(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits, labels)

    def weight_groups(self) -> list[dict[str, Any]]:
        """For the optimiser. A group's `scale` multiplies its rate."""
        return [{"params": list(self.parameters())}]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        fast = {"fused" if self.device.type == "cuda" else "foreach": True}
        self.optimizer = build("optimizer", self.settings.optimizer, self.weight_groups(), **fast)
        self.base_rate = self.rate = self.optimizer.defaults["lr"]
        if self._optimizer_state:
            self.optimizer.load_state_dict(self._optimizer_state)
        return self.optimizer

    def on_train_start(self) -> None:
        self._graphs = step_graphs(self.loss, self.classifier.network, self.settings, self.trainer)

    def on_train_end(self) -> None:
        self._graphs = None

    def on_train_epoch_start(self) -> None:
        seed_stage(self.settings, len(self.curves) + 1)
        self._train_loss, self._val_sums = torch.zeros((), device=self.device), torch.zeros(3, device=self.device)

    def on_train_batch_start(self, batch: Any, index: int) -> None:
        if self.schedule:
            batches = int(self.trainer.num_training_batches)
            step, total = len(self.curves) * batches + index, self.settings.trainer.max_epochs * batches
            self.rate = self.base_rate * self.schedule(step, total)
        for group in self.optimizer.param_groups:
            group["lr"] = self.rate * group.get("scale", 1)

    def training_step(self, batch: tuple[Tensor, Tensor], index: int) -> Tensor:
        loss = self._graphs(*batch) if self._graphs else self.loss(*batch, self.classifier.network)
        self._train_loss += loss.detach()
        return loss

    def optimizer_zero_grad(self, *args: Any) -> None:
        if not self._graphs:  # a graph has already run the backward pass, and overwrites its gradients
            super().optimizer_zero_grad(*args)

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        if not self._graphs:
            super().backward(loss, *args, **kwargs)

    def validation_step(self, batch: tuple[Tensor, Tensor], index: int) -> None:
        maps, targets = batch
        probabilities = self(maps)
        loss = F.nll_loss(probabilities.clamp_min(1e-15).log(), targets, reduction="none")
        self._val_sums += torch.stack([loss, probabilities.argmax(1) == targets, torch.ones_like(loss)]).sum(1)

    def on_train_epoch_end(self) -> None:
        train_loss = float(self.trainer.strategy.reduce(self._train_loss)) / self.trainer.num_training_batches
        row = {"epoch": len(self.curves) + 1, "lr": self.rate, "train/loss": train_loss}
        loss, hits, clips = self.trainer.strategy.reduce(self._val_sums, reduce_op="sum").tolist()
        if clips:
            row["val/loss"], row["val/accuracy"] = loss / clips, hits / clips
        if not all(map(math.isfinite, row.values())):
            raise Diverged(f"The loss became NaN or infinite in epoch {row['epoch']}. Try a lower optimizer.lr.")
        self.curves.append(row)
        self.average.update(self, len(self.curves))

    def progress_state(self) -> dict[str, Any]:
        """All that is needed to go on after this epoch, as tensors and plain types."""
        state = {"weights": self.state_dict(), "optimizer": self.optimizer.state_dict()}
        return state | {"average": self.average.mean, "curves": self.curves}

    def restore(self, state: dict[str, Any]) -> None:
        self.load_state_dict(state["weights"])
        self._optimizer_state, self.average.mean, self.curves = state["optimizer"], state["average"], state["curves"]
