"""The recipes past the papers: `modern` and `pretrained`."""

from functools import partial

import numpy as np
import pytest
import safetensors.torch
import timm
import torch

import asc
from asc.inference.model import InferenceModel
from asc.models.backbone import Backbone
from asc.models.classifier import Classifier, ModelSpec
from asc.study.run import Run
from asc.training.schedules import WarmCosine
from tests.support import (
    NO_HUB,
    QUICK,
    RATE,
    assert_served_as_scored,
    data_of,
    job_of,
    killed_on_opening,
    listed,
    predicted,
    read_rows,
    results_of,
    sound,
)


def backbone(name, channels=1, **changes):
    settings = {"stages": [-3, -2], "tile": 30, "stretch": False} | changes
    return Backbone(channels=channels, classes=3, backbone=name, **settings)


def test_both_learn_with_pae_and_are_served_without_the_hub(shell, corpus):
    for experiment in ("modern", "pretrained"):
        shell.ok("train", *listed(corpus), *QUICK, f"experiment={experiment}", "channels=4", f"study={experiment}")
        [run] = (shell.folder / experiment / "runs").iterdir()
        assert Run(run).record.test_accuracy > 0.9
        assert_served_as_scored(shell, run, corpus.parent, prelude=NO_HUB)
    shell.ok("ensemble", "study=[modern,pretrained]", "forest.trees=5", "out=both/ensemble")
    assert list(results_of(shell.folder / "both")["members"]) == ["modern-ch4", "resnet18.a1_in1k-ch4"]
    clips = [f"corpus/audio/{number}-5-0.wav" for number in range(3)]
    assert predicted(shell.ok("predict", "both", *clips, prelude=NO_HUB).out) == ["bus", "park", "tram"]


@pytest.mark.parametrize("experiment", ["modern", "pretrained", "student"])
@pytest.mark.parametrize("channels", [1, 2, 4])
def test_the_recorders_gain_changes_no_feature_unless_the_level_is_kept(experiment, channels):
    def change(**options):
        loud, soft = asc.extract([sound(0), sound(0) / 1000], RATE, channels=channels, experiment=experiment, **options)
        return np.abs(loud - soft).max()

    assert change() < 0.01 and change(keep_level=True) > 1


def test_the_level_tells_nothing_of_the_band_above_the_limit():
    whistle = np.sin(np.arange(len(sound(0))) * 2)[:, None] * np.hanning(len(sound(0)))[:, None]
    plain, whistling = asc.extract([sound(0), sound(0) + whistle], RATE, experiment="modern", max_frequency=6800)
    np.testing.assert_allclose(whistling, plain, atol=0.01)


def test_a_killed_run_from_a_local_file_ends_as_an_undisturbed_one(shell, corpus):
    safetensors.torch.save_file(timm.create_model("test_resnet").state_dict(), shell.folder / "own.safetensors")
    settings = [*listed(corpus), *QUICK, "experiment=pretrained", "network.backbone=test_resnet.r160_in1k"]
    assert "module.weights=FILE" in shell.refuses("train", *settings, prelude=NO_HUB)
    settings += ["module.weights=own.safetensors", "wandb.mode=disabled"]
    shell.ok("train", *settings, "study=a", prelude=NO_HUB)
    assert shell.run("train", *settings, "study=b", prelude=killed_on_opening(".checkpoint.pt", 2)).status == -9
    assert "resumes after epoch 1" in shell.ok("train", *settings, "study=b").err
    safetensors.torch.save_file(timm.create_model("test_resnet").state_dict(), shell.folder / "own.safetensors")
    assert "module.weights has changed" in shell.refuses("train", *settings, "study=a")
    first, second = (path.read_bytes() for path in shell.folder.glob("[ab]/runs/*/model.safetensors"))
    assert first == second and b"own.safetensors" not in first


def test_equal_channels_start_as_the_grey_image_would():
    grey, maps = timm.create_model("resnet18.a1_in1k", pretrained=True).eval(), torch.randn(1, 1, 40, 32)
    expected = grey.forward_intermediates(maps.expand(1, 3, -1, -1), 3, intermediates_only=True)[:2]
    for channels in (1, 2, 4):
        network = backbone("resnet18.a1_in1k", channels).eval()
        network.load_pretrained(None, "module.weights")
        torch.testing.assert_close(network.body(maps.expand(1, channels, -1, -1)), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("name", "stretch"), [("test_vit", False), ("test_mambaout", False), ("test_byobnet", True)])
def test_other_kinds_of_backbone_take_any_length_and_a_batch_of_one(name, stretch):
    network = backbone(name, 2, stretch=stretch)
    assert [network(torch.randn(batch, 2, frames, 64)).shape for batch, frames in [(1, 26), (2, 75)]] == [
        (1, 3),
        (2, 3),
    ]


@pytest.mark.parametrize("name", ["swinv2_tiny_window8_256", "beit_base_patch16_224"])
def test_transformers_that_read_their_layers_weights_are_served_in_bf16(name, monkeypatch):
    monkeypatch.setattr("asc.hardware.has_bf16", lambda _: True)
    small = partial(timm.create_model, **({"depth": 1} if "beit" in name else {"depths": (1, 1, 1, 1)}))
    monkeypatch.setattr(timm, "create_model", small)
    job = job_of(["experiment=pretrained", f"network.backbone={name}", "network.stages=[0]"])
    parts = job.settings.model_dump(include={"features", "normalisation", "network"})
    spec = ModelSpec(**parts, channels=1, frames=26, bands=128, classes=3, clip_seconds=0.6, crop=None, bf16=True)
    classifier, maps = Classifier(spec).eval(), torch.randn(1, 1, 26, 128)
    served = InferenceModel(spec, classifier.state_dict(), torch.device("cpu"))
    torch.testing.assert_close(served(maps), classifier(maps), atol=0.05, rtol=0)


@pytest.mark.parametrize("name", ["resnet18.a1", "hf-hub:someone/model", "local-dir:."])
def test_only_timms_own_names_are_backbones(name):
    with pytest.raises(asc.AscError, match="no backbone called"):
        backbone(name)


def test_the_rate_warms_up_and_falls_as_a_cosine():
    rates = np.array([WarmCosine(warm_up=0.1)(step, 1000) for step in range(1000)])
    assert rates[[0, 50, 100, 550, 999]] == pytest.approx([0, 0.5, 1, 0.5, 0], abs=0.006) and rates.min() > 0


@pytest.mark.parametrize(("frames", "least", "examples"), [(10, 0, 54), (10, 100, 108), (96, 0, 18)])
def test_an_epoch_covers_the_clips_and_a_small_corpus_is_repeated(corpus, frames, least, examples):
    excerpts = [f"excerpts.frames={frames}", f"excerpts.least_per_epoch={least}"]
    data = data_of([*listed(corpus), "experiment=modern", *excerpts])
    assert torch.cat([maps for maps, _ in data.train_dataloader()]).shape == (examples, 1, min(frames, 26), 128)


def test_any_experiment_switches_augmentations_on_and_off(shell, corpus):
    settings = [
        *listed(corpus),
        "experiment=akcnn",
        "network.widths=[4]",
        "trainer.max_epochs=1",
        "wandb.mode=disabled",
    ]
    shell.ok("train", "-m", *settings, "+augment=[time_shift,spec_augment]", "augment.spec_augment.bands=0,0.9")
    losses = [read_rows(path)[0]["train/loss"] for path in shell.folder.glob("outputs/*/runs/*/curves.csv")]
    assert len(set(losses)) == 2
    job = job_of(["experiment=modern", "augment.mixup=null"])
    assert job.settings.augment["mixup"] is None and job.settings.augment["spec_augment"]
