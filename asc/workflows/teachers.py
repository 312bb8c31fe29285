"""Which models may teach which student, and what they make of the audio that it hears."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from asc.audio.windows import crop_starts
from asc.data.manifest import Manifest
from asc.data.mixtures import Bank
from asc.errors import AscError, some_of
from asc.evaluation import Fold
from asc.files import file_checksum, fingerprint, write_array, write_bytes
from asc.inference.model import InferenceModel
from asc.inference.model_file import read_classifier
from asc.models.classifier import ModelSpec
from asc.progress import progress
from asc.study.members import StudyPredictions
from asc.study.run import Run
from asc.study.sources import SOURCES_FILE, describe_sources
from asc.workflows.bank import cache_bank, make_bank
from asc.workflows.corpora import Corpora
from asc.workflows.devices import device_of
from asc.workflows.sweep import Job

if TYPE_CHECKING:
    from asc.training.student import SoftTargets

_DIMENSIONS = 64  # of the embedding that a student matches
_MOST_ROWS_FOR_AXES = 2000
_WINDOWS_PER_BATCH = 32


class Teacher(NamedTuple):
    """One trained model."""

    run: Run
    fold: Fold
    spec: ModelSpec
    checksum: str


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
        """For the jobs of one study. Each teacher's are kept as they come, so an interrupted command resumes."""
        study, students = jobs[0].study, [job for job in jobs if not job.run.finished]
        write_bytes(study.folder / SOURCES_FILE, describe_sources(study.folder, [one.run for one in self.all]))
        if not students:
            return
        first, device = students[0], device_of(students[0].settings)
        bank = make_bank(corpora.of(first), unlabelled, first.settings.module.get("mixtures", 0), device)
        for student in students:
            cache_bank(bank, corpora.of(student), device)

        folds, name = {student.settings.fold for student in students}, fingerprint(bank.digests)
        files = {one.checksum: study.teacher_file(one.checksum, name) for one in self.all}
        for teacher in self.all:
            if folds & {teacher.fold, "all"} and not files[teacher.checksum].exists():
                write_array(files[teacher.checksum], self._judge(teacher, bank, first, corpora).numpy())
        for fold in folds:
            each = [torch.from_numpy(np.load(files[teacher.checksum])) for teacher in self.of(fold)]
            content = io.BytesIO()
            np.savez(content, **_soft_targets(bank, each, corpora.of(first).extract(device), fold)._asdict())
            write_bytes(study.soft_targets_file(fold), content.getbuffer())

    def _judge(self, teacher: Teacher, bank: Bank, student: Job, corpora: Corpora) -> Tensor:
        """A row for each of the bank's items: the probabilities, then the principal components of the embedding."""
        spec, device = teacher.spec, device_of(student.settings)
        modes = [other.spec.channels for other in self.all if other.spec.features == spec.features]
        corpus = corpora.of(student, teacher.run.model_file, modes)
        cache_bank(bank, corpus, device)
        table = corpus.table_of(bank.digests, spec.channels, device)
        model = InferenceModel(*read_classifier(teacher.run.model_file, self.trust), device)
        batch_size = max(1, _WINDOWS_PER_BATCH // len(crop_starts(spec.frames, spec.crop)[1]))
        outputs = []
        with progress(f"{teacher.run.name} judges", len(bank.items)) as advance:
            for first_frames in table.first_frames.split(batch_size):
                probabilities, embeddings = model.with_embeddings(table.gather(first_frames, table.frames))
                outputs.append((probabilities.cpu(), embeddings.half().cpu()))
                advance(len(first_frames))
        probabilities, embeddings = (torch.cat(parts) for parts in zip(*outputs, strict=True))
        return torch.cat([probabilities, _principal_components(embeddings, bank.heard_by(teacher.fold))], 1)


def _soft_targets(bank: Bank, teachers: Sequence[Tensor], manifest: Manifest, fold: Fold) -> "SoftTargets":
    """From each teacher's rows to what a fold's student learns."""
    from asc.training.student import UNLABELLED, SoftTargets  # Lightning is slow to import

    heard, classes = bank.heard_by(fold), len(manifest.labels)
    probabilities = torch.stack([one[heard, :classes] for one in teachers]).mean(0).numpy()
    embeddings = _principal_components(torch.cat([one[:, classes:] for one in teachers], 1), heard)[heard].numpy()

    items, number = [bank.items[row] for row in heard], {id(clip): row for row, clip in enumerate(manifest.clips)}
    clips = np.array([[number.get(id(one.clip), UNLABELLED) for one in (item.first, item.second)] for item in items])
    weights = np.array([[item.weight, 1 - item.weight] for item in items], np.float32)
    labels = np.einsum("ri,ric->rc", weights, manifest.targets[clips, None] == np.arange(classes))
    labels = np.where(clips[:, :1] == UNLABELLED, probabilities, labels)
    is_mixture = heard >= len(bank.items) - len(bank.mixtures)
    return SoftTargets(np.array(bank.digests)[heard], clips, labels, probabilities, embeddings, is_mixture)


def _principal_components(embeddings: Tensor, fitted_on: np.ndarray) -> Tensor:
    """The strongest, with a mean square of 1 together. Only the rows `fitted_on` choose the axes and the scale."""
    sample = embeddings[np.random.default_rng(0).permutation(fitted_on)[:_MOST_ROWS_FOR_AXES]].float()
    mean = sample.mean(0)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        axes = torch.pca_lowrank(sample, min(_DIMENSIONS + 10, *sample.shape))[2][:, :_DIMENSIONS]
    axes = axes / ((sample - mean) @ axes).square().mean().sqrt().clamp_min(1e-6)
    return torch.cat([(rows.float() - mean) @ axes for rows in embeddings.split(_MOST_ROWS_FOR_AXES)])
