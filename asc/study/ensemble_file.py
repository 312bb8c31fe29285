"""Packing every member and every combiner into the ensemble's model file."""

from collections.abc import Sequence

import torch

from asc.data.seen import training_record
from asc.evaluation.systems import System
from asc.inference.model_file import (
    Combination,
    Description,
    encode_model_file,
    filed_under,
    read_model_file,
    weights_of,
)
from asc.inference.trained_on import TrainedOn
from asc.study.members import StudyPredictions
from asc.study.settings import run_name
from asc.tensors import part


def ensemble_file(ensemble: StudyPredictions, systems: Sequence[System], default: System) -> bytes:
    """The bytes of a model file that holds every run's weights, every system and its forest."""
    models, combinations, records = {}, {}, []
    as_version1 = ensemble.studies[0].version == 1
    tensors: dict[str, torch.Tensor] = {}
    for member in ensemble.members:
        for fold, run in member.runs.items():
            name = run_name(member.name, fold)
            own, stored = read_model_file(run.model_file)  # only copied: nothing that it names is imported
            [(own_name, models[name])] = own.models.items()
            tensors |= filed_under(name, weights_of(own_name, stored))
            tensors |= {key: tensor for key, tensor in stored.items() if key.startswith("encoders/")}
            tensors |= {f"novelty/{name}/{key}": one for key, one in part(stored, f"novelty/{own_name}/").items()}
            record = TrainedOn.read(stored)
            if not record.clips:  # a run of an older release has no record, but its study knows its clips
                record = training_record(ensemble.manifest, fold, as_version1)
            records.append(record)
    tensors |= TrainedOn.joined(records).tensors()
    for system in systems:
        committees = [[run_name(member.name, fold) for member in system.members] for fold in system.folds]
        forest = (system.calibrates or system.name) if system.forest else None
        combinations[system.name] = Combination(committees=committees, forest=forest, temperature=system.temperature)
        if system.forest:
            for key, array in system.forest._asdict().items():
                tensors[f"forests/{forest}/{key}"] = torch.from_numpy(array)
    description = Description(
        labels=ensemble.manifest.labels,
        synthetic=ensemble.manifest.synthetic,
        models=models,
        systems=combinations,
        default_system=default.name,
    )
    return encode_model_file(description, tensors)
