"""One of DDP's further processes. It only computes gradients; rank 0 writes everything."""

import os
import threading
from pathlib import Path

import torch
import yaml

from asc import hardware
from asc.commands.entry import run_command
from asc.study.run import Run
from asc.study.settings import RunSettings
from asc.training.assembly import device_of
from asc.training.fit import assemble, fit


def main(arguments: list[str]) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    hardware.keep_freed_memory()
    run = Run(Path(arguments[0]))
    settings = RunSettings.model_validate(yaml.safe_load((run.folder / "config.yaml").read_bytes()))
    if device_of(settings).type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    module, data, _ = assemble(settings, run)
    fit(module, data, [])


def _end_with_parent() -> None:
    os.read(0, 1)  # returns when the parent's end of the pipe closes, however the parent died
    os._exit(1)


if __name__ == "__main__":
    run_command(main)
