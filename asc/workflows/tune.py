"""A search: trials until there are enough, then the winner and its score on clips that chose nothing."""

import io
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from asc import hardware
from asc.data.datamodule import SceneDataModule
from asc.data.manifest import Manifest
from asc.errors import AscError, StorageError, describe_error
from asc.files import fingerprint, print_csv
from asc.outputs import Outputs
from asc.progress import progress
from asc.study.idle_settings import idle_settings
from asc.study.recorder import Diverged
from asc.study.settings import RunSettings
from asc.text import counted, duration
from asc.workflows.config import key_of
from asc.workflows.corpora import Corpora, describe_corpus, describe_groups, note_band_limit
from asc.workflows.devices import device_of
from asc.workflows.parts import make_data
from asc.workflows.run import dry_run
from asc.workflows.search_folder import SearchFolder, Trial, Values, ranked
from asc.workflows.search_plan import SearchPlan
from asc.workflows.space import next_values
from asc.workflows.sweep import Job
from asc.workflows.train import fitted_to_corpus
from asc.workflows.trial import Pruned, Pruner, rungs_of, set_aside_clips, train_trial
from asc.workflows.tuned_config import CONFIG_FILE, tuned_config

logger = logging.getLogger(__name__)

_COLUMNS = ("number", "state", "epochs", "accuracy", "log_loss", "seconds", "reason")
_SECONDS_BETWEEN_LOOKS = 0.5


@dataclass
class Tuned:
    """A finished search. `compared_on` and `set_aside` are the numbers of clips in `manifest`."""

    trials: list[Trial]
    best: Trial
    overrides: list[str]  # of `asc train`, with the best settings
    config_file: Path
    config_overrides: list[str]  # the same, with the settings in that file
    manifest: Manifest
    compared_on: np.ndarray
    set_aside: np.ndarray


class Search:
    """Making one checks the settings and the corpus, caches the features, and starts or opens the folder."""

    def __init__(self, plan: SearchPlan) -> None:
        self.plan, self.folder, self.corpora = plan, SearchFolder(plan.folder), Corpora()
        corpus, device = self.corpora.of(plan.start), device_of(plan.start.settings)
        self.fold = plan.start.settings.fold
        if not plan.sweep.names("fold") and any(clip.split == "test" and clip.label for clip in corpus.index.clips):
            self.fold = "all"  # the test split can score the winner, so no fold has to be set aside
        start = self._job({})
        dry_run(start, corpus, note_holdout=False)
        self.data = make_data(start.settings, corpus)
        self.data.setup(device=device)
        self.folder.adopt(plan.identity, _fingerprint_of(self.data))
        self._files = [plan.folder / "trials.csv", plan.folder / CONFIG_FILE]
        self._outputs = Outputs("tune", self._files, [], plan.settings.force, "force=true")
        self._announce(start)

    def run(self) -> Tuned:
        """Train what is missing, wait for the trials that other processes hold, and write the results."""
        hardware.keep_freed_memory()
        waiting = False
        while True:
            with self.folder.claim(self._propose) as trial:
                if trial:
                    self._train(trial)
                    continue
            trials = self.folder.trials()
            if all(trial.state != "running" for trial in trials):
                return self._conclude(trials)
            if not waiting:
                logger.info("Waiting for the trials that other processes are training.")
            waiting = True
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _job(self, values: Values) -> Job:
        """With the search's own split. Without values, the starting settings."""
        job = fitted_to_corpus(self.plan.sweep, self.plan.job(values) if values else self.plan.start, self.corpora)
        split = {"fold": self.fold, "holdout": self.plan.settings.holdout}
        return replace(job, settings=RunSettings.model_validate(job.settings.model_dump() | split))

    def _propose(self, trials: Sequence[Trial]) -> Trial | None:
        plan, taken = self.plan, {trial.number for trial in trials}
        number = min(set(range(len(trials) + 1)) - taken)
        if number == 0:
            return Trial(number=0, values=plan.start_values, in_space=plan.starts_in_space)
        if number >= plan.settings.trials:
            return None
        values = next_values(plan.space, trials, [plan.start.settings.seed, number])
        return Trial(number=number, values=values) if values else None

    def _train(self, trial: Trial) -> None:
        """Only a fault of the machine, such as a full disk, ends the search. That trial then starts again."""
        plan, started = self.plan, time.monotonic()
        title = f"Trial {trial.number}"
        rungs = rungs_of(plan.start.settings.trainer.max_epochs) if plan.settings.prune else []
        try:
            job = self._job(trial.values if trial.number else {})
            data = make_data(job.settings, self.corpora.of(job))
            with progress(title, job.settings.trainer.max_epochs) as advance:
                pruner = Pruner(trial, plan.settings.metric, rungs, self._rivals, advance)
                train_trial(job.settings, data, self.folder.folder_of(trial), pruner)
            trial.state, outcome = "complete", f"accuracy {trial.accuracy:.1%}, log loss {trial.log_loss:.3f}"
        except Pruned:
            trial.state, outcome = "pruned", f"pruned after epoch {trial.epochs}"
        except Diverged:
            trial.state, trial.rungs, outcome = "diverged", {}, f"diverged in epoch {trial.epochs}"
        except (OSError, StorageError):
            raise
        except Exception as error:
            trial.state, trial.rungs, trial.reason = "failed", {}, describe_error(error)
            outcome = f"failed: {trial.reason}"
        trial.seconds = round(time.monotonic() - started, 1)
        self.folder.write(trial)
        values = " ".join(f"{key}={value}" for key, value in trial.values.items())
        logger.info(f"{title} ({values if trial.number else 'the start'}): {outcome}; {duration(trial.seconds)}")

    def _rivals(self) -> list[Trial]:
        return [trial for trial in self.folder.trials() if trial.in_space]

    def _announce(self, start: Job) -> None:
        plan, data, index = self.plan, self.data, self.data.corpus.index
        done = sum(trial.state != "running" for trial in self.folder.trials())
        unused = "no test clip is used" if self.fold == "all" else f"fold {self.fold} is set aside"
        ranges = "\n        ".join(f"{key}={values}" for key, values in plan.ranges.items())
        logger.info(
            f"Trials  {plan.settings.trials} of {start.settings.experiment.name}, {done} already done\n"
            f"Space   {ranges}\n"
            f"Data    {describe_corpus(index)}\n"
            f"Groups  {describe_groups(index)}\n"
            f"Split   trials train on {counted(len(data.train_clips), 'clip')} and are compared on "
            f"{len(data.val_clips):,}; {unused}\n"
            f"Folder  {self.folder}\n"
        )
        note_band_limit(index)
        on_gpu = device_of(start.settings).type == "cuda"
        for line in idle_settings(map(key_of, plan.ranges), [start.settings], index.has_own_folds, on_gpu):
            logger.warning(line)
        if any(key_of(key).startswith(("features", "encoder")) for key in plan.ranges):
            logger.info("Each new value of the features is computed for the whole corpus, and stays in the cache.")
        if not plan.starts_in_space:
            logger.info("The starting settings are outside the space. They are trained for comparison, and cannot win.")

    def _conclude(self, trials: list[Trial]) -> Tuned:
        plan, (table_file, config_file) = self.plan, self._files
        if len(trials) < plan.settings.trials:
            logger.info(f"The search ends after {counted(len(trials), 'trial')}: the space has no other settings.")
        rows = [[*(getattr(one, name) for name in _COLUMNS), *map(one.values.get, plan.space)] for one in trials]
        table = io.StringIO()
        print_csv(table, [[*_COLUMNS, *plan.space], *rows])
        self._outputs.write(table_file, table.getvalue().encode())
        complete = [trial for trial in ranked(trials) if trial.in_space]
        if not complete:
            raise AscError(f"No trial in the space was completed. See {self.folder}/trials.csv, or raise trials=N.")
        best = complete[0]
        overrides = plan.overrides(best.values)
        config, config_overrides = tuned_config(plan.sweep.composer, overrides, plan.folder)
        self._outputs.write(config_file, config.encode())
        clips = self.data.manifest, self.data.val_clips, set_aside_clips(self.data)
        return Tuned(trials, best, overrides, config_file, config_overrides, *clips)


def _fingerprint_of(data: SceneDataModule) -> str:
    """Of the clips that the search uses, and of what it uses each for."""
    uses = []
    for numbers in (data.train_clips, data.val_clips, set_aside_clips(data)):
        clips = (data.manifest.clips[number] for number in numbers)
        uses.append(sorted((clip.filename, clip.label, clip.group, clip.digest) for clip in clips))
    return fingerprint([data.labels, uses])
