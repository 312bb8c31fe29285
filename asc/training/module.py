"""The LightningModule that trains a network to classify scenes."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.callbacks import StochasticWeightAveraging, WeightAveraging
from torch import Tensor, nn
from torch.nn import functional as F
from torchmetrics import MeanMetric

from asc.components import Spec, build
from asc.data.datamodule import SceneDataModule
from asc.data.seen import training_record
from asc.errors import AscError
from asc.inference.model_file import filed_under, save_classifier, stored_weights
from asc.inference.trained_on import TrainedOn
from asc.models.akcnn import AKCNN
from asc.models.classifier import Classifier, ModelSpec
from asc.models.graph import GraphNetwork, trace
from asc.training.averaging import BatchNorm, WeightAverage, has_taken_last_step, recompute_batch_norm
from asc.training.checks import check_logits
from asc.training.graphs import Network, StepGraphs, step_graphs
from asc.training.optimisation import Factory, make_optimizer, make_scheduler
from asc.training.references import novelty_tensors
from asc.training.transfer import EarlierModel
from asc.user_code import code_checksums

logger = logging.getLogger(__name__)

Batch = tuple[Tensor, Tensor]
Part = nn.Module | Spec
_AVERAGING_CALLBACKS = (StochasticWeightAveraging, WeightAveraging)  # they set the weights in `on_train_end`


class SceneModule(LightningModule):
    """Trains a network on a `SceneDataModule`, under any Trainer.

    It logs `train/loss`, `lr`, `val/loss`, `val/accuracy`, `test/loss` and `test/accuracy`. Before the first step it
    fits the normalisation. After the last it averages the weights, and recomputes the batch-norm statistics on
    clips without augmentation; the last checkpoint has both.

    Each part is an object, or a spec: a dict with a `_target_` and its arguments. Checkpoints keep the specs.

    Args:
        network: From (batch, channels, frames, bands) to logits, (batch, classes).
        optimizer: Makes the optimiser from the parameters. By default AdamW at 0.001.
        scheduler: Makes one of torch's schedulers from the optimiser. Or a function from a step and the number of
            steps to a factor on the learning rate.
        loss: From logits and soft labels, both (batch, classes), to a number. By default cross-entropy.
        augmentations: Each from normalised features and soft labels to the same.
        normalisation: A spec. By default each band is standardised.
        average_last: The final weights are the mean over this share of the epochs.
        seed: Seeds torch for the weights and for each epoch, so that a resumed run ends like an undisturbed one.
        cuda_graphs: On one GPU, record a step and replay it. No part may then branch or draw numbers in Python.
        compile: With `cuda_graphs`, also compile the network; "auto" does so where a run is long enough.

    Attributes:
        classifier: The network with its normalisation, once the module has met its data.
        labels: The classes, in the order of the probabilities.
    """

    classifier: Classifier
    labels: list[str]
    earlier: EarlierModel | None = None  # what `init_from` names

    def __init__(
        self,
        network: Part | None = None,
        *,
        optimizer: Factory | None = None,
        scheduler: Factory | None = None,
        loss: Part | None = None,
        augmentations: Sequence[Part] = (),
        normalisation: Spec | None = None,
        average_last: float = 0.0,
        seed: int | Sequence[int] | None = None,
        cuda_graphs: bool = False,
        compile: bool | Literal["auto"] = False,
    ) -> None:
        super().__init__()
        self._given: dict[str, Any] = {}
        self._keep(network=network, scheduler=scheduler, loss=loss, augmentations=list(augmentations), seed=seed)
        self._keep(optimizer=optimizer or {"_target_": "torch.optim.AdamW", "lr": 1e-3}, average_last=average_last)
        self._keep(normalisation=normalisation or {"_target_": "asc.models.normalisation.Standardise"})
        self._keep(cuda_graphs=cuda_graphs, compile=compile)
        self._average = WeightAverage()
        self._graphs: StepGraphs | None = None
        self._traced: tuple[Spec, dict[str, Tensor]] | None = None
        self._encoder_weights: dict[str, Tensor] | None = None  # of the front end, which belongs to the data
        self._is_ready = self._is_final = self._synthetic = False
        self._trained_on: dict[str, TrainedOn] = {}  # by a corpus's fingerprint and a fold
        self._objects_not_given: list[str] = []  # parts that a checkpoint could not keep

    def forward(self, features: Tensor) -> Tensor:
        """Whole clips before normalisation, (batch, channels, frames, bands), to probabilities, (batch, classes)."""
        return self.classifier(features)

    def save(
        self, path: str | os.PathLike[str], name: str = "model", stored_as: Literal["float16"] | None = None
    ) -> None:
        """Write a model file for `asc.load`, `asc predict` and `asc export`.

        A network that was given as an object is traced, so that the file opens without its code. The file can tell
        unknown audio only if the Trainer's last data is what the module was trained on.

        Args:
            name: The model's name within the file.
            stored_as: "float16" halves the file.
        """
        if not self._is_ready:
            raise AscError("There is nothing to save before the module has been trained.")
        self._traced = None  # the network may have changed in more than its weights
        spec, constants = self._portable_spec()
        if spec.encoders and self._encoder_weights is None:
            raise AscError("A checkpoint does not hold the encoders. Run trainer.validate(module, data), then save.")
        weights = stored_weights(self.classifier, stored_as) | constants
        tensors = filed_under(name, weights) | (self._encoder_weights or {})
        tensors |= TrainedOn.joined(self._trained_on.values() or [TrainedOn()]).tensors()
        data = getattr(self._trainer, "datamodule", None)
        if isinstance(data, SceneDataModule) and _name_of(data) in self._trained_on:
            tensors |= novelty_tensors(name, data)
        save_classifier(Path(path).expanduser(), name, spec, tensors, self.labels, self._synthetic)

    # What a subclass may change.

    def initialise(self, data: SceneDataModule) -> None:
        """What a fresh model takes from its training clips before the first step."""
        if self.earlier:
            self.earlier.copy_into(self.classifier, self.labels)
            return
        self.classifier.normalise.fit(features for features, _ in data.whole_clips(data.train_clips))
        if isinstance(self.classifier.network, AKCNN):  # its weight-normalised layers start from a first batch
            segments, _ = next(iter(data.training_batches()))
            self.classifier.network.initialise_gains(self.classifier.normalise(segments))

    def soft_labels(self, targets: Tensor) -> Tensor:
        """Class numbers, (batch,), to a row of probabilities each."""
        return (targets[:, None] == torch.arange(len(self.labels), device=targets.device)).float()

    def criterion(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The training loss, from logits and augmented soft labels."""
        return self.loss(logits, labels)

    def weight_groups(self) -> list[dict[str, Any]]:
        """Parameter groups for the optimiser. A group's `scale` multiplies its learning rate."""
        return [{"params": list(self.parameters())}]

    # Lightning's hooks.

    def configure_callbacks(self) -> Any:
        """Adds none. This is the last hook before the callbacks' `setup`, where some of them copy the model."""
        if not hasattr(self, "classifier"):
            self.build(self._data, bf16=self.trainer.precision == "bf16-mixed")
        return []

    def setup(self, stage: str) -> None:
        """Initialise the model when it first meets its data. Later data has to be of the same kind."""
        # Made anew each time: after `validate`, their states could not be updated in `fit`.
        names = ("val/loss", "val/accuracy", "test/loss", "test/accuracy")
        self._means: Any = nn.ModuleDict({name: MeanMetric(nan_strategy="disable") for name in names})
        if self._is_ready and stage != "fit" and getattr(self.trainer, "datamodule", None) is None:
            return  # the user's own batches
        SceneModule.configure_callbacks(self)  # a subclass may have replaced it
        data = self._data
        self._check_data(data)
        self._encoder_weights = data.corpus.front_end.stored_weights()
        if not self._is_ready:
            self.to(data.table.device).initialise(data)
            self._is_ready = True
        if stage == "fit":
            self._prepare_training(data)

    def build(self, data: SceneDataModule, bf16: bool) -> None:
        """Make `classifier` in the shape of the data, with fresh weights. This reads no audio."""
        network, normalisation = self._given["network"], self._given["normalisation"]
        if network is None:
            raise AscError("SceneModule needs a network.")
        self._seed(stage=0)
        self.labels, self._synthetic = data.labels, data.corpus.index.corpus.synthetic
        parts = {"network": network if isinstance(network, Mapping) else {}, "normalisation": normalisation}
        code = code_checksums([data.corpus.features, parts])
        self._build_classifier(ModelSpec(**data.clip_facts, **parts, code=code, bf16=bf16))

    def build_loss(self, class_counts: list[int]) -> None:
        """Make the loss and the augmentations, for this many training clips of each class."""
        offered = {"classes": len(class_counts), "class_counts": class_counts}

        def made(setting: str, part: Part) -> Any:
            return build(setting, part, **offered) if isinstance(part, Mapping) else part

        self.loss = made("loss", self._given["loss"] or nn.CrossEntropyLoss())
        self.augmentations = nn.ModuleList(made("augment", part) for part in self._given["augmentations"])

    def configure_optimizers(self) -> Any:
        """The optimiser, and the scheduler if there is one."""
        optimizer = make_optimizer(
            self._given["optimizer"], self.weight_groups(), self.device, bool(self.trainer.gradient_clip_val)
        )
        if not self._given["scheduler"]:
            return optimizer
        steps = self.trainer.estimated_stepping_batches
        return {"optimizer": optimizer, "lr_scheduler": make_scheduler(self._given["scheduler"], optimizer, steps)}

    def on_train_start(self) -> None:
        """On a GPU, prepare the recording of steps."""
        if self._given["cuda_graphs"]:
            self._graphs = step_graphs(self._step_loss, self.classifier.network, self._given["compile"], self.trainer)

    def on_train_epoch_start(self) -> None:
        """Seed the epoch."""
        self._seed(stage=self.current_epoch + 1)
        self._loss_sum.zero_()
        self._batches, self._is_final = 0, False

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        """The loss of an augmented batch of windows."""
        loss = self._graphs(*batch) if self._graphs else self._step_loss(*batch, self.classifier.network)
        self._loss_sum += loss.detach()
        self._batches, self._lr = self._batches + 1, self.trainer.optimizers[0].param_groups[-1]["lr"]
        return loss

    def optimizer_zero_grad(self, *args: Any) -> None:
        """As Lightning's, except for a replayed step."""
        if not self._graphs:  # a graph has already run the backward pass, and overwrites its gradients
            super().optimizer_zero_grad(*args)

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        """As Lightning's, except for a replayed step."""
        if not self._graphs:
            super().backward(loss, *args, **kwargs)

    def on_train_epoch_end(self) -> None:
        """Log the epoch, and add its weights to the average."""
        if self._batches:  # a subclass's own `training_step` logs for itself
            self.log("lr", self._lr, sync_dist=True)
            self.log("train/loss", self._loss_sum / self._batches, prog_bar=True, sync_dist=True)
        self._average.update(self, self.trainer, self._given["average_last"])

    def on_train_end(self) -> None:
        """Take the final weights."""
        self._graphs = None
        self._finalise()

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        """Score whole clips."""
        self._score("val", *batch)

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        """Score whole clips."""
        self._score("test", *batch)

    def predict_step(self, batch: Batch, batch_idx: int) -> Tensor:
        """Probabilities, (batch, classes)."""
        return self(batch[0])

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Add what rebuilds the model without its data."""
        averaged_elsewhere = any(isinstance(one, _AVERAGING_CALLBACKS) for one in self.trainer.callbacks)  # type: ignore[attr-defined]
        if has_taken_last_step(self.trainer) and not averaged_elsewhere:
            self._finalise()  # checkpoints are written before `on_train_end`
            checkpoint["state_dict"] = self.state_dict()
        facts: dict[str, Any] = {"labels": self.labels, "synthetic": self._synthetic, "is_final": self._is_final}
        facts["trained_on"] = sorted(self._trained_on)
        facts["clips"] = {name: one.tensors() for name, one in self._trained_on.items()}
        facts["objects"] = [name for name in self._given if name not in (*self.hparams, "network")]
        checkpoint["asc"] = facts | {"spec": self.classifier.spec.model_dump(), "average": vars(self._average)}
        if not self.classifier.spec.network:
            with suppress(AscError):  # `load_from_checkpoint` then has to be given the network
                spec, constants = self._portable_spec()
                checkpoint["asc"] |= {"traced": spec.model_dump(), "constants": constants}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Rebuild the model, or check that it is the one that is there."""
        stored, weights = checkpoint["asc"], checkpoint["state_dict"]
        spec = stored["spec"]
        if self._given["network"] is None:
            if "traced" not in stored:
                raise AscError("This checkpoint needs its network: load_from_checkpoint(path, network=...).")
            spec = stored["traced"]
            weights |= {f"classifier.{key}": tensor for key, tensor in stored["constants"].items()}
        self.labels, self._synthetic, self._is_final = stored["labels"], stored["synthetic"], stored["is_final"]
        for name in stored["trained_on"]:
            self._trained_on.setdefault(name, TrainedOn.read(stored.get("clips", {}).get(name, {})))
        vars(self._average).update(stored["average"])
        if self._is_ready:
            self.classifier.spec = ModelSpec(**spec)
            self._check_data(self._data)
        else:
            self._build_classifier(ModelSpec(**spec))
            self._is_ready, self._objects_not_given = True, [name for name in stored["objects"] if name in self.hparams]
        own = self.state_dict()
        for key in [key for key in weights if key not in own and not key.startswith("classifier.")]:
            del weights[key]  # of the loss and the augmentations, which are only built for training

    # The rest is private.

    @property
    def _data(self) -> SceneDataModule:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, SceneDataModule):
            raise AscError("SceneModule takes its data from a SceneDataModule, as in trainer.fit(module, data).")
        return data

    def _keep(self, **arguments: Any) -> None:
        """Plain values become hyperparameters. Objects do not, so that checkpoints load with `weights_only`."""
        self._given |= arguments
        for name, value in arguments.items():
            with suppress(TypeError):
                self.hparams[name] = json.loads(json.dumps(value))
        self._log_hyperparams = True

    def _prepare_training(self, data: SceneDataModule) -> None:
        if isinstance(self.classifier.network, GraphNetwork):
            raise AscError(
                "To train on from this checkpoint, give its network: load_from_checkpoint(path, network=...)."
            )
        for name in self._objects_not_given:
            logger.warning(f"The checkpoint was trained with its own {name}. Unless you gave it again, it is not used.")
        self.build_loss(np.bincount(data.manifest.targets[data.train_clips], minlength=len(self.labels)).tolist())
        self._trained_on[_name_of(data)] = training_record(data.manifest, data.fold, data.corpus.index.as_version1)
        if data.corpus.seen:
            self._trained_on["earlier"] = data.corpus.seen.trained_on
        # Summed in place and logged once: logging each step would cost a GPU several percent.
        self._loss_sum, self._batches = torch.zeros((), device=data.table.device), 0
        # A layer that the user has put into evaluation mode is frozen, and keeps its statistics.
        self._norms = [one for one in self.classifier.network.modules() if isinstance(one, BatchNorm) and one.training]

    def _seed(self, stage: int) -> None:
        """Stage 0 draws the weights, and stage n the nth epoch. No random state carries over."""
        if self._given["seed"] is not None:
            entropy = [*np.atleast_1d(self._given["seed"]).tolist(), stage]
            torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))

    def _build_classifier(self, spec: ModelSpec) -> None:
        network = self._given["network"]
        classifier = Classifier(spec, network if isinstance(network, nn.Module) else None)
        try:
            check_logits(classifier)
        except AscError as error:
            if not spec.channels_last or "view size is not compatible" not in str(error):
                raise
            return self._build_classifier(spec.model_copy(update={"channels_last": False}))
        self.classifier = classifier

    def _check_data(self, data: SceneDataModule) -> None:
        own = vars(self.classifier.spec) | {"labels": self.labels}
        for name, value in (data.clip_facts | {"labels": data.labels}).items():
            if own[name] != value:
                raise AscError(f"This module was made for {name}={own[name]}, and the data has {value}.")
        corpus = data.manifest.fingerprint
        if data.fold != "all" and any(one.startswith(corpus) for one in self._trained_on.keys() - {_name_of(data)}):
            logger.warning(f"This module has trained on fold {data.fold}, so its scores there are too high.")

    def _portable_spec(self) -> tuple[ModelSpec, dict[str, Tensor]]:
        """The spec with a network that can be built from it, and the weights that this adds."""
        spec = self.classifier.spec
        if spec.network:
            return spec, {}
        self._traced = self._traced or trace(
            self.classifier.network, (spec.channels, self.classifier.window, spec.bands)
        )
        constants = {f"network.{key}": tensor for key, tensor in self._traced[1].items()}
        return spec.model_copy(update={"network": self._traced[0], "bf16": False, "channels_last": False}), constants

    def _step_loss(self, features: Tensor, targets: Tensor, network: Network) -> Tensor:
        features, labels = self.classifier.normalise(features), self.soft_labels(targets)
        for augment in self.augmentations:
            features, labels = augment(features, labels)
        return self.criterion(network(features).float(), labels)

    def _score(self, split: str, features: Tensor, targets: Tensor) -> None:
        probabilities = self(features)
        losses = F.nll_loss(probabilities.clamp_min(1e-15).log(), targets, reduction="none")
        for name, values in [(f"{split}/loss", losses), (f"{split}/accuracy", probabilities.argmax(1) == targets)]:
            self._means[name].update(values.float())
            self.log(name, self._means[name], batch_size=len(targets), prog_bar=True)

    def _finalise(self) -> None:
        if not self._is_final:
            self._average.update(self, self.trainer, self._given["average_last"])
            self._average.apply(self)
            self._seed(stage=(self.trainer.max_epochs or 0) + 1)
            batches = (self.classifier.normalise(features) for features, _ in self._data.training_batches())
            with self.trainer.precision_plugin.forward_context():
                recompute_batch_norm(self.classifier.network, self._norms, batches)
            self._is_final, self._traced = True, None


def _name_of(data: SceneDataModule) -> str:
    return f"{data.manifest.fingerprint} {data.fold}"
