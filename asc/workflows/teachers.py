"""Which models may teach which student, and what they make of the audio that it hears."""

import io
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from asc.data.manifest import Manifest
from asc.data.mixtures import Bank
from asc.errors import AscError, some_of
from asc.evaluation import Fold
from asc.features.base import restored_front_end
from asc.features.cache import FeatureStore
from asc.files import file_checksum, fingerprint, write_bytes
from asc.inference.model import InferenceModel
from asc.inference.model_file import read_classifier, read_for_use, weights_of
from asc.models.classifier import ModelSpec
from asc.study.members import StudyPredictions
from asc.study.run import Run
from asc.study.sources import SOURCES_FILE, describe_sources
from asc.workflows.bank import Listener, Output, find_sources, play
from asc.workflows.corpora import Corpora
from asc.workflows.devices import device_of
from asc.workflows.sweep import Job

if TYPE_CHECKING:
    from asc.training.student import SoftTargets

_DIMENSIONS = 64  # of the embedding that a student matches
_CACHED_DIMENSIONS = 1024  # a teacher's embedding is projected to these at random, which keeps its geometry
_MOST_ROWS_FOR_AXES = 4000


class Teacher(NamedTuple):
    """One trained model."""

    run: Run
    fold: Fold
    spec: ModelSpec
    checksum: str

    def seconds_heard(self, seconds: float) -> float:
        """A model that pools over time takes an excerpt as it is. For any other, it is looped to a clip."""
        pools = self.spec.encoders or (self.run.settings.get("excerpts.frames") and not self.spec.crop)
        return seconds if pools else self.spec.clip_seconds

    def store(self, seconds: float) -> FeatureStore:
        """The cache of its answers to excerpts of this length: log probabilities, then the embedding."""
        return FeatureStore(["teacher", self.checksum, seconds], (1, self.spec.classes + _CACHED_DIMENSIONS, 1))


class Teachers:
    """A student of fold k learns from fold k's models alone, which never saw the clips that score it.

    Their plain mean stands for the ensemble: a forest is fitted on every fold's labels.
    """

    def __init__(self, members: StudyPredictions, trust: bool) -> None:
        self.trust = trust
        self.all: list[Teacher] = []
        for fold, run in (item for member in members.members for item in member.runs.items()):
            spec, _ = read_classifier(run.model_file, trust)
            self.all.append(Teacher(run, fold, spec, file_checksum(run.model_file)))
        self.fingerprint = fingerprint(sorted(teacher.checksum for teacher in self.all))

    def of(self, fold: Fold) -> list[Teacher]:
        """Those who may teach the student of this fold."""
        if teachers := [teacher for teacher in self.all if fold in ("all", teacher.fold)]:
            return teachers
        folds = dict.fromkeys([*(teacher.fold for teacher in self.all), "all"])
        raise AscError(
            f"A student of fold={fold} would be scored on clips that all the teachers trained on. "
            f"Choose from fold={some_of(folds, 99, ',')}."
        )

    def write_soft_targets(self, jobs: Sequence[Job], corpora: Corpora, unlabelled: Path | None) -> None:
        """For the jobs of one study."""
        from asc.workflows.parts import make_data  # Lightning is slow to import

        study, students = jobs[0].study, [job for job in jobs if not job.run.finished]
        write_bytes(study.folder / SOURCES_FILE, describe_sources(study.folder, [one.run for one in self.all]))
        if not students:
            return
        settings, corpus, device = students[0].settings, corpora.of(students[0]), device_of(students[0].settings)
        folds = {student.settings.fold for student in students}
        teachers = [teacher for teacher in self.all if folds & {teacher.fold, "all"}]
        channels = max([*(one.spec.channels for one in teachers), *(one.settings.channels for one in students)])
        sources = find_sources(corpus, unlabelled, channels, device)
        seconds = make_data(settings, corpus).example_seconds
        bank = Bank(sources, seconds, settings.module.get("mixtures", 0))

        own = {}
        for student in students:
            features, mode = corpora.of(student), student.settings.channels
            store = features.store(mode, seconds)
            own[store.folder] = Listener(features.front_end.to(device), seconds, [Output(mode, store)])
        play(bank, [*own.values(), *self._listeners(teachers, seconds, device)])
        for fold in folds:
            content = io.BytesIO()
            np.savez(content, **_soft_targets(bank, self.of(fold), corpus.extract(device), fold)._asdict())
            write_bytes(study.soft_targets_file(fold), content.getbuffer())

    def _listeners(self, teachers: Sequence[Teacher], seconds: float, device: torch.device) -> list[Listener]:
        """Teachers with the same front end share it."""
        listeners: dict[tuple[str, float], Listener] = {}
        for teacher in {one.checksum: one for one in teachers}.values():
            description, tensors = read_for_use(teacher.run.model_file, self.trust)
            [(name, spec)], heard = description.models.items(), teacher.seconds_heard(seconds)
            key = spec.front_end_key, heard
            if key not in listeners:
                front_end = restored_front_end(spec.features, spec.encoders, tensors)
                listeners[key] = Listener(front_end.to(device), heard, [])
            model = InferenceModel(spec, weights_of(name, tensors), device)
            listeners[key].outputs.append(Output(spec.channels, teacher.store(seconds), partial(_answers, model)))
        return list(listeners.values())


@torch.inference_mode()
def _answers(model: InferenceModel, features: Tensor) -> Tensor:
    probabilities, embeddings = (one.cpu() for one in model.with_embeddings(features))
    signs, places = _projection(embeddings.shape[1])
    sketch = torch.zeros(len(embeddings), _CACHED_DIMENSIONS).index_add(1, places, embeddings * signs)
    return torch.cat([probabilities.clamp_min(1e-12).log(), sketch], 1).half()[:, None, None]


@cache
def _projection(dimensions: int) -> tuple[Tensor, Tensor]:
    """For each dimension of an embedding, a sign and the cached dimension that it is added to."""
    random = torch.Generator().manual_seed(0)
    signs = torch.randint(2, (dimensions,), generator=random) * 2 - 1
    return signs, torch.randperm(dimensions, generator=random) % _CACHED_DIMENSIONS


def _soft_targets(bank: Bank, teachers: Sequence[Teacher], manifest: Manifest, fold: Fold) -> "SoftTargets":
    """What a fold's student learns, from the cached answers of its teachers."""
    from asc.training.student import UNLABELLED, SoftTargets

    items, classes = [bank.items[number] for number in bank.heard_by(fold)], len(manifest.labels)
    digests, votes, embeddings = [item.digest for item in items], [], []
    for teacher in teachers:
        with teacher.store(bank.seconds).locked() as store:
            answers = torch.from_numpy(store.open()[store.rows_of(digests)]).flatten(1)
        votes.append(answers[:, :classes].float().softmax(1))
        embeddings.append(_principal_components(answers[:, classes:]))
    probabilities, embedding = torch.stack(votes).mean(0).numpy(), _principal_components(torch.cat(embeddings, 1))

    number = {id(clip): row for row, clip in enumerate(manifest.clips)}
    clips = np.array([[number.get(id(one.clip), UNLABELLED) for one in (item.first, item.second)] for item in items])
    weights = np.array([[item.weight, 1 - item.weight] for item in items], np.float32)
    labels = np.einsum("ri,ric->rc", weights, manifest.targets[clips, None] == np.arange(classes))
    labels = np.where(clips[:, :1] == UNLABELLED, probabilities, labels)
    sources = np.array([item.first.clip.digest for item in items])
    return SoftTargets(np.array(digests), clips, labels, probabilities, embedding.numpy(), sources)


def _principal_components(embeddings: Tensor) -> Tensor:
    """The strongest, with a mean square of 1 together."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        sample = embeddings[torch.randperm(len(embeddings))[:_MOST_ROWS_FOR_AXES]].float()
        axes = torch.pca_lowrank(sample, min(_DIMENSIONS + 10, *sample.shape))[2][:, :_DIMENSIONS]
    mean = sample.mean(0)
    axes = axes / ((sample - mean) @ axes).square().mean().sqrt().clamp_min(1e-6)
    return torch.cat([(rows.float() - mean) @ axes for rows in embeddings.split(_MOST_ROWS_FOR_AXES)])
