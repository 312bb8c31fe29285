"""Acoustic scene classification: `fit` trains a study, `load` opens a model, and `extract` computes features.

`SceneDataModule` and `SceneModule` do the same under any Lightning Trainer.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from asc.errors import AscError

if TYPE_CHECKING:
    from asc.api import Study, fit
    from asc.data.datamodule import SceneDataModule
    from asc.features.pae import primary_ambient
    from asc.inference.predictor import Predictor, Segment
    from asc.study.run import RunRecord
    from asc.training.module import SceneModule
    from asc.workflows.ensemble import Results
    from asc.workflows.extract import extract
    from asc.workflows.load import load

__all__ = ["AscError", "Predictor", "Results", "RunRecord", "SceneDataModule", "SceneModule", "Segment", "Study"]
__all__ += ["extract", "fit", "load", "primary_ambient"]

_HOMES = {
    "Study": "api",
    "fit": "api",
    "SceneDataModule": "data.datamodule",
    "primary_ambient": "features.pae",
    "Predictor": "inference.predictor",
    "Segment": "inference.predictor",
    "RunRecord": "study.run",
    "SceneModule": "training.module",
    "Results": "workflows.ensemble",
    "extract": "workflows.extract",
    "load": "workflows.load",
}


def __getattr__(name: str) -> Any:
    """These import torch, which a command's `--help` should not wait for."""
    if name not in _HOMES:
        raise AttributeError(f"module 'asc' has no attribute {name!r}")
    return getattr(import_module(f"asc.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
