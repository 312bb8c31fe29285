"""These run wherever there is a CUDA GPU."""

import numpy as np
import pytest
import torch

import asc
from asc.study.run import Run
from tests.support import (
    QUICK,
    RATE,
    SMALL_DEMO,
    Shell,
    custom,
    killed_on_opening,
    listed,
    probabilities_in,
    read_rows,
    results_of,
    sound,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path, gpu=True)


def losses(study):
    [folder] = (study / "runs").iterdir()
    return [row["train/loss"] for row in Run(folder).read_curves()]


@pytest.mark.parametrize("options", [{"pae": "ls"}, {"pae": "pca"}, {"pae": "apes"}, {"experiment": "akcnn"}])
def test_features_equal_the_cpus(options):
    clips = [sound(seed, 3) for seed in range(8)]
    for channels in (1, 2, 4):
        on_gpu, on_cpu = (asc.extract(clips, RATE, channels=channels, device=one, **options) for one in ("cuda", "cpu"))
        np.testing.assert_allclose(on_gpu, on_cpu, atol=0.02)


@pytest.mark.parametrize(
    ("experiment", "fast"), [("yang2019", "compile=false"), ("akcnn", "compile=false"), ("yang2019", "compile=true")]
)
def test_recorded_steps_learn_what_plain_steps_learn(shell, experiment, fast):
    settings = [f"experiment={experiment}", "trainer.max_epochs=4", "trainer.precision=32", "data.test_locations=0"]
    settings += ["augment.mixup.alpha=0"] * (experiment == "yang2019")
    shell.ok("train", *settings, f"speed.{fast}", "study=fast")
    shell.ok("train", *settings, "speed.cuda_graphs=false", "study=plain")
    np.testing.assert_allclose(losses(shell.folder / "fast"), losses(shell.folder / "plain"), rtol=0.05)
    assert losses(shell.folder / "fast")[-1] < 0.8 * losses(shell.folder / "fast")[0]


def test_the_sweep_learns(shell):
    trained = shell.ok("train", "-m", "channels=1,2,4", "fold=0,1,2,3", *SMALL_DEMO, "study=s", "trainer.max_epochs=8")
    assert torch.cuda.get_device_name() in trained.err
    shell.ok("ensemble", "forest.trees=50")
    assert results_of(shell.folder / "s")["systems"]["6models-4folds_avg"]["accuracy"] > 0.5


@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_a_killed_run_goes_on_and_predicts_anywhere(shell, corpus, device):
    settings = [*custom(corpus), "channels=4", "trainer.max_epochs=12", "batch_size=8", "study=s"]
    assert shell.run("train", *settings, prelude=killed_on_opening(".checkpoint.pt", 4)).status == -9
    assert "resumes after epoch 3" in shell.ok("train", *settings).err
    assert len(losses(shell.folder / "s")) == 12
    rows = read_rows(shell.folder / "s/runs/ch4-crop-fold0/predictions.csv")
    model = asc.load(shell.folder / "s", device=device)
    served = model.predict_proba([corpus.parent / row["filename"] for row in rows])
    np.testing.assert_allclose(served, probabilities_in(rows, model.labels), atol=0.02)
    assert served.std(0).min() > 0.1


def test_features_that_do_not_fit_are_streamed_with_the_same_result(shell, corpus):
    settings = [*custom(corpus), "trainer.precision=32"]
    shell.ok("train", *settings, "study=held")
    shell.ok("train", *settings, "study=streamed", prelude="import torch; torch.cuda.mem_get_info = lambda _: (0, 0)")
    np.testing.assert_allclose(losses(shell.folder / "streamed"), losses(shell.folder / "held"), rtol=1e-2)


def test_two_jobs_share_the_card(shell, corpus):
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    assert shell.ok("train", "-m", *custom(corpus), *launcher).out.count(" done ") == 2


@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_a_probe_learns_and_predicts_anywhere(shell, corpus, device):
    shell.ok("train", *listed(corpus), "experiment=probe", "channels=4", "study=s")
    [run] = (shell.folder / "s/runs").iterdir()
    rows, model = read_rows(run / "predictions.csv"), asc.load(run, device=device)
    served = model.predict_proba([corpus.parent / row["filename"] for row in rows])
    np.testing.assert_allclose(served, probabilities_in(rows, model.labels), atol=0.05)
    assert Run(run).record.test_accuracy > 0.9


def test_modern_learns_and_teaches(shell, corpus):
    shell.ok("train", *listed(corpus), *QUICK, "experiment=modern", "channels=4", "study=s")
    shell.ok("distill", *QUICK, "out=s/small")
    shell.ok("ensemble", "forest.trees=5")
    assert [row["accuracy"] > 0.9 for row in results_of(shell.folder / "s")["costs"][-2:]] == [True, True]
