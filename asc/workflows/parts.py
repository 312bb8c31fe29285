"""Turning a run's settings into Lightning's three objects."""

import logging
import signal
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.loggers.logger import DummyLogger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from asc.components import build, targets_in
from asc.data.corpus_features import CorpusFeatures
from asc.data.datamodule import SceneDataModule
from asc.errors import AscError
from asc.inference.model_file import read_model_file, weights_of
from asc.study.folder import Study
from asc.study.recorder import DurableCheckpointIO
from asc.study.settings import RunSettings
from asc.training.module import SceneModule
from asc.training.student import SoftTargets
from asc.training.transfer import EarlierModel
from asc.workflows.devices import device_of, precision_of
from asc.workflows.init_from import choose_model

_USUAL_HOLDOUT = 0.15
_LIGHTNING = ("pytorch_lightning", "lightning_fabric")


def holdout_of(settings: RunSettings) -> float:
    """Whatever chooses by a validation metric must not see the fold that scores the run."""
    callbacks = [spec for spec in settings.callbacks.values() if spec]
    chooses = any(str(spec.get("monitor")).startswith("val") for spec in callbacks)
    chooses |= any(target.endswith("ReduceLROnPlateau") for target in targets_in(settings.schedule))
    if settings.holdout == "auto":
        may_choose = any(not target.startswith(_LIGHTNING) for target in targets_in(callbacks))
        return _USUAL_HOLDOUT if chooses or may_choose else 0.0
    if chooses and not settings.holdout:
        raise AscError("With holdout=0, a callback or schedule would choose by the fold that scores the run.")
    return settings.holdout


def make_data(settings: RunSettings, corpus: CorpusFeatures) -> SceneDataModule:
    """The run's fold of the corpus."""
    if settings.cropping and not settings.crop:
        raise AscError("cropping=true needs the shape of a crop, as in '+crop={frames:96,hop:96}'.")
    if settings.batch_size < settings.trainer.devices:
        raise AscError("trainer.devices is larger than batch_size, which the devices share.")
    return SceneDataModule(
        corpus,
        fold=settings.fold,
        channels=settings.channels,
        batch_size=settings.batch_size,
        crop=settings.crop if settings.cropping else None,
        excerpts=settings.excerpts,
        holdout=holdout_of(settings),
    )


def make_module(settings: RunSettings) -> SceneModule:
    """The run's module, before it has met its data."""
    # A replayed step could differ from the code: a user's own part may branch or draw numbers in Python.
    parts = [settings.network, settings.normalisation, settings.module, settings.augment, settings.loss]
    all_ours = all(target.startswith(("asc.", "torch.")) for target in targets_in(parts))
    speed = settings.speed
    options: dict[str, Any] = {
        "optimizer": settings.optimizer,
        "scheduler": settings.schedule,
        "loss": settings.loss or None,
        "augmentations": [spec for spec in settings.augment.values() if spec],
        "normalisation": settings.normalisation,
        "average_last": settings.average_last,
        "seed": [settings.seed, 0 if settings.fold == "all" else settings.fold + 1],
        "cuda_graphs": all_ours if speed.cuda_graphs == "auto" else speed.cuda_graphs,
        "compile": speed.compile if all_ours else speed.compile is True,
    }
    if taken := sorted(options.keys() & settings.module.keys()):
        raise AscError(
            f"module.{taken[0]} follows from the run's other settings, which `--cfg job` lists. Set it there."
        )
    if settings.module.get("teachers"):
        assert settings.study is not None
        path = Study(settings.study).soft_targets_file(settings.fold)
        options["soft_targets"] = SoftTargets(**np.load(path)) if path.exists() else None
    module = build("module", settings.module, settings.network, keywords=options)
    if settings.init_from:
        description, tensors = read_model_file(settings.init_from)
        name = choose_model(description.models, settings)
        weights = weights_of(name, tensors)
        module.earlier = EarlierModel(description.models[name], weights, description.labels)
    return module


def make_trainer(settings: RunSettings, folder: Path, callbacks: Sequence[Callback] = ()) -> Trainer:
    """A Trainer with the run's callbacks and loggers, and these further callbacks. Their files go into `folder`."""
    given = settings.trainer.model_dump()
    for name in given.keys() & {"callbacks", "logger"}:
        if given[name]:
            raise AscError(f"Instead of trainer.{name}, choose from {name}=..., or add +{name}.NAME._target_=CLASS.")
    if given.get("fast_dev_run"):
        raise AscError("A run has to finish, so it cannot take trainer.fast_dev_run. Try debug=quick.")
    callbacks = [*(build(f"callbacks.{name}", spec) for name, spec in settings.callbacks.items() if spec), *callbacks]
    loggers = [build(f"logger.{name}", spec, save_dir=str(folder)) for name, spec in settings.logger.items() if spec]
    device, devices = device_of(settings), settings.trainer.devices
    options = {
        "default_root_dir": folder,
        "enable_progress_bar": any(type(one).__name__.endswith("ProgressBar") for one in callbacks),
        "enable_model_summary": False,
        "enable_checkpointing": any(isinstance(one, Checkpoint) for one in callbacks),
        "num_sanity_val_steps": 0,
        "use_distributed_sampler": False,
        "benchmark": True,
        "strategy": "ddp" if devices > 1 else "auto",
        # Hydra's launchers deal with clusters, so Lightning should not.
        "plugins": [LightningEnvironment(), DurableCheckpointIO()],
        **given,
        "accelerator": device.type,
        "devices": [device.index] if device.type == "cuda" and devices == 1 else devices,
        "precision": precision_of(settings),
        "callbacks": callbacks,
        "logger": loggers or (DummyLogger() if settings.callbacks else False),  # some callbacks insist on one
    }
    try:
        return build("trainer", {"_target_": "pytorch_lightning.Trainer"} | options)
    except (MisconfigurationException, AttributeError) as error:
        raise AscError(f"The trainer settings are not valid: {error}") from error


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide Lightning's tips meanwhile, and turn its way of leaving after Ctrl-C or SIGTERM back into Python's."""
    levels = {logger: logger.level for logger in map(logging.getLogger, _LIGHTNING)}
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        with warnings.catch_warnings():
            for logger in levels:
                logger.setLevel(logging.ERROR)
                warnings.filterwarnings("ignore", module=logger.name)
            yield
    except SystemExit as stop:
        raise KeyboardInterrupt from stop
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
        if on_interrupt is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, on_interrupt)
