"""`asc.load`: finding and opening a model file."""

import logging
import os
from pathlib import Path

import torch

from asc import hardware
from asc.inference.predictor import Predictor
from asc.study.sources import find_model_file
from asc.text import command

logger = logging.getLogger(__name__)


def load(model: str | os.PathLike[str], *, device: str | torch.device = "auto", trust: bool = False) -> Predictor:
    """Open a model for prediction.

    Args:
        model: A model file, or the folder of a run, an ensemble or a study.
        device: "auto" (a CUDA GPU if there is one), "cpu", "cuda" or "cuda:N".
        trust: Allow the file to import code from outside asc, as a model with your own network has to.
    """
    path = Path(model).expanduser()
    predictor = Predictor(find_model_file(path), hardware.choose_device(str(device)), trust)
    is_ensemble = predictor.path.parent == path / "ensemble"
    if is_ensemble and len(list(path.glob("runs/*/model.safetensors"))) > len(predictor.models):
        advice = command("ensemble", f"study={path}")
        logger.warning(f"{path} has runs that are not in its ensemble. To add them: {advice}")
    return predictor
