"""How scores are put into words, alike in the terminal and in the report."""

from collections.abc import Sequence
from typing import Any

from asc.console import counted, millions, size

SYNTHETIC = "These scores are on synthetic audio and say nothing about real recordings."


def scored_on(results: dict[str, Any]) -> str:
    if results["scored_on"] is None:
        return "Nothing is scored: these models trained on every labelled clip."
    clips = f"{counted(results['clips'], 'clip')} from {counted(results['locations'], 'location')}"
    if results["scored_on"] == "test":
        return f"Scored on the test split: {clips}."
    return f"Cross-validated over {counted(len(results['folds']), 'fold')}: {clips}."


def share_interval(interval: Sequence[float]) -> str:
    return f"{100 * interval[0]:.1f} to {interval[1]:.1%}"


def points(difference: float) -> str:
    return f"{100 * difference:+z.1f}"


def points_interval(interval: Sequence[float]) -> str:
    return f"{points(interval[0])} to {points(interval[1])}"


def cost_cells(row: dict[str, Any]) -> list[str]:
    return [millions(row["multiply_adds"]), size(row["weight_bytes"])] if row["weight_bytes"] else ["", ""]
