"""One run, from cached features to its model file and predictions."""

import logging
import platform
import time
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from asc import hardware
from asc.components import build
from asc.console import note, progress
from asc.data.datamodule import SceneDataModule
from asc.errors import AscError, describe_error
from asc.files import write_array
from asc.inference.cost import cost_of
from asc.inference.model_file import save_classifier, stored_weights
from asc.inference.served import Served
from asc.models.backbone import Backbone
from asc.models.classifier import Classifier
from asc.study.folder import Study
from asc.study.run import Run
from asc.study.settings import RunSettings
from asc.study.tracking import tracked
from asc.training.assembly import blueprint_of, corpus_of, device_of, precision_of, try_classifier
from asc.training.averaging import recompute_batch_norm
from asc.training.callbacks import AdvanceBar, EpochRecorder
from asc.training.devices import other_ranks
from asc.training.module import Diverged, SceneModule, seed_stage
from asc.training.pretrained import PretrainedModule

_LIBRARIES = ("asc-lab", "torch", "torchaudio", "pytorch-lightning", "numpy", "av", "soxr")
_AUTOCAST = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}

for _library in ("pytorch_lightning", "lightning_fabric"):
    logging.getLogger(_library).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module=_library)


def rehearse(settings: RunSettings) -> None:
    """Build every part of a run, so that a wrong setting stops a sweep before its first model."""
    classifier = try_classifier(blueprint_of(settings, corpus_of(settings)))
    module = build("module", settings.module, classifier, settings)
    module.rehearse()
    if isinstance(classifier.network, Backbone) and not isinstance(module, PretrainedModule):
        note(f"{classifier.network.name} starts from random weights: only experiment=pretrained loads its own.")
    make_trainer(settings, settings.trainer.max_epochs, [])
    _try_serving(classifier, settings)


def _try_serving(classifier: Classifier, settings: RunSettings) -> None:
    """What follows the last epoch, on a blank clip."""
    blueprint, device = classifier.blueprint, device_of(settings)
    try:
        weights = stored_weights(classifier, settings.stored_as)
        Served(blueprint, weights, device)(
            torch.zeros(1, blueprint.channels, blueprint.frames, blueprint.bands).to(device)
        )
        cost_of(classifier.eval(), weights)
    except Exception as error:  # the user's own network may raise anything
        raise AscError(
            f"The network would train, but could not be served afterwards ({describe_error(error)}). "
            "If it fails only in bf16, add trainer.precision=32."
        ) from error


def make_trainer(settings: RunSettings, epochs: int, callbacks: Sequence[Callback]) -> Trainer:
    device, devices = device_of(settings), settings.trainer.devices
    if "callbacks" in settings.trainer.model_dump():
        raise AscError("trainer.callbacks is not supported.")
    options: dict[str, Any] = {
        "logger": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "enable_checkpointing": any(isinstance(callback, EpochRecorder) for callback in callbacks),
        "num_sanity_val_steps": 0,
        "use_distributed_sampler": False,
        "benchmark": True,
        "strategy": "ddp" if devices > 1 else "auto",
        "plugins": [LightningEnvironment()],  # Hydra's launchers deal with clusters, so Lightning should not
        **settings.trainer.model_dump(),
        "accelerator": device.type,
        "devices": [device.index] if device.type == "cuda" and devices == 1 else devices,
        "precision": precision_of(settings),
        "max_epochs": epochs,
        "callbacks": list(callbacks),
    }
    try:
        return Trainer(**options)
    except (TypeError, ValueError, MisconfigurationException) as error:
        raise AscError(f"The trainer settings are not valid: {error}") from error


def assemble(settings: RunSettings, run: Run) -> tuple[SceneModule, SceneDataModule, EpochRecorder]:
    """The run as its last finished epoch left it, or freshly initialised."""
    corpus = corpus_of(settings)
    seed_stage(settings, 0)
    classifier = Classifier(blueprint_of(settings, corpus)).to(corpus.device)
    module: SceneModule = build("module", settings.module, classifier, settings)
    data = SceneDataModule(corpus, classifier, settings)
    module.connect(data)
    recorder = EpochRecorder(run, module)
    recorder.resume()
    if not module.curves:
        module.initialise(data)
    return module, data, recorder


def fit(module: SceneModule, data: SceneDataModule, callbacks: Sequence[Callback]) -> None:
    epochs = module.settings.trainer.max_epochs - len(module.curves)
    try:
        make_trainer(module.settings, epochs, callbacks).fit(module, datamodule=data)
        if len(module.curves) < module.settings.trainer.max_epochs:
            raise AscError(
                f"The trainer settings ended it after {len(module.curves)} epochs, before trainer.max_epochs."
            )
    except SystemExit as stop:  # how Lightning leaves after Ctrl-C or SIGTERM, even with status 0
        raise KeyboardInterrupt from stop
    finally:
        data.trainer = None  # what follows runs in this process alone, on every clip


def train_run(settings: RunSettings, study: Study, overrides: Sequence[str], title: str) -> None:
    """Train, or go on from the last finished epoch. The caller holds the run's lock."""
    started = time.monotonic()
    run, manifest = study.run(settings.name), corpus_of(settings).manifest
    module, data, recorder = assemble(settings, run)
    if module.curves:
        note(f"{title} goes on after epoch {len(module.curves)}")
    config = settings.model_dump(mode="json") | {"member": settings.member, "synthetic": manifest.synthetic}
    identity: dict[str, Any] = {
        "name": run.name,
        "group": study.name,
        "tags": ["synthetic"] * manifest.synthetic,
        "config": config,
    }
    with (
        tracked(settings.wandb, run.folder, run_id=recorder.tracking_id, job_type="train", **identity) as tracker,
        progress(title, settings.trainer.max_epochs, len(module.curves)) as advance,
    ):
        recorder.log_to(tracker)
        if len(module.curves) < settings.trainer.max_epochs:
            with other_ranks(run, settings.trainer.devices):
                fit(module, data, [AdvanceBar(advance), recorder])
        _finalise(module, data)
        held_out = {"val": data.val_clips, "test": manifest.test}
        blueprint, weights = module.classifier.blueprint, stored_weights(module.classifier, settings.stored_as)
        # Scored as the model file will serve it.
        probabilities = _predict(Served(blueprint, weights, data.maps.device), data, held_out)
        accuracy = {
            split: float((probabilities[split].argmax(1) == manifest.targets[clips]).mean())
            for split, clips in held_out.items()
            if (manifest.targets[clips] >= 0).any()
        }
        tracker.summary.update({f"final/{split}_accuracy": score for split, score in accuracy.items()})

        # All is saved before W&B is closed, which may take long.
        seconds = round(recorder.seconds_before + time.monotonic() - started, 1)
        identity = {
            "member": settings.member,
            "fold": settings.fold,
            "axes": settings.axes,
            "overrides": list(overrides),
        }
        save_classifier(run.model_file, run.name, blueprint, weights, manifest)
        cost = cost_of(module.classifier.eval(), weights)._asdict()
        run.write_record(identity | {"accuracy": accuracy, "seconds": seconds, "cost": cost} | _environment(settings))
        write_array(run.example_file, data.maps.gather(data.maps.first_frames[:1], data.maps.frames)[0].cpu().numpy())
        run.write_predictions(manifest, np.concatenate([*held_out.values()]), np.concatenate([*probabilities.values()]))


def _finalise(module: SceneModule, data: SceneDataModule) -> None:
    settings, classifier, device = module.settings, module.classifier, data.maps.device
    module.to(device)
    module.average.apply(module)
    seed_stage(settings, settings.trainer.max_epochs + 1)
    dtype = _AUTOCAST.get(precision_of(settings))
    with torch.autocast(device.type, dtype, enabled=dtype is not None):
        recompute_batch_norm(classifier.network, (classifier.normalise(maps) for maps, _ in data.train_dataloader()))


def _predict(served: Served, data: SceneDataModule, splits: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each split has its own batches, so no test clip touches a validation row."""
    probabilities = {split: data.classify(served, clips) for split, clips in splits.items()}
    numbers = [*map(torch.from_numpy, probabilities.values()), *served.classifier.state_dict().values()]
    if not all(values.isfinite().all() for values in numbers):
        raise Diverged("The final weights give NaN. Try a lower optimizer.lr.")
    return probabilities


def _environment(settings: RunSettings) -> dict[str, Any]:
    versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    return {
        "hardware": hardware.describe(device_of(settings)),
        "precision": precision_of(settings),
        "versions": versions,
    }
