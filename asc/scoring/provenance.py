"""How an ensemble was made: data, settings, versions, and the commands that repeat it."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from asc.console import command
from asc.scoring.panel import Panel
from asc.study.census import Census


def provenance(panel: Panel, settings: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    manifest = panel.manifest
    return {
        "training_clips": len(manifest.train("all")),
        "test_clips": len(manifest.test),
        "clip_seconds": manifest.clip_seconds,
        "data_fingerprint": manifest.fingerprint,
        "studies": [_study(census) for census in panel.censuses],
        "forest": settings["forest"] | {"seed": settings["seed"], "scikit-learn": version("scikit-learn")},
        "command": ensemble_command(panel, *(item for item in overrides if not item.startswith("study="))),
    }


def ensemble_command(panel: Panel, *overrides: str) -> str:
    folders = ",".join(map(str, panel.studies))
    return command("ensemble", f"study=[{folders}]" if len(panel.studies) > 1 else f"study={folders}", *overrides)


def _study(census: Census) -> dict[str, Any]:
    places = [place for place in census.expected if place not in census.missing]
    runs = [census.run(*place) for place in places]
    shared = {
        key: value
        for key, value in (runs[0].settings if runs else {}).items()
        if all(run.settings.get(key) == value for run in runs) and not key.startswith(("experiment.axes", "study"))
    }
    return {
        "name": census.study.name,
        "runs": len(runs),
        "seconds": sum(run.record["seconds"] for run in runs),
        "hardware": sorted({f"{run.record['hardware']}, {run.record['precision']}" for run in runs}),
        "versions": sorted({f"{name} {number}" for run in runs for name, number in run.record["versions"].items()}),
        "settings": shared,
        "commands": census.commands(places) if places else [],
    }
