"""How an ensemble was made: data, settings, versions, and the commands that repeat it."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from asc.study.inventory import RunInventory
from asc.study.members import StudyPredictions
from asc.text import command, study_option


def provenance(ensemble: StudyPredictions, settings: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """The `provenance` of `results.json`. `settings` and `overrides` are those of the ensemble command."""
    manifest = ensemble.manifest
    return {
        "training_clips": len(manifest.train("all")),
        "test_clips": len(manifest.test),
        "clip_seconds": manifest.clip_seconds,
        "data_fingerprint": manifest.fingerprint,
        "studies": [_study(inventory) for inventory in ensemble.inventories],
        "forest": settings["forest"] | {"seed": settings["seed"], "scikit-learn": version("scikit-learn")},
        "audio": settings["audio"],
        "command": ensemble_command(ensemble, *(item for item in overrides if not item.startswith("study="))),
    }


def ensemble_command(ensemble: StudyPredictions, *overrides: str) -> str:
    """The shell command that builds the ensemble of these studies."""
    return command("ensemble", study_option(ensemble.studies), *overrides)


def _study(inventory: RunInventory) -> dict[str, Any]:
    places = [place for place in inventory.expected if place not in inventory.missing]
    runs = [inventory.run(*place) for place in places]
    shared = {
        key: value
        for key, value in (runs[0].settings if runs else {}).items()
        if all(run.settings.get(key) == value for run in runs) and not key.startswith(("experiment.axes", "study"))
    }
    return {
        "name": inventory.study.name,
        "runs": len(runs),
        "seconds": sum(run.record.seconds for run in runs),
        "hardware": sorted({f"{run.record.hardware}, {run.record.precision}" for run in runs}),
        "versions": sorted({f"{name} {number}" for run in runs for name, number in run.record.versions.items()}),
        "settings": shared,
        "commands": inventory.commands(places) if places else [],
    }
