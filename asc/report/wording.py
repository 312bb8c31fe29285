"""How scores are put into words, alike in the terminal and in the report."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from asc.errors import some_of
from asc.text import counted, millions, size

SYNTHETIC = "These scores are on synthetic audio and say nothing about real recordings."
_MOST_NAMED = 3  # classes or confusions in one sentence

# Why an evaluation leaves a clip out of its score: as results.json and predictions.csv have it, and in words.
LEFT_OUT = {
    "trained_on": "that the model trained on",
    "trained_group": "from groups that the model trained on",
    "unknown_label": "with labels that the model lacks",
    "silent": "of silence",
}


class Confusion(NamedTuple):
    """A cell of the confusion matrix off its diagonal."""

    label: str
    predicted: str
    clips: int
    total: int  # the clips with this label


def scored_on(results: dict[str, Any]) -> str:
    """A sentence on which clips were scored."""
    if results["scored_on"] is None:
        return "Nothing is scored: these models trained on every labelled clip."
    clips = f"{counted(results['clips'], 'clip')} from {counted(results['locations'], results['groups']['kind'])}"
    if results["scored_on"] == "evaluation":
        split = results["evaluation"]["split"]
        return f"Scored on {clips}{'' if split == 'all' else f' of the {split} split'}."
    if results["scored_on"] == "test":
        return f"Scored on the test split: {clips}."
    return f"Cross-validated over {counted(len(results['folds']), 'fold')}: {clips}."


def headline_score(results: dict[str, Any]) -> tuple[float, list[float]]:
    """The default system's accuracy and interval: over clips, or over groups where one long recording would decide."""
    score = results["systems"][results["default_system"]]
    kind = "group_averaged_" if results["groups"]["dominated"] else ""
    return score[f"{kind}accuracy"], score[f"{kind}interval"]


def headline(results: dict[str, Any], plain: bool = False) -> tuple[str, str]:
    """The figure to quote, and the rest of its sentence. A `plain` one does without the system's name."""
    name, groups = results["default_system"], results["groups"]
    accuracy, interval = headline_score(results)
    what = "of the clips get the right label" if plain else f"accuracy for {name}"
    spread = f"with a 95% interval of {share_interval(interval)}."
    if not groups["dominated"]:
        return f"{accuracy:.1%}", f"{what}, {spread}"
    return f"{accuracy:.1%}", (
        f"{what} as the mean over {groups['kind']}s, {spread} "
        f"Over clips it is {results['systems'][name]['accuracy']:.1%}, "
        f"but {groups['largest']} alone holds {groups['largest_share']:.0%} of them."
    )


def guessing(results: dict[str, Any]) -> str:
    """A sentence on what always guessing one class would score."""
    largest = results["baselines"]["largest_class"]
    groups = results["groups"]
    which = f"the class with most {groups['kind']}s" if groups["dominated"] else "the largest class"
    return f"Always guessing {which}, {largest['label']}, would score {largest['accuracy']:.1%}."


def confusions(results: dict[str, Any]) -> list[Confusion]:
    """The commonest first."""
    labels = results["labels"]
    cells = [
        Confusion(labels[true], labels[predicted], count, sum(row))
        for true, row in enumerate(results["confusion"])
        for predicted, count in enumerate(row)
        if count and true != predicted
    ]
    return sorted(cells, key=lambda cell: -cell.clips)


def findings(results: dict[str, Any]) -> list[str]:
    """A sentence on the classes that are confused, and one on those that need more recordings, if any do."""
    mistakes = [
        f"{one.label} for {one.predicted} ({one.clips:,} of {counted(one.total, 'clip')})"
        for one in confusions(results)[:_MOST_NAMED]
    ]
    sentences = [f"It most often mistakes {_listed(mistakes)}." if mistakes else "It confuses no classes."]
    needy = [
        f"{one['label']} ({counted(one['locations'], results['groups']['kind'])}, {one['recall']:.0%} right)"
        for one in results.get("needs_locations", [])  # asc distill redraws results of 0.3.0, which lack it
    ]
    if len(needy) > _MOST_NAMED:
        needy[_MOST_NAMED:] = [counted(len(needy) - _MOST_NAMED, "other class")]
    if needy:
        sentences.append(f"Recordings from more places are needed for {_listed(needy)}.")
    return sentences


def left_out(counts: dict[str, int]) -> str:
    """As in "12 clips that the model trained on and 1 clip of silence"."""
    return _listed([f"{counted(counts[key], 'clip')} {words}" for key, words in LEFT_OUT.items() if counts.get(key)])


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def group_cautions(groups: dict[str, Any], on_test_split: bool) -> list[str]:
    """Warnings about groups that may make the scores too high. `groups` comes from `group_facts`."""
    lines = []
    if ungrouped := _ungrouped(groups):
        lines.append(f"{ungrouped}, the scores are too high: set data.group_by, and train again.")
    if groups["doubt"]:
        lines.append(f"{groups['doubt']} If they are one recording, the scores are too high: set data.group_by.")
    if groups["crossing"]:
        sides = "both the training and the test split" if on_test_split else "more than one fold"
        lines.append(
            f"The list's own splits put {counted(groups['crossing'], groups['kind'])} in {sides}, with "
            f"{groups['crossing_share']:.1%} of the scored clips. So the scores may be too high."
        )
    return lines


def cautions(results: dict[str, Any]) -> list[str]:
    """Why the headline may promise more than new recordings will give."""
    if results["scored_on"] == "evaluation":
        return _evaluation_cautions(results["evaluation"], results["groups"])
    lines = group_cautions(results["groups"], results["scored_on"] == "test")
    if known := results.get("known_before"):
        line = (
            f"The score is for new places only: an earlier model knew the groups of {counted(known['clips'], 'clip')}."
        )
        if known["unscored_labels"]:
            line += f" It says nothing about {some_of(known['unscored_labels'], 20)}."
        lines.append(line)
    from_files = results["baselines"].get("format_and_length")
    if from_files and from_files["clearly_more"]:
        lines.append(
            f"The files' format and length alone would score {from_files['accuracy']:.1%}. The models may have "
            "learnt that instead of the sound: record and save every class alike."
        )
    return lines


def _evaluation_cautions(evaluation: dict[str, Any], groups: dict[str, Any]) -> list[str]:
    lines = []
    if not evaluation["knows_training_clips"]:
        lines.append(
            "This model file does not record all its training clips: it is from an earlier release, or builds on one. "
            "asc cannot tell whether it trained on these clips or places. If it did, the scores are too high."
        )
    if any(evaluation["left_out"].values()):
        lines.append(f"Left out of the score: {left_out(evaluation['left_out'])}.")
    if names := evaluation["groups_named_as_in_training"]:
        lines.append(
            f"These groups are scored, though the model trained on groups of the same names: {some_of(names)}. "
            "If they are the same places, the scores are too high: add same_groups=true. If not, same_groups=false."
        )
    if labels := evaluation["labels_only_in_corpus"]:
        lines.append(f"Only the corpus has these labels: {some_of(labels, 20)}.")
    if labels := evaluation["labels_only_in_model"]:
        lines.append(f"Only the model has these labels, so they are always wrong answers: {some_of(labels, 20)}.")
    if clips := evaluation["mono_clips"]:
        lines.append(f"Only the mono members scored {counted(clips, 'clip')} without two different channels.")
    if ungrouped := _ungrouped(groups):
        lines.append(f"{ungrouped}, the intervals are too narrow: set data.group_by.")
    return lines


def _ungrouped(groups: dict[str, Any]) -> str | None:
    """The start of a warning, if most groups are single files."""
    if 2 * groups["single_files"] <= groups["count"]:
        return None
    which = "the" if groups["kind"] == "file" else "most of the"
    return (
        f"asc cannot tell where {which} files were recorded, so each counts as a place of its own. "
        "If several share a place or a recording"
    )


def share_interval(interval: Sequence[float]) -> str:
    """As in "81.2 to 86.0%"."""
    return f"{100 * interval[0]:.1f} to {interval[1]:.1%}"


def points(difference: float) -> str:
    """A difference of shares in percentage points, as in "+1.5"."""
    return f"{100 * difference:+z.1f}"


def points_interval(interval: Sequence[float]) -> str:
    """As in "-0.4 to +3.1"."""
    return f"{points(interval[0])} to {points(interval[1])}"


def cost_cells(row: dict[str, Any]) -> list[str]:
    """A row's MACs per second and size of weights, or empty cells where they are unknown."""
    return [millions(row["multiply_adds"]), size(row["weight_bytes"])] if row["weight_bytes"] else ["", ""]
