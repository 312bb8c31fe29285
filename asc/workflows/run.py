"""One run, from cached features to its model file and predictions."""

import logging
import platform
from importlib.metadata import version
from typing import Any

import numpy as np
import torch

from asc import hardware
from asc.data.corpus_features import CorpusFeatures
from asc.data.datamodule import SceneDataModule
from asc.errors import AscError, some_of
from asc.files import write_array
from asc.inference.cost import cost_of, encoder_cost
from asc.inference.model import InferenceModel
from asc.inference.model_file import stored_weights
from asc.models.backbone import Backbone
from asc.progress import Advance, progress
from asc.study.recorder import Diverged, RunRecorder
from asc.study.run import Run
from asc.study.settings import RunSettings
from asc.study.tracking import tracked
from asc.training.checks import check_serving
from asc.training.module import SceneModule
from asc.training.optimisation import make_optimizer, make_scheduler
from asc.training.pretrained import PretrainedModule
from asc.workflows.devices import device_of, other_ranks, precision_of
from asc.workflows.parts import make_data, make_module, make_trainer, quiet_lightning
from asc.workflows.sweep import Job

logger = logging.getLogger(__name__)

_LIBRARIES = ("asc-lab", "torch", "torchaudio", "pytorch-lightning", "numpy", "av", "soxr")


@quiet_lightning()
def dry_run(job: Job, corpus: CorpusFeatures, note_holdout: bool = True) -> SceneModule:
    """Build every part of a run, so that a wrong setting stops a sweep before its first model.

    Any download of weights happens here, where the command was typed.
    """
    settings = job.settings
    data, module = make_data(settings, corpus), make_module(settings)
    module.build(data, bf16=precision_of(settings) == "bf16-mixed")
    module.build_loss([1] * len(data.labels))
    scheduler = {}
    if settings.schedule or settings.optimizer:  # a probe has neither
        optimizer = make_optimizer(settings.optimizer, module.weight_groups(), module.device)
        scheduler = make_scheduler(settings.schedule, optimizer, steps=1000) if settings.schedule else {}
    if not data.holdout and ("monitor" in scheduler or module.configure_callbacks()):
        raise AscError("Your scheduler or your module's callbacks could choose by the scored fold. Add holdout=0.15.")
    make_trainer(settings, job.run.folder)
    check_serving(module.classifier, device_of(settings))
    network = module.classifier.network
    if earlier := module.earlier:
        earlier.copy_into(module.classifier, data.labels)
        new, lost = sorted({*data.labels} - {*earlier.labels}), sorted({*earlier.labels} - {*data.labels})
        if new:
            logger.info(f"New classes: {some_of(new)}.")
        if lost:
            logger.warning(f"The new model will not know {some_of(lost)}, since the corpus has no such clips.")
    elif isinstance(network, Backbone) and not isinstance(module, PretrainedModule):
        logger.warning(f"{network.name} starts from random weights: only experiment=pretrained loads its own.")
    if note_holdout and (share := data.holdout):
        logger.info(
            f"{settings.member} validates on {share:.0%} of its training groups, so that no callback sees the fold."
        )
    return module


@quiet_lightning()
def fit(settings: RunSettings, data: SceneDataModule, recorder: RunRecorder) -> SceneModule:
    """Train, or resume from the last finished epoch."""
    module, run = make_module(settings), recorder.run
    trainer = make_trainer(settings, run.folder, [recorder])
    trainer.fit(module, data, ckpt_path=run.checkpoint_file if recorder.curves else None, weights_only=True)
    if len(recorder.curves) < settings.trainer.max_epochs and not (
        trainer.should_stop and (settings.callbacks or data.holdout)
    ):
        raise AscError(f"The trainer settings ended it after {len(recorder.curves)} epochs, before trainer.max_epochs.")
    return module


def train_run(job: Job, settings: RunSettings, corpus: CorpusFeatures) -> None:
    """Train the job with these settled settings, score it and save it. The caller holds the run's lock."""
    run, recorder, data = job.run, RunRecorder(job.run), make_data(settings, corpus)
    if recorder.curves:
        logger.info(f"{job.title} resumes after epoch {len(recorder.curves)}")
    synthetic = corpus.index.corpus.synthetic
    config = settings.model_dump(mode="json") | {"member": settings.member, "synthetic": synthetic}
    identity: dict[str, Any] = {"name": run.name, "group": job.study.name, "job_type": "train", "config": config}
    identity["tags"] = ["synthetic"] if synthetic else []
    with (
        tracked(settings.wandb, run.folder, run_id=recorder.tracking_id, **identity) as tracker,
        progress(job.title, settings.trainer.max_epochs, len(recorder.curves)) as advance,
    ):
        recorder.report_to(tracker, advance)
        with other_ranks(run, settings.trainer.devices):
            module = fit(settings, data, recorder)
        # All is saved before W&B is closed, which may take long.
        record: dict[str, Any] = {"member": settings.member, "fold": settings.fold, "axes": settings.axes}
        record |= {"overrides": job.shared_overrides, "seconds": round(recorder.seconds, 1)}
        accuracy = _score_and_save(run, settings, module, data, record)
        tracker.summary.update({f"final/{split}_accuracy": score for split, score in accuracy.items()})


def served(
    module: SceneModule, settings: RunSettings, data: SceneDataModule
) -> tuple[InferenceModel, dict[str, torch.Tensor]]:
    """The trained model as its file would serve it, and the weights that the file would hold."""
    weights = stored_weights(module.classifier.eval(), settings.stored_as)
    return InferenceModel(module.classifier.spec, weights, data.table.device), weights


def classify(
    model: InferenceModel, data: SceneDataModule, clips: np.ndarray, advance: Advance | None = None
) -> np.ndarray:
    """Probabilities, (clips, classes), for the clips with these numbers. `advance` is told each batch's share."""
    batches = data.whole_clips(clips)
    probabilities = torch.empty(len(clips), len(data.labels), device=data.table.device)
    for rows, (features, _) in zip(probabilities.split(batches.batch_size), batches, strict=False):
        rows.copy_(model(features))
        if advance:
            advance(1 / len(batches))
    return probabilities.cpu().numpy()


def _score_and_save(
    run: Run, settings: RunSettings, module: SceneModule, data: SceneDataModule, record: dict[str, Any]
) -> dict[str, float]:
    """It is scored as the model file will serve it. Each split has its own batches, so none touches the other."""
    manifest, table, classifier = data.manifest, data.table, module.classifier
    model, weights = served(module, settings, data)
    held_out = {"val": manifest.val(settings.fold), "test": manifest.test}
    probabilities = {split: classify(model, data, clips) for split, clips in held_out.items()}
    numbers = [*map(torch.from_numpy, probabilities.values()), *weights.values()]
    if not all(values.isfinite().all() for values in numbers):
        raise Diverged("The final weights give NaN. Try a lower optimizer.lr.")
    accuracy = {
        split: float((probabilities[split].argmax(1) == manifest.targets[clips]).mean())
        for split, clips in held_out.items()
        if (manifest.targets[clips] >= 0).any()
    }

    module.save(run.model_file, run.name, settings.stored_as)
    versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    machine = {"hardware": hardware.describe(table.device), "precision": precision_of(settings), "versions": versions}
    costs = {"cost": cost_of(classifier, weights)._asdict()}
    if classifier.spec.encoders:
        costs["encoder_cost"] = encoder_cost(classifier.spec, data.corpus.front_end)._asdict()
        costs["encoders"] = data.corpus.front_end.encoder_sizes()
    else:  # an embedding makes no picture
        write_array(run.example_file, table.gather(table.first_frames[:1], table.frames)[0].cpu().numpy())
    run.write_record(record | {"accuracy": accuracy} | costs | machine)
    run.write_predictions(manifest, np.concatenate([*held_out.values()]), np.concatenate([*probabilities.values()]))
    return accuracy
