"""`asc.fit` and what it returns."""

import logging
import runpy
import signal
import subprocess
import sys
import warnings

import hydra
import pytest
import torch
from hydra.core.global_hydra import GlobalHydra

import asc
from tests.support import ROOT, custom, killed_on_opening, read_rows, sound, write_audio, write_rows

TINY = {"network.widths": [8, 8, 8, 16], "network.hidden": 16, "crop.frames": 20, "crop.hop": 5}
TINY |= {"trainer.max_epochs": 2, "wandb.mode": "disabled", "trainer.accelerator": "cpu"}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_it_gives_what_the_commands_give_and_changes_no_global_state(shell, corpus, capsys):
    def state():
        level, random = logging.getLogger("pytorch_lightning").level, torch.get_rng_state().tolist()
        return GlobalHydra.instance().hydra, signal.getsignal(signal.SIGINT), level, random

    with hydra.initialize_config_dir(str(shell.folder), version_base="1.3"):
        before = state()
        study = asc.fit(corpus, overrides=TINY | {"cropping": True}, study="données (1)")
        results = study.ensemble(overrides={"forest.trees": 5})
        assert state() == before
    assert "[4/4] ch1-crop-fold3 done" in capsys.readouterr().err

    shell.ok("train", "-m", *custom(corpus), "cropping=true", "fold=0,1,2,3", "wandb.mode=disabled", "study=typed")
    printed = shell.ok("ensemble", "forest.trees=5").out
    for name in ["ensemble/model.safetensors", *(f"runs/{run.name}/predictions.csv" for run in study.runs)]:
        assert (study.path / name).read_bytes() == (shell.folder / "typed" / name).read_bytes()
    assert f"{results.accuracy:.1%} accuracy for {results.system}" in printed and f"{results.accuracy:.1%}" in repr(
        results
    )
    assert results.interval[0] < results.accuracy <= results.interval[1]
    assert [row["label"] for row in results.classes] == study.labels == asc.load(study).labels
    assert repr(study) == "<Study données (1): 4 finished runs, 3 classes>" and "fold=3" in repr(study.runs[3])
    student = study.distill(overrides={"trainer.max_epochs": 1, "excerpts.least_per_epoch": 0}, verbose=False)
    assert [run.name for run in student.runs] == ["student-ch1-foldall"] and capsys.readouterr().err == ""


def test_a_second_call_sees_the_corpus_as_it_is_then_and_failures_are_errors(corpus):
    settings = {"folds": 0, "sweep": {"cropping": [True]}}
    asc.fit(corpus, overrides=TINY, study="s", **settings)
    write_rows(corpus, [row | {"label": row["label"].upper()} for row in read_rows(corpus)])
    with pytest.raises(asc.AscError, match="trained on other data"):
        asc.fit(corpus, overrides=TINY, study="s", **settings)
    with pytest.raises(asc.AscError, match=r"(?s)1 run failed.*NaN"):
        asc.fit(corpus, overrides=TINY | {"optimizer.lr": 1e30, "batch_size": 4}, **settings)
    with pytest.raises(asc.AscError, match=r"Did you mean trainer\.max_epochs"):
        asc.fit(corpus, overrides={"max_epochs": 1})


def test_the_example_runs(tmp_path, monkeypatch, capsys):
    for number, label in enumerate(["bus", "park"]):
        for take in range(8):
            write_audio(tmp_path / f"recordings/{label}/{take}.wav", sound([number, take], hertz=300 * 9**number))
    monkeypatch.setattr(sys, "argv", ["quickstart.py", "recordings"])
    monkeypatch.setenv("WANDB_MODE", "disabled")
    with warnings.catch_warnings(action="ignore"):
        runpy.run_path(ROOT / "examples/quickstart.py")
    printed = capsys.readouterr().out
    assert "The study says: bus" in printed and "Your network says: bus" in printed


MINE = """
import torch
from pytorch_lightning import Callback

class Doubled(torch.nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, logits, labels):
        return 2 * self.inner(logits, labels)

class Counting(Callback):
    def on_validation_epoch_end(self, trainer, module):
        module.log("clips", float(len(trainer.val_dataloaders.targets)))
"""


def test_callbacks_loggers_and_a_loss_in_a_study_survive_a_kill_and_never_see_the_fold(shell, corpus):
    (shell.folder / "mine.py").write_text(MINE)
    here = "import os, sys; sys.path.insert(0, os.getcwd())\n"
    settings = [*custom(corpus), "trainer.max_epochs=9", "batch_size=4", "wandb.mode=disabled", "holdout=0.5"]
    settings += ["callbacks=[early_stopping,lr_monitor]", "+callbacks.mine._target_=mine.Counting"]
    settings += ["callbacks.early_stopping.patience=2", "callbacks.early_stopping.min_delta=9"]
    settings += ["+loss._target_=mine.Doubled", "+loss.inner._target_=torch.nn.CrossEntropyLoss", "~schedule.decay"]
    settings += ["schedule._target_=torch.optim.lr_scheduler.ExponentialLR", "+schedule.gamma=0.5"]
    settings += ["+schedule._partial_=true", "logger=[csv,tensorboard]"]
    shell.ok("train", *settings, "study=a", prelude=here)
    run = shell.folder / "a/runs/ch1-crop-fold0"
    curves = read_rows(run / "curves.csv")
    assert [(float(row["lr"]), float(row["lr-SGD"])) for row in curves] == [
        (0.01, 0.01),
        (0.005, 0.005),
        (0.0025, 0.0025),
    ]
    assert float(curves[0]["train/loss"]) > 1.6 and float(curves[0]["clips"]) > 6, "the fold has 6 clips"
    assert read_rows(run / "csv/version_0/metrics.csv") and list(run.glob("tensorboard/version_0/events.*"))

    for moment in [(".checkpoint.pt", 2), (".model.safetensors", 1)]:
        assert shell.run("train", *settings, "study=b", prelude=here + killed_on_opening(*moment)).status == -9
    shell.ok("train", *settings, "study=b", prelude=here)
    for name in ("model.safetensors", "curves.csv"):
        assert (run / name).read_bytes() == (shell.folder / "b/runs/ch1-crop-fold0" / name).read_bytes()


def test_importing_it_sets_no_warning_filter_and_no_log_level():
    code = "import logging, warnings, asc.api, asc.workflows.job\n"
    code += "assert logging.getLogger('pytorch_lightning').level == logging.INFO\n"
    code += "assert not logging.getLogger('asc').handlers\n"
    code += "assert not [one for one in warnings.filters if one[3] and 'lightning' in str(one[3])]"
    subprocess.run([sys.executable, "-c", code], check=True)
