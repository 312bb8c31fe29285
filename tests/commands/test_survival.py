"""Typing the same command again is always the right thing to do."""

import random
import signal

import pytest

from tests.support import Shell, custom, killed_on_opening, read_rows, write_corpus
from tests.wandb_logs import offline_runs

RUNS = ["ch4-crop-fold0", "ch4-crop-fold1", "ch4-full-fold0", "ch4-full-fold1"]
FULL_DISK = "raise OSError(errno.ENOSPC, 'No space left on device')"


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    manifest = write_corpus(tmp_path_factory.mktemp("corpus"))
    return ["-m", *custom(manifest), "channels=4", "fold=0,1", "trainer.max_epochs=6", "batch_size=8", "study=s"]


@pytest.fixture(scope="module")
def undisturbed(sweep, tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("undisturbed"))
    shell.ok("train", *sweep)
    return shell.folder / "s"


def assert_same(study, undisturbed):
    for path in (
        f"runs/{run}/{name}" for run in RUNS for name in ("model.safetensors", "predictions.csv", "curves.csv")
    ):
        assert (study / path).read_bytes() == (undisturbed / path).read_bytes(), path
    logged = {run.name: [row["epoch"] for row in run.history] for run in offline_runs(study)}
    assert logged == {run: [1, 2, 3, 4, 5, 6] for run in RUNS} and len(offline_runs(study)) == len(RUNS)


def test_a_sweep_killed_again_and_again_ends_the_same(shell, sweep, undisturbed, own_cache):
    seeded = random.Random(0)
    moments = [("maps.f16", seeded.randint(10, 50)), ("index", seeded.randint(10, 30)), (".study.json", 1)]
    moments += [(".checkpoint.pt", seeded.randint(2, 5)), (".curves.csv", seeded.randint(2, 3))]
    moments += [(".model.safetensors", 1), (".predictions.csv", 1), (".checkpoint.pt", seeded.randint(2, 5))]
    for pattern, times in moments:
        assert shell.run("train", *sweep, prelude=killed_on_opening(pattern, times)).status == -9, pattern
    assert "interrupted" in shell.ok("status").out
    assert "resumes after epoch" in shell.ok("train", *sweep).err
    assert_same(shell.folder / "s", undisturbed)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_sweep_and_loses_nothing(shell, sweep, undisturbed, number):
    interrupt = killed_on_opening(".checkpoint.pt", 3, f"os.kill(os.getpid(), {number:d})")
    interrupt += "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    assert "Stopped" in shell.refuses("train", *sweep, prelude=interrupt)
    assert not list(shell.folder.glob("s/runs/*/predictions.csv"))
    assert [run.exit_code for run in offline_runs(shell.folder / "s")] == [1]
    shell.ok("train", *sweep)
    assert_same(shell.folder / "s", undisturbed)


def test_a_full_disk_fails_one_run_and_not_the_others(shell, sweep, undisturbed, own_cache):
    assert "No space left" in shell.refuses("train", *sweep, prelude=killed_on_opening("maps.f16", 30, FULL_DISK))
    message = shell.refuses("train", *sweep, prelude=killed_on_opening(".checkpoint.pt", 3, FULL_DISK))
    assert "1 run failed" in message and "ch4-full-fold0: The disk is full" in message
    assert "3 done, 1 failed" in shell.ok("status").out
    shell.ok("train", *sweep)
    assert_same(shell.folder / "s", undisturbed)


def test_a_damaged_checkpoint_starts_its_run_again(shell, sweep, undisturbed):
    shell.run("train", *sweep, prelude=killed_on_opening(".checkpoint.pt", 4))
    assert "optimizer.lr=0.01, not 0.5" in shell.refuses("train", *sweep, "optimizer.lr=0.5")
    checkpoint = shell.folder / "s/runs/ch4-full-fold0/checkpoint.pt"
    with checkpoint.open("r+b") as file:
        file.seek(checkpoint.stat().st_size // 4)
        file.write(bytes(64))
    assert "damaged" in shell.ok("train", *sweep).err
    assert_same(shell.folder / "s", undisturbed)


def test_a_loss_that_turns_nan_fails_its_run_and_reaches_no_ensemble(shell, corpus):
    assert "NaN" in shell.refuses("train", *custom(corpus), "optimizer.lr=1e30", "batch_size=4", "study=s")
    assert [run.exit_code for run in offline_runs(shell.folder / "s")] == [1]
    assert "lacks 1 run" in shell.refuses("ensemble")
    shell.ok("train", *custom(corpus), "study=s")


def test_two_commands_at_once_share_the_work(shell, sweep, undisturbed, own_cache):
    shell.environment["OMP_WAIT_POLICY"] = "passive"
    commands = [shell.start("train", *sweep) for _ in range(2)]
    finished = [command.wait() for command in commands]
    assert [one.status for one in finished] == [0, 0] and all(one.out.count(" done ") == 4 for one in finished)
    assert sum(one.err.count("done in") for one in finished) == 4
    assert_same(shell.folder / "s", undisturbed)


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_other_launchers_run_the_sweep(shell, sweep, launcher):
    assert shell.ok("train", *sweep, "fold=0", f"hydra/launcher={launcher}").out.count(" done ") == 2
    assert len(offline_runs(shell.folder / "s")) == 2
    assert "2models_rf" in shell.ok("ensemble", "forest.trees=5").out


def test_the_slurm_config_composes(shell):
    printed = shell.ok("train", "hydra/launcher=slurm", "--cfg", "hydra").out
    assert "SlurmLauncher" in printed and "requeue: true" in printed


def test_two_processes_train_one_model_and_score_each_clip_once(shell):
    manifest = write_corpus(shell.folder / "corpus", takes=3, test_places=1)
    settings = [*custom(manifest), "data.folds=5", "batch_size=7", "trainer.max_epochs=8", "study=s"]
    shell.ok("train", "-m", *settings, "trainer.devices=2")
    for run in ("ch1-full-fold0", "ch1-crop-fold0"):
        rows = read_rows(shell.folder / "s/runs" / run / "predictions.csv")
        assert len(rows) == len({row["filename"] for row in rows}) == 9 + 9
        curves = read_rows(shell.folder / "s/runs" / run / "curves.csv")
        assert all(
            float(row["val/accuracy"]) * 9 == pytest.approx(round(float(row["val/accuracy"]) * 9)) for row in curves
        )
        assert float(curves[-1]["train/loss"]) < float(curves[0]["train/loss"])
    assert len(offline_runs(shell.folder / "s")) == 2
