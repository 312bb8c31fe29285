"""`asc.load`: finding and opening a model file."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from asc.inference.predictor import Predictor
from asc.study.sources import find_model_file
from asc.text import command

if TYPE_CHECKING:
    import torch

    from asc.workflows.config import Overrides
    from asc.workflows.ensemble import Results

logger = logging.getLogger(__name__)


class Model(Predictor):
    """A `Predictor` that can also be scored on a corpus. `asc.load` returns one."""

    def evaluate(
        self,
        data: str | os.PathLike[str],
        *,
        out: str | os.PathLike[str] | None = None,
        overrides: "Overrides" = (),
        config_dir: str | os.PathLike[str] | None = None,
    ) -> "Results":
        """Score the model on the labelled clips that it has not trained on, as `asc evaluate` does.

        Args:
            data: A folder with one sub-folder per class, a list with the columns filename and label, or the name of
                a corpus, such as "esc50".
            out: The folder for the report and the results. By default one in outputs/.
            overrides: Other settings of `asc evaluate`, such as `{"data.group_by": "folder"}`.
            config_dir: A folder of your own configs.

        Raises:
            AscError: For a wrong setting or bad data, or if no clip is left to score.
        """
        # Prediction should not wait for Hydra, scikit-learn and matplotlib.
        from asc.workflows.config import Composer, as_override, as_typed, data_settings
        from asc.workflows.evaluate import evaluate, read_settings

        typed = [*data_settings(data, config_dir), *as_typed(overrides), as_override("model", self.path)]
        if out is not None:
            typed.append(as_override("out", Path(out)))
        composer = Composer("evaluate", typed, config_dir)
        return evaluate(self, read_settings(composer), composer.overrides)


def load(model: str | os.PathLike[str], *, device: "str | torch.device" = "auto", trust: bool = False) -> Model:
    """Open a model for prediction.

    Args:
        model: A model file, an ONNX file from `asc export`, or the folder of a run, an ensemble or a study.
        device: "auto" (a CUDA GPU if there is one), "cpu", "cuda" or "cuda:N".
        trust: Allow the file to import code from outside asc, as a model with your own network has to.
    """
    path = Path(model).expanduser()
    predictor = Model(find_model_file(path), device, trust)
    is_ensemble = predictor.path.parent == path / "ensemble"
    if is_ensemble and len(list(path.glob("runs/*/model.safetensors"))) > len(predictor.models):
        advice = command("ensemble", f"study={path}")
        logger.warning(f"{path} has runs that are not in its ensemble. To add them: {advice}")
    return predictor
