"""Acoustic scene classification: `load` opens a model file, `extract` computes features."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from asc.errors import AscError

if TYPE_CHECKING:
    from asc.features.extract import extract
    from asc.features.pae import primary_ambient
    from asc.inference.predictor import Predictor, Segment, load

__all__ = ["AscError", "Predictor", "Segment", "extract", "load", "primary_ambient"]

_HOMES = {"extract": "asc.features.extract", "primary_ambient": "asc.features.pae"}


def __getattr__(name: str) -> Any:
    """These import torch, which a command's `--help` should not wait for."""
    if name not in __all__:
        raise AttributeError(f"module 'asc' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "asc.inference.predictor")), name)
