"""One of DDP's further processes. It only computes gradients; rank 0 writes everything."""

import logging
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

import torch
import yaml

from asc import hardware
from asc.errors import AscError
from asc.study.folder import Study
from asc.study.recorder import RunRecorder
from asc.study.run import Run
from asc.study.settings import RunSettings
from asc.workflows.corpora import Corpora
from asc.workflows.devices import device_of
from asc.workflows.parts import make_data
from asc.workflows.run import fit
from asc.workflows.sweep import Job


def main(run: Run) -> None:
    """Take part in the run that rank 0 has started."""
    logging.disable(logging.WARNING)  # rank 0 has said all that
    threading.Thread(target=_end_with_parent, daemon=True).start()
    hardware.keep_freed_memory()
    settings = RunSettings.model_validate(yaml.safe_load((run.folder / "config.yaml").read_bytes()))
    if device_of(settings).type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    job = Job([], settings, Study(run.folder.parent.parent))
    fit(settings, make_data(settings, Corpora().of(job)), RunRecorder(run))


def _end_with_parent() -> None:
    os.read(0, 1)  # returns when the parent's end of the pipe closes, however the parent died
    os._exit(1)


if __name__ == "__main__":
    with suppress(AscError, KeyboardInterrupt):  # rank 0 reports these
        main(Run(Path(sys.argv[1])))
