"""What happens around the training loop: progress, curves and checkpoints."""

import io
import pickle
import time
import uuid
import zipfile
from collections.abc import Callable
from typing import Any

import torch
import wandb
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint

from asc.console import note
from asc.files import write_bytes
from asc.study.run import Run
from asc.training.module import SceneModule


class AdvanceBar(Callback):
    """Advances a bar that counts epochs."""

    def __init__(self, advance: Callable[[float], None]) -> None:
        self.advance = advance

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self.advance(1 / trainer.num_training_batches)


class EpochRecorder(Checkpoint):  # Lightning calls a Checkpoint after the module has closed the epoch
    """Saves each epoch before it logs it, so that the curves never run ahead of what a restart finds."""

    def __init__(self, run: Run, module: SceneModule) -> None:
        self.run, self.module = run, module
        self.tracking_id = uuid.uuid4().hex[:12]
        self.tracker: wandb.Run | None = None
        self.seconds_before, self._started = 0.0, time.monotonic()

    def resume(self) -> None:
        if self.run.checkpoint_file.exists():
            try:
                with zipfile.ZipFile(self.run.checkpoint_file) as archive:
                    if archive.testzip():  # torch itself does not look at the checksums
                        raise zipfile.BadZipFile
                state = torch.load(self.run.checkpoint_file, map_location="cpu", weights_only=True)
            except (zipfile.BadZipFile, RuntimeError, OSError, EOFError, pickle.UnpicklingError):
                note(f"The checkpoint of {self.run.name} is damaged, so it starts again.")
                return
            self.module.restore(state)
            self.tracking_id, self.seconds_before = state["tracking_id"], state["seconds"]

    def log_to(self, tracker: wandb.Run) -> None:
        self.tracker = tracker
        self.logged = max(tracker.step - 1, 0)  # a resumed online run already has some epochs
        tracker.define_metric("*", step_metric="epoch")
        self._log_new_epochs(tracker)

    def on_train_epoch_end(self, trainer: Trainer, *_: Any) -> None:
        if self.tracker:
            buffer, seconds = io.BytesIO(), self.seconds_before + time.monotonic() - self._started
            torch.save(self.module.progress_state() | {"tracking_id": self.tracking_id, "seconds": seconds}, buffer)
            write_bytes(self.run.checkpoint_file, buffer.getbuffer())
            self._log_new_epochs(self.tracker)

    def _log_new_epochs(self, tracker: wandb.Run) -> None:
        self.run.write_curves(self.module.curves)
        for row in self.module.curves[self.logged :]:
            tracker.log(row, step=int(row["epoch"]), commit=True)
        self.logged = len(self.module.curves)
