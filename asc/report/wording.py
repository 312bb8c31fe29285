"""How scores are put into words, alike in the terminal and in the report."""

from collections.abc import Sequence
from typing import Any

from asc.text import counted, millions, size

SYNTHETIC = "These scores are on synthetic audio and say nothing about real recordings."


def scored_on(results: dict[str, Any]) -> str:
    """A sentence on which clips were scored."""
    if results["scored_on"] is None:
        return "Nothing is scored: these models trained on every labelled clip."
    clips = f"{counted(results['clips'], 'clip')} from {counted(results['locations'], results['groups']['kind'])}"
    if results["scored_on"] == "test":
        return f"Scored on the test split: {clips}."
    return f"Cross-validated over {counted(len(results['folds']), 'fold')}: {clips}."


def headline_score(results: dict[str, Any]) -> tuple[float, list[float]]:
    """The default system's accuracy and interval: over clips, or over groups where one long recording would decide."""
    score = results["systems"][results["default_system"]]
    kind = "group_averaged_" if results["groups"]["dominated"] else ""
    return score[f"{kind}accuracy"], score[f"{kind}interval"]


def headline(results: dict[str, Any]) -> tuple[str, str]:
    """The figure to quote, and the rest of its sentence."""
    name, groups = results["default_system"], results["groups"]
    accuracy, interval = headline_score(results)
    spread = f"with a 95% interval of {share_interval(interval)}."
    if not groups["dominated"]:
        return f"{accuracy:.1%}", f"accuracy for {name}, {spread}"
    return f"{accuracy:.1%}", (
        f"accuracy for {name} as the mean over {groups['kind']}s, {spread} "
        f"Over clips it is {results['systems'][name]['accuracy']:.1%}, "
        f"but {groups['largest']} alone holds {groups['largest_share']:.0%} of them."
    )


def guessing(results: dict[str, Any]) -> str:
    """A sentence on what always guessing one class would score."""
    largest = results["baselines"]["largest_class"]
    groups = results["groups"]
    which = f"the class with most {groups['kind']}s" if groups["dominated"] else "the largest class"
    return f"Always guessing {which}, {largest['label']}, would score {largest['accuracy']:.1%}."


def group_cautions(groups: dict[str, Any], on_test_split: bool) -> list[str]:
    """Warnings about groups that may make the scores too high. `groups` comes from `group_facts`."""
    lines = []
    if 2 * groups["single_files"] > groups["count"]:
        which = "the" if groups["kind"] == "file" else "most of the"
        lines.append(
            f"asc cannot tell where {which} files were recorded, so each counts as a place of its own. "
            "If several share a place or a recording, the scores are too high: set data.group_by, and train again."
        )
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
    lines = group_cautions(results["groups"], results["scored_on"] == "test")
    from_files = results["baselines"].get("format_and_length")
    if from_files and from_files["clearly_more"]:
        lines.append(
            f"The files' format and length alone would score {from_files['accuracy']:.1%}. The models may have "
            "learnt that instead of the sound: record and save every class alike."
        )
    return lines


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
