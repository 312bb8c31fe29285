"""What `asc tune` prints."""

from collections import Counter

import numpy as np

from asc.data.group_facts import group_facts
from asc.files import shown
from asc.report.wording import SYNTHETIC, group_cautions, points, points_interval, share_interval
from asc.text import command, counted, printable, table
from asc.workflows.search_folder import Trial, ranked
from asc.workflows.trial import sample_of
from asc.workflows.tune import Tuned

_MOST_ROWS = 5


def print_search(tuned: Tuned) -> None:
    """The best trials, the winner's score, and how to train with its settings."""
    trials, manifest = tuned.trials, tuned.manifest
    states = ", ".join(f"{count} {state}" for state, count in Counter(trial.state for trial in trials).items())
    print(f"\n{counted(len(trials), 'trial')}: {states}. Trial 0 has the starting settings.")
    print(
        f"These scores chose trial {tuned.best.number}, on {len(tuned.compared_on):,} clips, so its own is too high:\n"
    )
    print(_best_trials(tuned))
    if len(tuned.set_aside):
        _print_set_aside(tuned)
        print("The other folds chose these settings, so any later scores on them are too high.")
    elif manifest.has_test_labels:
        print("\nThe test split was not used. Training with the command below scores the winner on it.")
    else:
        print("\nNo clips were set aside, so the winner has no score to report.")
    for line in group_cautions(group_facts(manifest, manifest.train("all")), manifest.has_test_labels):
        print(f"\n{printable(line)}")
    if manifest.synthetic:
        print(f"\n{SYNTHETIC}")
    print(f"\nTrain with the best settings:\n  {command('train', *tuned.overrides)}")
    print(f"Or take them from {shown(tuned.config_file)}:\n  {command('train', *tuned.config_overrides)}")


def _best_trials(tuned: Tuned) -> str:
    """A column for each, since there are few and the settings' names are long."""
    listed = [trial for place, trial in enumerate(ranked(tuned.trials)) if place < _MOST_ROWS or trial.number == 0]
    rows = [[key, *(str(trial.values.get(key, "")) for trial in listed)] for key in tuned.best.values]
    rows.append(["accuracy", *(f"{trial.accuracy:.1%}" for trial in listed)])
    rows.append(["log loss", *(f"{trial.log_loss:.3f}" for trial in listed)])
    return table(["trial", *(str(trial.number) for trial in listed)], rows)


def _print_set_aside(tuned: Tuned) -> None:
    sample, start, best = sample_of(tuned.manifest, tuned.set_aside), tuned.trials[0], tuned.best
    scored = {f"the winner, trial {best.number}": best}
    if start is not best and start.state == "complete":
        scored["the starting settings"] = start
    rows = []
    for name, trial in scored.items():
        score = sample.accuracy(_hits(trial))
        rows.append([name, f"{score['accuracy']:.1%}", share_interval(score["interval"])])
    clips = f"{counted(len(sample.targets), 'clip')} of {counted(sample.locations, 'group')}"
    print(f"\nThe scores to report, on {clips} that were set aside and chose nothing:\n")
    print(table(["settings", "accuracy", "95% interval"], rows))
    guessed = np.bincount(sample.targets).max() / len(sample.targets)
    print(f"\nAlways guessing the largest class would score {guessed:.1%}.")
    if len(scored) > 1:
        gain, (low, high) = sample.difference((_hits(best) - _hits(start))[None])
        verdict = "within noise" if low <= 0 <= high else "outside the noise"
        print(f"The winner's gain is {points(gain)} points ({points_interval([low, high])}): {verdict}.")


def _hits(trial: Trial) -> np.ndarray:
    return np.array(list(trial.set_aside), float)
