"""Packing every member and every combiner into the ensemble's model file."""

from collections.abc import Sequence

import torch

from asc.evaluation.systems import System
from asc.inference.model_file import (
    Combination,
    Description,
    encode_model_file,
    filed_under,
    read_model_file,
    weights_of,
)
from asc.study.members import StudyPredictions
from asc.study.settings import run_name


def ensemble_file(ensemble: StudyPredictions, systems: Sequence[System], default: System) -> bytes:
    """The bytes of a model file that holds every run's weights, every system and its forest."""
    models, combinations = {}, {}
    tensors: dict[str, torch.Tensor] = {}
    for member in ensemble.members:
        for fold, run in member.runs.items():
            name = run_name(member.name, fold)
            own, stored = read_model_file(run.model_file)  # only copied: nothing that it names is imported
            [(own_name, models[name])] = own.models.items()
            tensors |= filed_under(name, weights_of(own_name, stored))
            tensors |= {key: tensor for key, tensor in stored.items() if key.startswith("encoders/")}
    for system in systems:
        committees = [[run_name(member.name, fold) for member in system.members] for fold in system.folds]
        combinations[system.name] = Combination(committees=committees, forest=system.name if system.forest else None)
        if system.forest:
            for key, array in system.forest._asdict().items():
                tensors[f"forests/{system.name}/{key}"] = torch.from_numpy(array)
    description = Description(
        labels=ensemble.manifest.labels,
        synthetic=ensemble.manifest.synthetic,
        models=models,
        systems=combinations,
        default_system=default.name,
    )
    return encode_model_file(description, tensors)
