"""The commands as functions: `asc.fit`, and the study that it returns."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch

from asc.console import display
from asc.errors import AscError
from asc.evaluation import Fold
from asc.report.comparison import Comparison
from asc.study import folder
from asc.study.run import RunRecord
from asc.text import counted
from asc.workflows.compare import CompareSettings, compare
from asc.workflows.config import Composer, Overrides, as_override, as_typed, data_settings, key_of
from asc.workflows.corpora import Corpora
from asc.workflows.distill import Distillation
from asc.workflows.ensemble import Results, ensemble
from asc.workflows.sweep import Sweep
from asc.workflows.train import Trained, train

PathLike = str | os.PathLike[str]


class Study:
    """A trained study.

    Args:
        path: Its folder. By default it is the study that was trained last.
    """

    def __init__(self, path: PathLike | None = None) -> None:
        self._folder = folder.Study.open(None if path is None else Path(path).expanduser())
        self.path: Path = self._folder.folder

    def __repr__(self) -> str:
        contents = f"{counted(len(self.runs), 'finished run')}, {counted(len(self.labels), 'class')}"
        return f"<Study {self._folder}: {contents}>"

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def labels(self) -> list[str]:
        """The classes, in the order of the probabilities."""
        return folder.Study(self.path).manifest.labels

    @property
    def runs(self) -> list[RunRecord]:
        """The finished runs. `pandas.DataFrame` takes this list as it is."""
        return [run.record for run in self._folder.runs() if run.finished]

    def ensemble(self, *others: PathLike, overrides: Overrides = (), verbose: bool = True) -> Results:
        """Combine and score the models, and write the model file and the report, as `asc ensemble` does.

        Args:
            others: Further studies on the same clips, to combine and compare with this one.
            overrides: Any setting of `asc ensemble`, such as `{"out": "results"}`.
            verbose: Show messages and progress.
        """
        with _working(verbose):
            return ensemble(Composer("ensemble", [self._with(others), *as_typed(overrides)]))

    def compare(self, *others: PathLike, overrides: Overrides = (), verbose: bool = True) -> Comparison:
        """A row for each setting, over its seeds, as `asc compare` gives.

        Args:
            others: Further studies to compare with this one.
            overrides: Any setting of `asc compare`, such as `{"out": "tables"}`.
            verbose: Show messages and progress.
        """
        with _working(verbose):
            composer = Composer("compare", [self._with(others), *as_typed(overrides)])
            return compare(composer.settings(CompareSettings, composer.overrides))

    def distill(
        self,
        *others: PathLike,
        overrides: Overrides = (),
        config_dir: PathLike | None = None,
        trust: bool = False,
        verbose: bool = True,
    ) -> "Study":
        """Train a small model to imitate this study's models, as `asc distill` does. Returns the student's study.

        Args:
            others: Further studies on the same clips, whose models teach too.
            overrides: Any setting of `asc distill`.
            config_dir: A folder of your own configs.
            trust: Let the study run code from outside asc.
            verbose: Show messages and progress.
        """
        with _working(verbose):
            return _study_of(Distillation([self._with(others), *as_typed(overrides)], trust, config_dir).run()[0])

    def _with(self, others: Sequence[PathLike]) -> str:
        return as_override("study", [self.path, *map(Path, others)] if others else self.path)


def fit(
    data: PathLike,
    *,
    experiment: str = "yang2019",
    folds: Fold | Sequence[Fold] | None = None,
    overrides: Overrides = (),
    sweep: Mapping[str, Sequence[Any]] | None = None,
    study: PathLike | None = None,
    config_dir: PathLike | None = None,
    verbose: bool = True,
) -> Study:
    """Train a study, as `asc train -m` does. Finished runs are skipped, and interrupted ones resume.

    Args:
        data: A folder with one sub-folder per class, a list with the columns filename and label, or the name of
            a corpus, such as "demo".
        experiment: The recipe: "yang2019", "akcnn", "modern", "pretrained", "student" or "probe".
        folds: The folds to train, from 0. "all" is one model on the whole training split. By default every fold.
        overrides: Any setting of `asc train`. A new one starts with "+", as on the command line.
        sweep: Several values for each of the experiment's axes, such as `{"channels": [1, 2], "seed": [0, 1]}`.
        study: The folder for the results. By default one in outputs/.
        config_dir: A folder of your own configs.
        verbose: Show messages and progress.

    Raises:
        AscError: For a wrong setting or bad data, or after the sweep if a run failed.
    """
    typed = [*data_settings(data, config_dir), as_override("experiment", experiment), *as_typed(overrides)]
    swept = dict(sweep or {})
    if study is not None:
        typed.append(as_override("study", Path(study)))
    if folds is not None:
        swept["fold"] = [folds] if isinstance(folds, int | str) else list(folds)
    typed += [as_override(name, *values) for name, values in swept.items()]
    with _working(verbose):
        grid, corpora = Sweep(Composer("train", typed, config_dir), multirun=True), Corpora()
        jobs = grid.jobs()
        if "fold" not in map(key_of, typed):
            every_fold = as_override("fold", *range(corpora.of(jobs[0]).index.folds))
            grid = Sweep(Composer("train", [*typed, every_fold], config_dir), multirun=True)
            jobs = grid.jobs()
        if len({job.study.folder for job in jobs}) > 1:
            raise AscError("This sweep would make several studies. Call asc.fit once for each.")
        if any(key_of(item).startswith(("hydra/", "hydra.")) for item in typed):
            raise AscError("asc.fit trains in this process. For Hydra's launchers and own settings, use asc train.")
        return _study_of(train(grid, jobs, corpora))


@contextmanager
def _working(verbose: bool) -> Iterator[None]:
    with display() if verbose else nullcontext(), torch.random.fork_rng([]):  # training seeds torch
        yield


def _study_of(trained: Trained) -> Study:
    if trained.failures:
        raise AscError(trained.describe_failures())
    return Study(trained.studies[-1].folder)
