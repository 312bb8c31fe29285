"""Packing every member and every combiner into the ensemble's model file."""

from collections.abc import Sequence
from pathlib import Path

import torch

from asc.inference.model_file import Combination, Description, filed_under, read_classifier, write_model_file
from asc.scoring.panel import Panel
from asc.scoring.systems import System, default_system
from asc.study.settings import run_name


def write_ensemble_file(path: Path, panel: Panel, systems: Sequence[System]) -> None:
    models, combinations = {}, {}
    tensors: dict[str, torch.Tensor] = {}
    for member in panel.members:
        for fold, run in member.runs.items():
            name = run_name(member.name, fold)
            models[name], weights = read_classifier(run.model_file, trust=True)  # copied, not built
            tensors |= filed_under(name, weights)
    for system in systems:
        committees = [[run_name(member.name, fold) for member in system.members] for fold in system.folds]
        combinations[system.name] = Combination(committees=committees, forest=system.name if system.forest else None)
        for key, array in system.forest._asdict().items() if system.forest else []:
            tensors[f"forests/{system.name}/{key}"] = torch.from_numpy(array)
    description = Description(
        labels=panel.manifest.labels,
        synthetic=panel.manifest.synthetic,
        models=models,
        systems=combinations,
        default_system=default_system(systems).name,
    )
    write_model_file(path, description, tensors)
