"""The callback that keeps a run's checkpoint, curves and progress up to date."""

import io
import logging
import math
import pickle
import time
import uuid
import zipfile
from pathlib import Path
from typing import Any

import torch
import wandb
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins.io import TorchCheckpointIO

from asc.errors import AscError
from asc.files import write_bytes
from asc.progress import Advance
from asc.study.run import Run
from asc.training.averaging import has_taken_last_step

logger = logging.getLogger(__name__)

_FIRST_COLUMNS = ("lr", "train/loss", "val/loss", "val/accuracy")


class Diverged(AscError):
    """Resuming from a checkpoint would only diverge again."""


class DurableCheckpointIO(TorchCheckpointIO):
    """Lightning's own stages a checkpoint in the temporary folder, and so is not atomic across file systems."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        """Write it whole or not at all."""
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        write_bytes(Path(path), buffer.getbuffer())


class RunRecorder(Checkpoint):  # Lightning calls a Checkpoint after the other callbacks have closed the epoch
    """Saves each epoch but the last before it logs it, so that a restart leaves no gap or repeat in the curves.

    Lightning's loggers cannot promise that order. Making a recorder reads the run's checkpoint, if it has a sound one.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self.curves: list[dict[str, float]] = []  # a row per finished epoch
        self.tracking_id = uuid.uuid4().hex[:12]
        self._seconds_before, self._started = 0.0, time.monotonic()
        self._tracker: wandb.Run | None = None
        self._advance: Advance = lambda _: None
        if run.checkpoint_file.exists():
            self._read_checkpoint()

    @property
    def seconds(self) -> float:
        """Spent on the run so far, over all its starts."""
        return self._seconds_before + time.monotonic() - self._started

    def report_to(self, tracker: wandb.Run, advance: Advance) -> None:
        """Only the process that writes the run's files calls this."""
        self._tracker, self._advance = tracker, advance
        self._logged = max(tracker.step - 1, 0)  # a resumed online run already has some epochs
        tracker.define_metric("*", step_metric="epoch")
        self._log_new_epochs(tracker)

    def state_dict(self) -> dict[str, Any]:
        """What a resumed run needs."""
        return {"curves": self.curves, "id": self.tracking_id, "seconds": self.seconds}

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        """Advance the progress."""
        self._advance(1 / trainer.num_training_batches)

    def on_train_epoch_end(self, trainer: Trainer, *_: Any) -> None:
        """Check, save and then log the epoch."""
        metrics = trainer.callback_metrics
        validated = (trainer.current_epoch + 1) % (trainer.check_val_every_n_epoch or 1) == 0
        row: dict[str, float] = {"epoch": trainer.current_epoch + 1}
        for name in dict.fromkeys([*_FIRST_COLUMNS, *sorted(metrics)]):
            if name in metrics and (validated or not name.startswith("val/")):
                row[name] = float(f"{float(metrics[name]):.7g}")
        if not math.isfinite(row.get("train/loss", 0) + row.get("val/loss", 0)):
            raise Diverged(f"The loss became NaN or infinite in epoch {row['epoch']:g}. Try a lower optimizer.lr.")
        self.curves.append(row)
        if not has_taken_last_step(trainer):  # Lightning would not run the closing hooks from such a checkpoint
            trainer.save_checkpoint(self.run.checkpoint_file, weights_only=False)
        if self._tracker:
            self._log_new_epochs(self._tracker)

    def _read_checkpoint(self) -> None:
        try:
            with zipfile.ZipFile(self.run.checkpoint_file) as archive:
                if archive.testzip():  # torch itself does not look at the checksums
                    raise zipfile.BadZipFile
            checkpoint = torch.load(self.run.checkpoint_file, map_location="cpu", weights_only=True)
        except (zipfile.BadZipFile, RuntimeError, OSError, EOFError, pickle.UnpicklingError):
            logger.warning(f"The checkpoint of {self.run.name} is damaged, so it starts again.")
            return
        if "callbacks" not in checkpoint:
            logger.warning(f"The checkpoint of {self.run.name} is from asc 0.2.0 or older, so it starts again.")
            return
        state = checkpoint["callbacks"][self.state_key]
        self.curves, self.tracking_id = state["curves"], state["id"]
        self._seconds_before = state["seconds"]

    def _log_new_epochs(self, tracker: wandb.Run) -> None:
        self.run.write_curves(self.curves)
        for row in self.curves[self._logged :]:
            tracker.log(row, step=int(row["epoch"]), commit=True)
        self._logged = max(self._logged, len(self.curves))
