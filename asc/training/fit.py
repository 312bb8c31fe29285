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
from asc.console import progress
from asc.data.datamodule import SceneDataModule
from asc.errors import AscError
from asc.inference.model_file import save_classifier
from asc.inference.served import Served
from asc.models.classifier import Classifier
from asc.study.folder import Study
from asc.study.settings import RunSettings
from asc.study.tracking import tracked
from asc.training.assembly import blueprint_of, corpus_of, device_of, precision_of, try_classifier
from asc.training.averaging import recompute_batch_norm
from asc.training.callbacks import AdvanceBar, EpochRecorder
from asc.training.module import Diverged, SceneModule, seed_stage

_LIBRARIES = ("asc-lab", "torch", "torchaudio", "pytorch-lightning", "numpy", "soundfile", "soxr")
_AUTOCAST = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}

for _library in ("pytorch_lightning", "lightning_fabric"):
    logging.getLogger(_library).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module=_library)


def rehearse(settings: RunSettings) -> None:
    """Build every part of a run, so that a wrong setting stops a sweep before its first model."""
    classifier = try_classifier(blueprint_of(settings, corpus_of(settings)))
    build("module", settings.module, classifier, settings).configure_optimizers()
    make_trainer(settings, settings.trainer.max_epochs, [])


def make_trainer(settings: RunSettings, epochs: int, callbacks: Sequence[Callback]) -> Trainer:
    options: dict[str, Any] = {
        "logger": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "enable_checkpointing": any(isinstance(callback, EpochRecorder) for callback in callbacks),
        "num_sanity_val_steps": 0,
        "use_distributed_sampler": False,
        "benchmark": True,
        "plugins": [LightningEnvironment()],  # Hydra's launchers deal with clusters, so Lightning should not
        **settings.trainer.model_dump(),
        "accelerator": device_of(settings).type,
        "precision": precision_of(settings),
        "max_epochs": epochs,
        "callbacks": list(callbacks),
    }
    try:
        return Trainer(**options)
    except (TypeError, ValueError, MisconfigurationException) as error:
        raise AscError(f"The trainer settings are not valid: {error}") from error


def train_run(settings: RunSettings, study: Study, overrides: Sequence[str], title: str) -> None:
    """Train, or go on from the last finished epoch. The caller holds the run's lock."""
    started = time.monotonic()
    run, corpus = study.run(settings.name), corpus_of(settings)
    manifest = corpus.manifest
    seed_stage(settings, 0)
    classifier = Classifier(blueprint_of(settings, corpus)).to(corpus.device)
    module: SceneModule = build("module", settings.module, classifier, settings)
    data = SceneDataModule(corpus, classifier, settings.fold, settings.batch_size)
    data.setup()
    recorder = EpochRecorder(run, module)
    recorder.resume()
    if not module.curves:
        module.initialise(data)

    columns = {"member": settings.member, "synthetic": manifest.synthetic}
    with tracked(
        settings.wandb,
        run.folder,
        run_id=recorder.tracking_id,
        name=run.name,
        group=study.name,
        job_type="train",
        tags=["synthetic"] * manifest.synthetic,
        config=settings.model_dump(mode="json") | columns,
    ) as tracker:
        recorder.log_to(tracker)
        epochs = settings.trainer.max_epochs
        with progress(title, epochs, len(module.curves)) as advance:
            trainer = make_trainer(settings, epochs - len(module.curves), [AdvanceBar(advance), recorder])
            try:
                trainer.fit(module, datamodule=data)
            except SystemExit as stop:  # how Lightning leaves after Ctrl-C or SIGTERM
                raise KeyboardInterrupt from stop
            _finalise(module, data)
            held_out = np.concatenate([data.val_clips, manifest.test])
            probabilities = _predict(classifier, data, held_out)

        hits = probabilities.argmax(1) == manifest.targets[held_out]
        parts = {"val": hits[: len(data.val_clips)], "test": hits[len(data.val_clips) :]}
        scores = {split: float(part.mean()) for split, part in parts.items() if len(part)}
        if not manifest.has_test_labels:
            scores.pop("test", None)
        tracker.summary.update({f"final/{split}_accuracy": score for split, score in scores.items()})

    record: dict[str, Any] = {
        "member": settings.member,
        "fold": settings.fold,
        "axes": settings.axes,
        "overrides": list(overrides),
    }
    record |= {"accuracy": scores, "seconds": round(time.monotonic() - started, 1), **_environment(settings)}
    save_classifier(run.model_file, run.name, classifier, manifest)
    run.write_record(record)
    run.write_example(data.maps.gather(data.maps.first_frames[:1], corpus.frames)[0].cpu().numpy())
    run.write_predictions(manifest, held_out, probabilities)


def _finalise(module: SceneModule, data: SceneDataModule) -> None:
    settings, classifier, device = module.settings, module.classifier, data.maps.device
    module.to(device)
    module.average.apply(module)
    seed_stage(settings, settings.trainer.max_epochs + 1)
    dtype = _AUTOCAST.get(precision_of(settings))
    with torch.autocast(device.type, dtype, enabled=dtype is not None):
        recompute_batch_norm(classifier.network, (classifier.normalise(maps) for maps, _ in data.train_dataloader()))


def _predict(classifier: Classifier, data: SceneDataModule, clips: np.ndarray) -> np.ndarray:
    """As the model file will serve it. Each split has its own batches, so no test clip touches a validation row."""
    served = Served(classifier.blueprint, classifier.state_dict(), data.maps.device)
    is_val = np.isin(clips, data.val_clips)
    batches = [served(maps) for part in (clips[is_val], clips[~is_val]) for maps, _ in data.whole_clips(part)]
    probabilities = torch.cat(batches).cpu().numpy() if batches else np.empty((0, classifier.blueprint.classes))
    if not (np.isfinite(probabilities).all() and all(weight.isfinite().all() for weight in classifier.parameters())):
        raise Diverged("The final weights give NaN. Try a lower optimizer.lr.")
    return probabilities


def _environment(settings: RunSettings) -> dict[str, Any]:
    versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    return {
        "hardware": hardware.describe(device_of(settings)),
        "precision": precision_of(settings),
        "versions": versions,
    }
