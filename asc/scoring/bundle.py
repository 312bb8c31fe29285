"""Packing every member and every combiner into the ensemble's model file."""

from collections.abc import Sequence

import torch

from asc.inference.model_file import Combination, Description, encode_model_file, filed_under, read_classifier
from asc.scoring.panel import Panel
from asc.scoring.systems import System
from asc.study.settings import run_name


def ensemble_file(panel: Panel, systems: Sequence[System], default: System) -> bytes:
    models, combinations = {}, {}
    tensors: dict[str, torch.Tensor] = {}
    for member in panel.members:
        for fold, run in member.runs.items():
            name = run_name(member.name, fold)
            models[name], weights = read_classifier(run.model_file, trust=None)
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
        default_system=default.name,
    )
    return encode_model_file(description, tensors)
