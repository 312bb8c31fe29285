"""Slurm's signals, sent to a real training under submitit's own handlers."""

import os

import pytest

from tests.support import custom, killed_on_opening

AS_SUBMITIT_JOB = """
import os, pathlib, signal, threading, submitit
from submitit.core.utils import DelayedSubmission, JobPaths

job = DelayedSubmission(print)
job.set_timeout(120, 3)
submitit.JobEnvironment()._handle_signals(JobPaths(pathlib.Path("logs"), "7"), job)

def later(seconds, number):
    timer = threading.Timer(seconds, os.kill, [os.getpid(), number])
    timer.daemon = True
    timer.start()
"""
SLURM = {"SUBMITIT_EXECUTOR": "slurm", "SLURM_JOB_ID": "7"}
LOCAL = {"SUBMITIT_EXECUTOR": "local", "SUBMITIT_LOCAL_JOB_ID": "7"}
GRACE_TIME = "later(1, signal.SIGTERM); later(1.5, signal.SIGUSR2); os.kill(os.getpid(), signal.SIGTERM)"
TIME_LIMIT = "os.kill(os.getpid(), signal.SIGUSR2)"


def train(shell, corpus, environment, signals):
    scontrol = shell.folder / "scontrol"
    scontrol.write_text(f'#!/bin/sh\nkill -TERM $PPID\nsleep 0.1\necho "$@" >> {shell.folder}/asked\n')
    scontrol.chmod(0o755)
    shell.environment |= environment | {"PATH": f"{shell.folder}{os.pathsep}{os.environ['PATH']}"}
    prelude = AS_SUBMITIT_JOB + killed_on_opening(".checkpoint.pt", 2, signals)
    return shell.run(
        "train", *custom(corpus), "trainer.max_epochs=4", "wandb.mode=disabled", "study=s", prelude=prelude
    )


@pytest.mark.parametrize("signals", [GRACE_TIME, TIME_LIMIT], ids=["grace time", "time limit"])
def test_a_slurm_job_lives_until_it_is_requeued(shell, corpus, signals):
    finished = train(shell, corpus, SLURM, signals)
    assert (shell.folder / "asked").read_text() == "requeue 7\n", finished.err
    assert list(shell.folder.glob("s/runs/*/checkpoint.pt")) and not list(shell.folder.glob("s/runs/*/failure.txt"))


def test_the_local_executor_gets_the_status_that_asks_for_a_requeue(shell, corpus):
    from submitit.local.local import LOCAL_REQUEUE_RETURN_CODE

    assert train(shell, corpus, LOCAL, TIME_LIMIT).status == LOCAL_REQUEUE_RETURN_CODE
