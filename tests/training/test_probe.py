"""`experiment=probe`, and its ridge regression."""

import json
import shutil

import numpy as np
import pytest
import safetensors
import torch
from sklearn.linear_model import Ridge

import asc
from asc.study.run import Run
from asc.training.ridge import choose_penalty, fit_ridge, held_out_outputs
from tests.encoders.tiny import write_ast, write_whisper
from tests.support import (
    NO_HUB,
    QUICK,
    RATE,
    Shell,
    killed_on_opening,
    listed,
    predicted,
    probabilities_in,
    read_rows,
    results_of,
    sound,
    write_audio,
    write_corpus,
    write_rows,
)

BANDS = ["experiment=probe", "encoder=[bands]", "wandb.mode=disabled"]
COUNTING = """
from pathlib import Path
from asc.encoders.bands import BandStatistics

class Counting(BandStatistics):
    def forward(self, waveforms):
        if waveforms.any():
            with Path("heard").open("a") as file:
                file.write("." * len(waveforms))
        return super().forward(waveforms)
"""


@pytest.mark.parametrize(("rows", "dimensions"), [(30, 50), (50, 30)])
def test_the_weights_are_scikit_learns(rows, dimensions):
    random = torch.Generator().manual_seed(0)
    inputs, targets = torch.randn(rows, dimensions, generator=random), torch.randn(rows, 3, generator=random)
    weights = fit_ridge(zip(inputs.split(7), targets.split(7), strict=True), rows, dimensions, 0.5)
    np.testing.assert_allclose(weights.T, Ridge(0.5, fit_intercept=False).fit(inputs, targets).coef_, atol=1e-4)


def test_held_out_outputs_are_those_of_a_fit_without_the_group():
    random = torch.Generator().manual_seed(0)
    inputs, targets = torch.randn(20, 40, generator=random), torch.randn(20, 3, generator=random)
    groups = torch.randint(5, (20,), generator=random)
    outputs = held_out_outputs(inputs @ inputs.T, targets, (groups[:, None] == groups).float(), 0.5)
    for own in (groups == group for group in range(5)):
        model = Ridge(0.5, fit_intercept=False).fit(inputs[~own], targets[~own])
        np.testing.assert_allclose(outputs[own], model.predict(inputs[own]), atol=1e-4)


def test_clips_that_only_resemble_their_own_group_earn_no_confidence():
    random = torch.Generator().manual_seed(0)
    groups = torch.arange(120) // 4
    inputs = (torch.randn(30, 200, generator=random)[groups] + torch.randn(120, 200, generator=random)) / 20
    labels = torch.eye(3)[groups % 3]
    no_earlier_model = 0 * labels, groups >= 0
    assert choose_penalty(inputs, labels, groups, [0.1, 1], *no_earlier_model)[1] < 2
    assert choose_penalty(inputs, labels, torch.arange(120), [0.1, 1], *no_earlier_model)[1] > 8


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Every kind of encoder in two channel modes, beside `modern`. Their checkpoints are gone afterwards."""
    shell = Shell(tmp_path_factory.mktemp("probe"))
    shell.corpus = write_corpus(shell.folder / "corpus")
    hub = shell.folder / "hub"
    shell.settings = [*listed(shell.corpus), "experiment=probe", "encoder=[whisper,ast,timm,bands]"]
    for name, write in [("whisper", write_whisper), ("ast", write_ast)]:
        shell.settings += [
            f"features.encoders.{name}.model={write(hub / name)}",
            f"features.encoders.{name}.layers=[2]",
        ]
    shell.settings += ["features.encoders.timm.backbone=resnet18.a1_in1k", "features.encoders.timm.stages=[1]"]
    shell.ok("train", "-m", *shell.settings, "channels=1,4", "fold=0,1", "study=s")
    write_whisper(hub / "whisper", seed=1)
    assert "weights have changed" in shell.refuses("train", *shell.settings, "fold=2", "study=s")
    shutil.rmtree(hub)
    shell.ok("distill", *QUICK, "trainer.max_epochs=1", "out=small", "wandb.mode=disabled", prelude=NO_HUB)
    shell.ok("ensemble", "forest.trees=5", prelude=NO_HUB)
    return shell


def test_it_learns_and_its_file_opens_offline_with_each_encoder_once(trained):
    study = trained.folder / "s"
    results = results_of(study)
    assert [member["accuracy"] for member in results["members"].values()] == [1, 1]
    assert len(list(study.glob("runs/*/wandb/offline-run-*"))) == 4
    clips = [f"corpus/audio/{number}-5-0.wav" for number in range(3)]
    assert predicted(trained.ok("predict", "s", *clips, prelude=NO_HUB).out) == ["bus", "park", "tram"]

    def encoder_tensors(path):
        with safetensors.safe_open(path / "model.safetensors", "pt") as file:
            return {name: file.get_tensor(name).nbytes for name in file.keys() if name.startswith("encoders/")}  # noqa: SIM118

    held = encoder_tensors(study / "ensemble")
    assert held == encoder_tensors(study / "runs/probe-ch1-fold0") and len({key.split("/")[1] for key in held}) == 3
    costs = {row["name"]: row for row in results["costs"]}
    both, mono, pae = costs["2models-2folds_avg"], costs["probe-ch1"], costs["probe-ch4"]
    assert sum(held.values()) < mono["weight_bytes"] < both["weight_bytes"] < 1.5 * sum(held.values())
    assert both["multiply_adds"] == pytest.approx(mono["multiply_adds"] + pae["multiply_adds"], rel=0.01)


def test_every_kind_of_encoder_is_exported(trained, monkeypatch):
    run = trained.folder / "s/runs/probe-ch4-fold0"
    trained.ok("export", run, "--onnx", "probe.onnx", prelude=NO_HUB)
    monkeypatch.setattr("asc.hardware.has_bf16", lambda _: False)
    between = sound(0, hertz=300) + sound(1, hertz=900)
    exported, source = asc.load(trained.folder / "probe.onnx"), asc.load(run, device="cpu")
    np.testing.assert_allclose(exported.embed(between, RATE), source.embed(between, RATE), atol=2e-3)
    np.testing.assert_allclose(exported.predict_proba(between, RATE), source.predict_proba(between, RATE), atol=0.01)


@pytest.mark.parametrize("run", ["probe-ch1-fold0", "probe-ch4-fold1"])
def test_it_is_served_as_it_was_scored_at_any_gain_and_on_any_hardware(trained, run, monkeypatch):
    run = trained.folder / "s/runs" / run
    rows, model = read_rows(run / "predictions.csv"), asc.load(run, device="cpu")
    paths, scored = [trained.corpus.parent / row["filename"] for row in rows], probabilities_in(rows, model.labels)
    np.testing.assert_allclose(model.predict_proba(paths), scored, atol=0.005)
    between = sound(0, hertz=300) + sound(1, hertz=900)
    expected = model.predict_proba(between, RATE)
    assert expected.max() < 0.95
    np.testing.assert_allclose(model.predict_proba([between / 100, between * 3], RATE), [expected] * 2, atol=0.03)
    monkeypatch.setattr("asc.hardware.has_bf16", lambda _: False)
    np.testing.assert_allclose(asc.load(run, device="cpu").predict_proba(paths), scored, atol=0.05)


def test_prediction_runs_each_encoder_once_for_all_folds(trained, monkeypatch):
    model, heard = asc.load(trained.folder / "s", device="cpu"), []
    monkeypatch.setattr("asc.encoders.whisper.WhisperEncoder.inputs", counting_inputs(heard))
    model.predict(sound(0), RATE)
    assert len(model.models) == 4 and heard == [1, 4]


def counting_inputs(heard):
    from asc.encoders.whisper import WhisperEncoder

    inputs = WhisperEncoder.inputs
    return lambda self, waveforms: heard.append(len(waveforms)) or inputs(self, waveforms)


def test_new_folds_labels_and_clips_cost_only_what_is_new(shell, corpus, own_cache):
    (shell.folder / "mine.py").write_text(COUNTING)
    settings = ["-m", *listed(corpus), *BANDS, "features.encoders.bands._target_=mine.Counting"]
    here = "import sys; sys.path.insert(0, '.')"
    shell.ok("train", *settings, "fold=0", prelude=here)
    shell.ok("train", *settings, "fold=0,1", prelude=here)
    rows = read_rows(corpus)
    assert len((shell.folder / "heard").read_text()) == len(rows)

    write_audio(corpus.parent / "new.wav", sound(99))
    rows = [row | {"label": row["label"].replace("bus", "coach")} for row in rows]
    write_rows(corpus, [*rows, {"filename": "new.wav", "label": "park", "group": "new", "split": "train"}])
    shell.ok("train", *settings, "fold=0,1", prelude=here)
    assert "2 already done" in shell.ok("train", *settings, "fold=0,1", prelude=here).err
    assert len((shell.folder / "heard").read_text()) == len(rows) + 1
    first, second = sorted(shell.folder.glob("outputs/*/study.json"), key=lambda path: len(str(path)))
    assert [json.loads(path.read_text())["data"]["labels"][0] for path in (first, second)] == ["bus", "coach"]
    assert "--trust" in shell.refuses("predict", second.parent / "runs/probe-ch1-fold0", corpus.parent / "new.wav")


def test_one_sweep_of_two_recipes_is_combined_by_a_plain_ensemble(shell, corpus):
    settings = [
        *listed(corpus),
        "experiment=probe,modern",
        "encoder=[whisper,bands]",
        "features.encoders.whisper.model=openai/whisper-tiny",
        "trainer.max_epochs=1",
        "fold=0",
        "wandb.mode=disabled",
    ]
    printed = shell.ok("train", "-m", *settings).err
    assert "a probe is solved" in printed and printed.count("Next:") == 1
    assert shell.ok("status").out.count("1 done") == 2
    printed = shell.ok("ensemble", "forest.trees=5").out
    assert "probe-ch1" in printed and "modern-ch1" in printed and "2models-1folds_avg" in printed


def test_a_killed_probe_ends_as_an_undisturbed_one(shell, corpus):
    settings = ["-m", *listed(corpus), *BANDS, "fold=0,1"]
    shell.ok("train", *settings, "study=a")
    assert shell.run("train", *settings, "study=b", prelude=killed_on_opening(".model.safetensors", 2)).status == -9
    assert "1 already done" in shell.ok("train", *settings, "study=b").err
    first, second = (path.read_bytes() for path in shell.folder.glob("[ab]/runs/*fold1/model.safetensors"))
    assert first == second
    assert Run(shell.folder / "b/runs/probe-ch1-fold1").read_curves()[0]["penalty"] > 0


def test_calibrated_recorders_can_keep_the_level(shell):
    for number in range(16):
        write_audio(
            shell.folder / f"audio/{('loud', 'soft')[number % 2]}/{number}.wav", sound(number) / 9 ** (number % 2)
        )
    settings = ["-m", "data=custom", "data.root=audio", "data.group_by=file", *BANDS, "fold=0,1,2,3"]
    shell.ok("train", *settings, "features.keep_level=true", "study=kept")
    assert [run.val_accuracy for run in asc.Study(shell.folder / "kept").runs] == [1] * 4
    shell.ok("train", *settings, "study=scaled")
    assert np.mean([run.val_accuracy for run in asc.Study(shell.folder / "scaled").runs]) < 0.8


def test_embeddings_can_be_extracted():
    assert asc.extract(sound(0), RATE, experiment="probe", encoder=["bands"], channels=4).shape == (4, 1, 384)


def test_real_scenes_are_told_apart_by_band_statistics_alone(shell, real_data):
    shell.ok("train", "-m", *listed(real_data / "tut-scenes/manifest.csv"), *BANDS, "fold=0,1,2,3", "study=s")
    assert np.mean([run.val_accuracy for run in asc.Study(shell.folder / "s").runs]) > 0.6


def test_mistakes_are_named_before_any_audio_is_encoded(shell, corpus):
    settings = [*listed(corpus), "experiment=probe"]
    assert "one or more encoders" in shell.refuses(
        "train", *settings, "encoder=[bands]", "features.encoders.bands=null"
    )
    assert "features.encoders" in shell.refuses("train", *settings, "encoder=[whisper]", prelude=NO_HUB)
    assert "for experiment=probe" in shell.refuses("train", "experiment=modern", "encoder=[bands]")
    assert "network=linear" in shell.refuses("train", *settings, "encoder=[bands]", "network=residual")
