"""Which models may teach which student, and what they make of its training clips."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from asc.console import progress
from asc.data.manifest import Fold
from asc.errors import AscError, some_of
from asc.files import file_checksum, fingerprint, write_array, write_bytes
from asc.inference.model_file import read_classifier
from asc.inference.served import Served
from asc.models.classifier import Blueprint
from asc.scoring.panel import Panel
from asc.study.folder import Study
from asc.study.run import Run
from asc.study.settings import RunSettings
from asc.study.sources import SOURCES_FILE, describe_sources
from asc.training.assembly import corpus_with


class Teacher(NamedTuple):
    run: Run
    fold: Fold
    blueprint: Blueprint
    checksum: str


class Teachers:
    """A student of fold k learns from fold k's models alone, which never saw the clips that score it.

    Their plain mean stands for the ensemble: a forest is fitted on every fold's labels.
    """

    def __init__(self, panel: Panel, trust: bool) -> None:
        self.trust = trust
        self.all: list[Teacher] = []
        for fold, run in (item for member in panel.members for item in member.runs.items()):
            blueprint, _ = read_classifier(run.model_file, trust)
            self.all.append(Teacher(run, fold, blueprint, file_checksum(run.model_file)))
        self.fingerprint = fingerprint(sorted(teacher.checksum for teacher in self.all))

    def of(self, fold: Fold) -> list[Teacher]:
        if teachers := [teacher for teacher in self.all if fold in ("all", teacher.fold)]:
            return teachers
        folds = dict.fromkeys([*(teacher.fold for teacher in self.all), "all"])
        raise AscError(
            f"A student of fold={fold} would be scored on clips that all the teachers trained on. "
            f"Choose from fold={some_of(folds, 99, ',')}."
        )

    def write_lessons(self, study: Study, students: Sequence[RunSettings]) -> None:
        """Each teacher's answers are kept as they come, so an interrupted command goes on with the next."""
        write_bytes(study.folder / SOURCES_FILE, describe_sources(study.folder, [one.run for one in self.all]))
        folds = {student.fold for student in students}
        needed = [teacher for teacher in self.all if folds & {teacher.fold, "all"}]
        todo = [teacher for teacher in needed if not study.answers_file(teacher.checksum).exists()]
        with progress("Asking the teachers", len(todo)) as advance:
            for teacher in todo:
                write_array(study.answers_file(teacher.checksum), self._answers(teacher, students[0], advance))
        for fold in folds:
            answers = [np.load(study.answers_file(teacher.checksum)) for teacher in self.of(fold)]
            write_array(study.lesson_file(self.fingerprint, fold), np.mean(answers, 0))

    def _answers(self, teacher: Teacher, student: RunSettings, advance: Callable[[float], None]) -> np.ndarray:
        """(clips, classes). Test clips are never shown to a teacher; their rows are NaN."""
        from asc.data.datamodule import SceneDataModule  # Lightning is slow to import

        features = teacher.blueprint.features
        layouts = [other.blueprint.channels for other in self.all if other.blueprint.features == features]
        corpus = corpus_with(student, features, layouts)
        served = Served(*read_classifier(teacher.run.model_file, self.trust), corpus.device)
        clips = corpus.manifest.train("all")
        answers = np.full((len(corpus.manifest.clips), teacher.blueprint.classes), np.nan, np.float32)
        data = SceneDataModule(corpus, served.classifier, student)
        answers[clips] = data.classify(served, clips, advance)
        return answers
