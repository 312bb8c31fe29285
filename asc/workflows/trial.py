"""Training one trial of a search. It saves no model and no checkpoint, and stops early if it lags behind."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from pytorch_lightning import Callback, LightningModule, Trainer

from asc.data.datamodule import SceneDataModule
from asc.data.manifest import Manifest
from asc.evaluation.metrics import Sample
from asc.progress import Advance
from asc.study.recorder import Diverged
from asc.study.settings import RunSettings
from asc.workflows.parts import make_module, make_trainer, quiet_lightning
from asc.workflows.run import classify, served
from asc.workflows.search_folder import Metric, Trial

_REDUCTION = 3


class Pruned(Exception):
    """Ends a trial at once. Lightning's own way of stopping would still compute the final weights."""


class Pruner(Callback):
    """Asynchronous successive halving: at each rung, a trial goes on only if it is in the best third so far.

    Optuna's pruners keep their state in its storage, which cannot tell a killed trial from a running one.
    """

    def __init__(
        self, trial: Trial, metric: Metric, rungs: Sequence[int], rivals: Callable[[], list[Trial]], advance: Advance
    ) -> None:
        self.trial, self.metric, self.rungs, self.rivals, self.advance = trial, metric, rungs, rivals, advance

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        """Count the epoch, and raise `Diverged` or `Pruned` if it should be the last."""
        self.advance(1)
        epoch = self.trial.epochs = trainer.current_epoch + 1
        metrics = {name: float(value) for name, value in trainer.callback_metrics.items()}
        if not math.isfinite(metrics.get("train/loss", 0) + metrics.get("val/loss", 0)):
            raise Diverged("The loss became NaN or infinite.")
        if epoch not in self.rungs or epoch == trainer.max_epochs or "val/loss" not in metrics:
            return
        own = self.trial.rungs[epoch] = _objective(self.metric, metrics["val/loss"], metrics["val/accuracy"])
        others = [rival.rungs[epoch] for rival in self.rivals() if epoch in rival.rungs]
        places = max(1, (len(others) + 1) // _REDUCTION)
        if self.trial.number > 0 and sum(other < own for other in others) >= places:
            raise Pruned


def rungs_of(epochs: int) -> list[int]:
    """A ninth and a third of the epochs, rounded up."""
    return [math.ceil(epochs / _REDUCTION**2), math.ceil(epochs / _REDUCTION)]


@quiet_lightning()
def train_trial(settings: RunSettings, data: SceneDataModule, folder: Path, pruner: Pruner) -> None:
    """Fill in the scores of the pruner's trial, from the weights as a run would store them."""
    trial, module = pruner.trial, make_module(settings)
    make_trainer(settings, folder, [pruner]).fit(module, data)
    model, manifest = served(module, settings, data)[0], data.manifest
    probabilities = classify(model, data, data.val_clips)
    if not np.isfinite(probabilities).all():
        raise Diverged("The final weights give NaN.")
    scores = sample_of(manifest, data.val_clips).scores(probabilities)
    if len(clips := set_aside_clips(data)):
        hits = classify(model, data, clips).argmax(1) == manifest.targets[clips]
        trial.set_aside = "".join(map(str, hits.astype(int)))
    trial.accuracy, trial.log_loss = scores["accuracy"], scores["log_loss"]
    trial.objective = _objective(pruner.metric, scores["log_loss"], scores["accuracy"])


def set_aside_clips(data: SceneDataModule) -> np.ndarray:
    """The fold's clips by name, so that a trial's hits still fit when the corpus's list has been sorted anew."""
    return np.array(sorted(data.manifest.val(data.fold), key=lambda clip: data.manifest.clips[clip].filename), int)


def sample_of(manifest: Manifest, clips: np.ndarray) -> Sample:
    """For the scores of the clips with these numbers."""
    return Sample(manifest.targets[clips], manifest.group_numbers[clips], len(manifest.labels))


def _objective(metric: Metric, log_loss: float, accuracy: float) -> float:
    return log_loss if metric == "log_loss" else -accuracy
