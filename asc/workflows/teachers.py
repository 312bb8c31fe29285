"""Which models may teach which student, and what they make of its training clips."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asc.errors import AscError, some_of
from asc.evaluation import Fold
from asc.files import file_checksum, fingerprint, write_array, write_bytes
from asc.inference.model import InferenceModel
from asc.inference.model_file import read_classifier
from asc.models.classifier import ModelSpec
from asc.progress import Advance, progress
from asc.study.members import StudyPredictions
from asc.study.run import Run
from asc.study.sources import SOURCES_FILE, describe_sources
from asc.workflows.corpora import Corpora
from asc.workflows.devices import device_of
from asc.workflows.sweep import Job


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

    def write_soft_targets(self, students: Sequence[Job], corpora: Corpora) -> None:
        """For the jobs of one study. Each teacher's are kept as they come, so an interrupted command resumes."""
        study, folds = students[0].study, {student.settings.fold for student in students}
        write_bytes(study.folder / SOURCES_FILE, describe_sources(study.folder, [one.run for one in self.all]))
        needed = [teacher for teacher in self.all if folds & {teacher.fold, "all"}]
        todo = [teacher for teacher in needed if not study.soft_targets_file(teacher.checksum).exists()]
        with progress("Computing the teachers' soft targets", len(todo)) as advance:
            for teacher in todo:
                targets = self._soft_targets(teacher, students[0], corpora, advance)
                write_array(study.soft_targets_file(teacher.checksum), targets)
        for fold in folds:
            each = [np.load(study.soft_targets_file(teacher.checksum)) for teacher in self.of(fold)]
            write_array(study.soft_targets_file(self.fingerprint, fold), np.mean(each, 0))

    def _soft_targets(self, teacher: Teacher, student: Job, corpora: Corpora, advance: Advance) -> np.ndarray:
        """(clips, classes). Test clips are never shown to a teacher; their rows are NaN."""
        from asc.data.datamodule import SceneDataModule  # Lightning is slow to import
        from asc.workflows.run import classify

        spec, device = teacher.spec, device_of(student.settings)
        modes = [other.spec.channels for other in self.all if other.spec.features == spec.features]
        corpus, batch_size = corpora.of(student, teacher.run.model_file, modes), student.settings.batch_size
        data = SceneDataModule(corpus, fold="all", channels=spec.channels, batch_size=batch_size, crop=spec.crop)
        data.setup(device=device)
        model = InferenceModel(*read_classifier(teacher.run.model_file, self.trust), device)
        targets = np.full((len(data.manifest.clips), spec.classes), np.nan, np.float32)
        targets[data.train_clips] = classify(model, data, data.train_clips, advance)
        return targets
