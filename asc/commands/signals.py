"""How a run ends on a signal, wherever the launcher has sent it."""

import logging
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from asc.commands.entry import stop_on_sigterm

logger = logging.getLogger(__name__)


@contextmanager
def job_signals() -> Iterator[None]:
    """SIGTERM stops the run as Ctrl-C does. A Slurm job then stays alive, so that submitit can requeue it.

    With a grace time, Slurm announces preemption by SIGTERM, and sends the signal on which submitit requeues only
    near the end. Training cannot go on meanwhile: SIGTERM also reaches W&B's process and DDP's other ranks.
    """
    found = _submitit_handler()
    if found is None:
        stop_on_sigterm()
        yield
        return
    requeue_signal, submitit_requeue = found
    terminated = False
    submitit_exit: SystemExit | None = None

    def stop(number: int, frame: FrameType | None) -> None:
        nonlocal terminated
        if not terminated and submitit_exit is None:  # Slurm sends it more than once
            terminated = True
            raise KeyboardInterrupt

    def requeue(number: int, frame: FrameType | None) -> None:
        nonlocal submitit_exit
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # `scontrol requeue` makes Slurm send it
        try:
            submitit_requeue(number, frame)
        except SystemExit as leaving:
            submitit_exit = leaving
            raise

    before = signal.signal(signal.SIGTERM, stop)
    signal.signal(requeue_signal, requeue)
    try:
        yield
    except KeyboardInterrupt:
        if submitit_exit is not None:  # training reports every exit as Ctrl-C, but submitit needs its status
            raise submitit_exit from None
        if terminated and os.environ.get("SUBMITIT_EXECUTOR") == "slurm":
            logger.info("Stopped by SIGTERM. Waiting for Slurm to requeue or end this job.")
            while True:
                time.sleep(0.1)
        raise
    finally:
        signal.signal(signal.SIGTERM, before)
        signal.signal(requeue_signal, submitit_requeue)


def _submitit_handler() -> tuple[int, Any] | None:
    """The signal on which submitit requeues this process (SIGUSR2 by default), and its handler."""
    for number in signal.valid_signals():
        handler = signal.getsignal(number)
        if getattr(handler, "__name__", None) == "checkpoint_and_try_requeue":
            return number, handler
    return None
