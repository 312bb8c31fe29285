"""Named tensors, as a state dict or a model file holds them."""

import json
from collections.abc import Mapping

import torch
import xxhash
from torch import Tensor


def part(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The tensors under a prefix, by the rest of their names."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def checksum_of(tensors: Mapping[str, Tensor], described: object = None) -> str:
    """Of tensors on the CPU, with their names and shapes, and of any JSON value that describes them."""
    checksum = xxhash.xxh3_64(json.dumps(described).encode())
    for name in sorted(tensors):
        checksum.update(f"{name} {tensors[name].dtype} {list(tensors[name].shape)}".encode())
        checksum.update(tensors[name].flatten().view(torch.uint8).numpy().data if tensors[name].numel() else b"")
    return checksum.hexdigest()
