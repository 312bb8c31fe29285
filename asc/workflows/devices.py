"""Where a run trains, and sharing a machine: several jobs spread over its GPUs, or one model over several devices."""

import itertools
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import torch
from filelock import FileLock, Timeout

from asc import hardware
from asc.study.folder import Study
from asc.study.run import Run
from asc.study.settings import Precision, RunSettings

_BYTES_PER_JOB = 6e9  # the full-length network peaks at about 5 GB on a CPU


def device_of(settings: RunSettings) -> torch.device:
    """The run's device on this machine."""
    return hardware.choose_device(settings.trainer.accelerator)


def precision_of(settings: RunSettings) -> Precision:
    """`auto` is what the study's first run took, so that a study never mixes two."""
    if settings.trainer.precision != "auto":
        return settings.trainer.precision
    assert settings.study is not None
    native: Precision = "bf16-mixed" if hardware.has_bf16(device_of(settings)) else "32-true"
    return Study(settings.study).precision_for(settings.name) or native


def jobs_that_fit(device: torch.device, devices: int) -> int:
    """How many jobs to run at once: one per GPU, or one per core as far as the memory goes."""
    if device.type == "cuda":
        return torch.cuda.device_count() if devices == 1 else 1
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else _BYTES_PER_JOB
    return max(1, min(hardware.cores(), int(memory // _BYTES_PER_JOB)) // devices)


class Slots(NamedTuple):
    """Places for jobs that run side by side on this machine, held through lock files in a folder."""

    folder: Path
    places: int

    @contextmanager
    def taken(self, device: torch.device, devices: int) -> Iterator[None]:
        """Wait for a free place, and keep to its share of the cores and to its GPU."""
        for slot in itertools.cycle(range(self.places)):
            lock = FileLock(self.folder / f"slot{slot}.lock")
            with suppress(Timeout):
                lock.acquire(timeout=0.05)
                break
        try:
            torch.set_num_threads(max(1, hardware.cores() // self.places))
            if device.type == "cuda" and devices == 1:
                torch.cuda.set_device(slot % torch.cuda.device_count())
            yield
        finally:
            lock.release()


@contextmanager
def other_ranks(run: Run, devices: int) -> Iterator[None]:
    """Start DDP's other processes, with this one as rank 0. Lightning would start the whole sweep again in each."""
    if devices == 1:
        yield
        return
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    before, threads = dict(os.environ), torch.get_num_threads()
    share = max(1, threads // devices)
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), LOCAL_RANK="0", OMP_NUM_THREADS=str(share))
    torch.set_num_threads(share)
    command = [sys.executable, "-m", "asc.workflows.rank", str(run.folder)]
    ranks = [
        subprocess.Popen(command, env=os.environ | {"LOCAL_RANK": str(rank)}, stdin=subprocess.PIPE)
        for rank in range(1, devices)
    ]
    try:
        yield
    finally:
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()
        for rank in ranks:
            rank.kill()
            rank.communicate()
        os.environ.clear()
        os.environ.update(before)
        torch.set_num_threads(threads)
