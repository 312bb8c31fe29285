"""The model file: tensors and a JSON description in one safetensors file, with no pickle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import safetensors.torch
import torch
import xxhash
from pydantic import BaseModel, model_validator
from torch import Tensor

from asc.console import command
from asc.data.manifest import Manifest
from asc.errors import AscError, some_of
from asc.files import write_bytes
from asc.models.classifier import Blueprint, Classifier
from asc.study.folder import Study

FORMAT_VERSION = 2  # version 1 had no pick_channels and no features.max_frequency

# All that a file may name without being trusted. Files keep these names, so the classes keep their places.
_OWN_PARTS = {
    "features": {"asc.features.frontend.MelFrontEnd"},
    "normalisation": {"asc.models.normalisation.MinMax", "asc.models.normalisation.Standardise"},
    "network": {
        "asc.models.yang.YangCNN",
        "asc.models.akcnn.AKCNN",
        "asc.models.residual.ResidualCNN",
        "asc.models.backbone.Backbone",
        "asc.models.mobile.MobileCNN",
    },
}


class Combination(BaseModel):
    """Each committee's models are averaged or fed to the forest; then the committees are averaged."""

    committees: list[list[str]]
    forest: str | None = None

    @property
    def models(self) -> list[str]:
        return [name for committee in self.committees for name in committee]


class Description(BaseModel):
    """Tensors are named `models/<model>/<weight>` and `forests/<forest>/<array>`."""

    labels: list[str]
    synthetic: bool
    models: dict[str, Blueprint]
    systems: dict[str, Combination]
    default_system: str

    @model_validator(mode="after")
    def _hangs_together(self) -> "Description":
        used = {name for system in self.systems.values() for name in system.models}
        if self.default_system not in self.systems or not used or used - self.models.keys():
            raise ValueError("its systems name models that it does not hold")
        return self


def stored_weights(classifier: Classifier, stored_as: Literal["float16"] | None) -> dict[str, Tensor]:
    weights = dict(classifier.state_dict())
    if stored_as is None:
        return weights
    return {
        key: tensor.half() if tensor.is_floating_point() else tensor
        for key, tensor in weights.items()
        if not key.endswith(".num_batches_tracked")  # only training needs it
    }


def save_classifier(
    path: Path, name: str, blueprint: Blueprint, weights: Mapping[str, Tensor], manifest: Manifest
) -> None:
    description = Description(
        labels=manifest.labels,
        synthetic=manifest.synthetic,
        models={name: blueprint},
        systems={name: Combination(committees=[[name]])},
        default_system=name,
    )
    write_model_file(path, description, filed_under(name, weights))


def read_classifier(path: Path, trust: bool) -> tuple[Blueprint, dict[str, Tensor]]:
    """What `save_classifier` wrote."""
    description, tensors = read_for_use(path, trust)
    [(name, blueprint)] = description.models.items()
    return blueprint, weights_of(name, tensors)


def write_model_file(path: Path, description: Description, tensors: Mapping[str, Tensor]) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    described = description.model_dump(mode="json")
    header = {"version": FORMAT_VERSION, "checksum": _checksum(described, tensors), "description": described}
    write_bytes(path, safetensors.torch.save(tensors, {"asc": json.dumps(header)}))


def find_model_file(path: Path) -> Path:
    """In a folder: its own model, its student that trained on every clip, its ensemble's, or its only run's."""
    if not path.is_dir():
        return path
    students = sorted(path.glob("runs/*-foldall/model.safetensors")) if Study(path).has_teachers else []
    if len(students) > 1:
        raise AscError(f"{path} has several students. Name one: {some_of(one.parent for one in students)}.")
    if students:
        return students[0]
    for pattern in ("model.safetensors", "ensemble/model.safetensors", "runs/*/model.safetensors"):
        if len(found := list(path.glob(pattern))) == 1:
            return found[0]
    if found:
        raise AscError(f"{path} has no ensemble yet. Run `{command('ensemble', f'study={path}')}`, or name one run.")
    raise AscError(f"{path} holds no model.safetensors.")


def read_for_use(path: Path, trust: bool) -> tuple[Description, dict[str, Tensor]]:
    """For whatever goes on to build the file's models, and so to import what it names."""
    description, tensors = read_model_file(path)
    if not trust:
        _require_own_parts(description, path)
    return description, tensors


def _require_own_parts(description: Description, path: Path) -> None:
    for blueprint in description.models.values():
        for role, own in _OWN_PARTS.items():
            if (target := str(getattr(blueprint, role).get("_target_"))) not in own:
                raise AscError(
                    f"{path} would import and run {target!r}, which is not part of asc. "
                    "If you trust the file, add --trust (in Python, trust=True)."
                )


def read_model_file(path: Path) -> tuple[Description, dict[str, Tensor]]:
    """Nothing that the file names is imported or run here."""
    if not path.is_file():
        raise AscError(f"The model file {path} does not exist.")
    try:
        tensors = safetensors.torch.load_file(path)
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        if "asc" not in metadata:
            raise AscError(f"{path} is a safetensors file, but not one that asc wrote.")
        header = json.loads(metadata["asc"])
        if header["version"] > FORMAT_VERSION:
            raise AscError(f"{path} has format version {header['version']}, newer than this asc reads. Upgrade asc.")
        if header["checksum"] != _checksum(header["description"], tensors):
            raise AscError(f"{path} is damaged: its contents do not match their checksum. Copy it again.")
        return Description.model_validate(header["description"]), tensors
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise AscError(
            f"{path} is not a model file, or is damaged or truncated ({str(error).splitlines()[0]})."
        ) from error


def filed_under(model: str, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"models/{model}/{key}": tensor for key, tensor in weights.items()}


def weights_of(model: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return part(tensors, f"models/{model}/")


def part(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The tensors under a prefix, by the rest of their names."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def _checksum(described: object, tensors: Mapping[str, Tensor]) -> str:
    checksum = xxhash.xxh3_64(json.dumps(described).encode())
    for name in sorted(tensors):
        checksum.update(f"{name} {tensors[name].dtype} {list(tensors[name].shape)}".encode())
        checksum.update(tensors[name].flatten().view(torch.uint8).numpy().data if tensors[name].numel() else b"")
    return checksum.hexdigest()
