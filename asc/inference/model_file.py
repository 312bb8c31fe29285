"""The model file: tensors and a JSON description in one safetensors file, with no pickle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError, model_validator
from torch import Tensor

from asc.components import build, explain, resolve, targets_in
from asc.errors import AscError
from asc.files import write_bytes
from asc.inference.engine import Combination
from asc.models.classifier import Classifier, ModelSpec
from asc.models.graph import GraphNetwork
from asc.tensors import checksum_of, part
from asc.user_code import code_checksums

FORMAT_VERSION = 3  # each version only added fields, whose defaults mean what older files meant

# All that a file may name without being trusted. Files keep these names, so the classes keep their places.
OWN_PARTS = {
    "features": {
        "asc.features.frontend.MelFrontEnd",
        "asc.encoders.frontend.EmbeddingFrontEnd",
        "asc.encoders.ast.ASTEncoder",
        "asc.encoders.bands.BandStatistics",
        "asc.encoders.image.ImageEncoder",
        "asc.encoders.whisper.WhisperEncoder",
    },
    "normalisation": {
        "asc.models.normalisation.MinMax",
        "asc.models.normalisation.Standardise",
        "asc.models.normalisation.UnitBlocks",
    },
    "network": {
        "asc.models.yang.YangCNN",
        "asc.models.akcnn.AKCNN",
        "asc.models.residual.ResidualCNN",
        "asc.models.residual.CompactCNN",
        "asc.models.backbone.Backbone",
        "asc.models.mobile.MobileCNN",
        "asc.models.linear.LinearHead",
        "asc.models.graph.GraphNetwork",
    },
}


class Description(BaseModel):
    """What a file holds beside its tensors.

    Those are named `models/<model>/<weight>`, `encoders/<checksum>/<weight>`, `forests/<forest>/<array>`,
    `novelty/<model>/<array>` and `trained_on/<array>`.
    """

    labels: list[str]
    synthetic: bool
    models: dict[str, ModelSpec]
    systems: dict[str, Combination]
    default_system: str

    @model_validator(mode="after")
    def _is_consistent(self) -> "Description":
        used = {name for system in self.systems.values() for name in system.models}
        if self.default_system not in self.systems or not used or used - self.models.keys():
            raise ValueError("its systems name models that it does not hold")
        classes = len(self.labels)
        if len(set(self.labels)) < classes or {spec.classes for spec in self.models.values()} != {classes}:
            raise ValueError("it does not have one label for each class")
        if any(len(set(map(len, system.committees))) != 1 or not system.models for system in self.systems.values()):
            raise ValueError("a system's committees are empty or differ in size")
        if len({one.clip_seconds for one in self.models.values()}) > 1:
            raise ValueError("its models differ in clip length")
        return self


def stored_weights(classifier: Classifier, stored_as: Literal["float16"] | None) -> dict[str, Tensor]:
    """The state dict as a model file holds it: unchanged, or in half precision."""
    weights = dict(classifier.state_dict())
    if stored_as is None:
        return weights
    return {
        key: tensor.half() if tensor.is_floating_point() else tensor
        for key, tensor in weights.items()
        if not key.endswith(".num_batches_tracked")  # only training needs it
    }


def save_classifier(
    path: Path, name: str, spec: ModelSpec, tensors: Mapping[str, Tensor], labels: list[str], synthetic: bool
) -> None:
    """Write a model file that holds one model, called `name`. The tensors have the names that they get there."""
    description = Description(
        labels=labels,
        synthetic=synthetic,
        models={name: spec},
        systems={name: Combination(committees=[[name]])},
        default_system=name,
    )
    write_model_file(path, description, tensors)


def read_classifier(path: Path, trust: bool) -> tuple[ModelSpec, dict[str, Tensor]]:
    """The spec and the state dict that `save_classifier` wrote."""
    description, tensors = read_for_use(path, trust)
    [(name, spec)] = description.models.items()
    return spec, weights_of(name, tensors)


def write_model_file(path: Path, description: Description, tensors: Mapping[str, Tensor]) -> None:
    """Write a model file atomically."""
    write_bytes(path, encode_model_file(description, tensors))


def encode_model_file(description: Description, tensors: Mapping[str, Tensor]) -> bytes:
    """The bytes of a model file, with its format version and checksum."""
    tensors = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()
    }
    described = description.model_dump(mode="json")
    header = {"version": FORMAT_VERSION, "checksum": checksum_of(tensors, described), "description": described}
    return safetensors.torch.save(tensors, {"asc": json.dumps(header)})


def read_for_use(path: Path, trust: bool) -> tuple[Description, dict[str, Tensor]]:
    """Read a model file, and check that its models can be built. Only with `trust` may it name code outside asc."""
    description, tensors = read_model_file(path)
    if not trust:
        _require_own_parts(description, path)
    checked = set()
    for name, spec in description.models.items():
        if (key := spec.model_dump_json()) not in checked:
            checked.add(key)
            _require_same_code(spec, path)
            _require_valid_sizes(spec, weights_of(name, tensors), path)
    return description, tensors


def _require_same_code(spec: ModelSpec, path: Path) -> None:
    for target, checksum in code_checksums([spec.features, spec.normalisation, spec.network]).items():
        resolve("model", target)
        if spec.code.get(target, checksum) != checksum:
            raise AscError(
                f"The code of {target} has changed since {path} was trained, so its weights no longer mean the same. "
                "Restore that code, or train again."
            )


def _require_valid_sizes(spec: ModelSpec, weights: Mapping[str, Tensor], path: Path) -> None:
    """Before anything is allocated by the sizes that the file states."""
    try:
        front_end = build("features", spec.features)
        front_end.check_length(spec.clip_seconds)
        bands = sum(encoder.dimensions for encoder in spec.encoders.values()) or front_end.bands
        if (spec.frames, spec.bands) != (front_end.frames(spec.clip_seconds), bands):
            raise AscError("Its frames and bands are not those of its front end.")
        if spec.network["_target_"] in OWN_PARTS["network"] - {"asc.models.backbone.Backbone"}:  # timm sets its sizes
            with torch.random.fork_rng([]), _AllocationLimit(sum(tensor.numel() for tensor in weights.values())):
                network = Classifier(spec).network
            if isinstance(network, GraphNetwork):
                network.check((spec.channels, spec.crop.frames if spec.crop else spec.frames, spec.bands), spec.classes)
    except (AscError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise AscError(f"{path} describes a model that cannot be built. {error}") from error


class _AllocationLimit(torch.overrides.TorchFunctionMode):
    """Stops a layer that is far larger than the file, before it fills its memory with first weights."""

    def __init__(self, stored_values: int) -> None:
        super().__init__()
        self._left = 2 * stored_values + 1000

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        self._left -= result.numel() if function is torch.empty else 0
        if self._left < 0:
            raise AscError("Its network is larger than its weights.")
        return result


def _require_own_parts(description: Description, path: Path) -> None:
    for spec in description.models.values():
        for role, own in OWN_PARTS.items():
            if foreign := [target for target in targets_in(getattr(spec, role)) if target not in own]:
                raise AscError(
                    f"{path} would import and run {foreign[0]!r}, which is not part of asc. "
                    "If you trust the file, add --trust (in Python, trust=True)."
                )


def read_model_file(path: Path) -> tuple[Description, dict[str, Tensor]]:
    """Read a model file and verify its checksum. Nothing that the file names is imported or run here."""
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
        if header["checksum"] != checksum_of(tensors, header["description"]):
            raise AscError(f"{path} is damaged: its contents do not match their checksum. Copy it again.")
        return Description.model_validate(header["description"]), tensors
    except ValidationError as error:
        raise AscError(f"{path} describes a model that cannot be built. {explain(error).splitlines()[0]}") from error
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise AscError(
            f"{path} is not a model file, or is damaged or truncated ({str(error).splitlines()[0]})."
        ) from error


def filed_under(model: str, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A model's weights, under the names that they have in a model file."""
    return {f"models/{model}/{key}": tensor for key, tensor in weights.items()}


def weights_of(model: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """One model's state dict, from the tensors of a model file."""
    return part(tensors, f"models/{model}/")
