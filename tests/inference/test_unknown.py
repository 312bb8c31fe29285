"""Unknown audio, embeddings and calibrated probabilities."""

import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer
from torch import nn

import asc
from asc.evaluation.calibration import cross_calibrated, fit_temperature
from asc.inference.engine import tempered
from asc.inference.novelty import NoveltyDetector, fit_detector
from tests.support import (
    QUICK,
    RATE,
    ROOT,
    Shell,
    listed,
    probabilities_in,
    read_rows,
    results_of,
    sound,
    write_audio,
    write_corpus,
)


def ticking(seconds=0.6):
    return np.tile(
        np.sin(np.arange(round(seconds * RATE)) * 0.9) * (np.arange(round(seconds * RATE)) % 5000 < 300), (2, 1)
    ).T.astype("f")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Two recipes and their ensemble, and a walk: a park, a clock, silence and a bus."""
    shell = Shell(tmp_path_factory.mktemp("unknown"))
    shell.corpus = write_corpus(shell.folder / "corpus", takes=4)
    settings = ["-m", *listed(shell.corpus), "fold=0,1", "wandb.mode=disabled"]
    shell.ok("train", *settings, "experiment=probe", "encoder=[bands]", "study=probe")
    shell.ok("train", *settings, *QUICK, "experiment=modern", "study=modern")
    shell.ok("ensemble", "study=[probe,modern]", "forest.trees=5", "out=both/ensemble")
    write_audio(shell.folder / "clock.wav", ticking())
    write_audio(
        shell.folder / "walk.wav", np.vstack([sound(1, hertz=900), ticking(), 0 * ticking(), sound(2, hertz=300)])
    )
    return shell


def test_the_table_marks_unknown_audio_and_the_option_makes_it_the_label(trained):
    files = ["corpus/audio/1-0-0.wav", "clock.wav"]
    park, clock = trained.ok("predict", "both", *files).out.splitlines()[2:]
    assert "unlike" not in park and clock.endswith("unlike the training audio") and "unknown" not in clock
    assert "unknown" not in trained.ok("predict", "both", *files, "--format", "csv").out
    for form in ("table", "csv", "json", "dcase", "kaggle"):
        printed = trained.ok("predict", "both", *files, "--unknown", "--format", form).out
        assert printed.count("unknown") == 1 and printed.index("clock") < printed.index("unknown")


def test_timelines_tracks_plots_and_summaries_have_it_too(trained):
    options = ["--unknown", "--audacity", "walk.txt", "--plot", "walk.svg"]
    trained.ok("predict", "both", "walk.wav", *options)
    assert (trained.folder / "walk.txt").read_text().split()[2::3] == ["park", "unknown", "(silent)", "bus"]
    assert "unknown" in (trained.folder / "walk.svg").read_text()
    model, walk = asc.load(trained.folder / "both", device="cpu"), trained.folder / "walk.wav"
    assert [one.label for one in model.timeline(walk, unknown=True)] == ["park", "unknown", None, "bus"]
    assert {row["label"]: row["seconds"] for row in model.summary(walk, unknown=True)}["unknown"] == 0.6
    assert model.predict([walk, trained.folder / "clock.wav"], unknown=True).index("unknown") == 1


@pytest.mark.parametrize("run", ["probe/runs/probe-ch1-fold0", "modern/runs/modern-ch1-fold1"])
def test_new_clips_of_known_scenes_are_rarely_unknown(trained, run):
    model = asc.load(trained.folder / run, device="cpu")
    labels = model.predict([sound(number, hertz=300 * 3 ** (number % 3)) for number in range(40)], RATE, unknown=True)
    assert labels.count("unknown") <= 8 and model.predict(ticking(), RATE, unknown=True) == "unknown"


def test_the_threshold_passes_95_percent_of_other_groups():
    random = torch.Generator().manual_seed(0)

    def clips():
        places = torch.randn(200, 1, 16, generator=random)
        return (places + 0.1 * torch.randn(200, 5, 16, generator=random)).flatten(0, 1)

    tensors = fit_detector("m", clips(), torch.arange(1000) // 5)
    novelty = NoveltyDetector.read("m", tensors, torch.device("cpu")).novelty(clips())
    assert 0.02 < (novelty > 1).float().mean() < 0.1


def test_a_released_file_says_that_it_cannot_tell_and_still_embeds():
    model = asc.load(ROOT / "tests/released/0.2.0/akcnn", device="cpu")
    with pytest.raises(asc.AscError, match="cannot tell what is unknown"):
        model.predict(sound(0), RATE, unknown=True)
    assert np.linalg.norm(model.embed(sound(0), RATE), axis=1) == pytest.approx(1)


def test_embeddings_have_a_row_for_each_clip_and_gather_by_scene(trained):
    trained.ok("predict", "both", "walk.wav", "corpus/audio/1-5-0.wav", "--embeddings", "clips.npz")
    arrays = np.load(trained.folder / "clips.npz", allow_pickle=False)
    assert arrays["filename"].tolist() == ["walk.wav"] * 4 + ["corpus/audio/1-5-0.wav"]
    np.testing.assert_allclose(arrays["start"], [0, 0.6, 1.2, 1.8, 0])
    embeddings = arrays["embedding"]
    assert embeddings.shape == (5, 384 + 128) and (embeddings[:4] @ embeddings[4]).argmax() == 0
    np.testing.assert_allclose(np.linalg.norm(embeddings, axis=1), [1, 1, 0, 1, 1], atol=1e-5)
    model = asc.load(trained.folder / "both", device="cpu")
    np.testing.assert_allclose(model.embed(trained.folder / "walk.wav"), embeddings[:4], atol=1e-3)
    assert "input" in trained.refuses("predict", "both", "walk.wav", "--embeddings", "walk.wav")


def test_a_traced_network_gives_its_last_hidden_layer_and_knows_its_clips(corpus, tmp_path):
    data = asc.SceneDataModule(corpus, batch_size=8)
    layers = [nn.AdaptiveAvgPool2d((1, 128)), nn.Flatten(), nn.Linear(128, 7), nn.Tanh(), nn.Linear(7, 3)]
    module = asc.SceneModule(nn.Sequential(*layers), seed=0)
    Trainer(max_epochs=1, accelerator="cpu", logger=False, enable_checkpointing=False).fit(module, data)
    module.save(tmp_path / "model.safetensors")
    model = asc.load(tmp_path / "model.safetensors", device="cpu")
    assert model.embed(sound(0), RATE).shape == (1, 7)
    assert model.predict(ticking(), RATE, unknown=True) == "unknown"
    left_out = model.evaluate(corpus, out=tmp_path / "out", overrides={"split": "all"}).raw["evaluation"]["left_out"]
    assert left_out["trained_on"] == len(data.train_clips)


@pytest.mark.parametrize("temperature", [0.5, 1, 3])
def test_the_temperature_undoes_too_much_or_too_little_confidence(temperature):
    random = np.random.default_rng(0)
    truth = random.dirichlet([0.6] * 4, 4000)
    targets = (random.random((4000, 1)) > truth.cumsum(1)).sum(1)
    stated = tempered(truth, 1 / temperature)
    assert fit_temperature(stated, targets) == pytest.approx(temperature, rel=0.12)


def test_a_clips_own_label_does_not_set_its_temperature():
    random = np.random.default_rng(0)
    probabilities, groups = random.dirichlet([1] * 3, 60), np.arange(60) // 12
    targets = probabilities.argmax(1)
    changed = np.where(groups == 0, (targets + 1) % 3, targets)
    before, after = (cross_calibrated(probabilities, one, groups) for one in (targets, changed))
    assert (before[:12] == after[:12]).all() and np.abs(before[12:] - after[12:]).max() > 0.1


def test_the_shipped_system_is_calibrated_and_the_named_ones_are_not(trained):
    results, model = results_of(trained.folder / "both"), asc.load(trained.folder / "both", device="cpu")
    assert model.default_system == results["default_system"] == "2models-2folds_avg_calibrated"
    plain, shipped = (results["systems"][name] for name in ("2models-2folds_avg", model.default_system))
    assert shipped["accuracy"] == plain["accuracy"] and shipped["log_loss"] < plain["log_loss"]
    files = trained.folder.glob("*/runs/*/predictions.csv")
    rows = [next(row for row in read_rows(file) if row["filename"] == "audio/1-5-0.wav") for file in files]
    mean, clip = probabilities_in(rows, model.labels).mean(0), trained.folder / "corpus/audio/1-5-0.wav"
    np.testing.assert_allclose(model.predict_proba(clip, system="2models-2folds_avg"), mean, atol=0.005)
    np.testing.assert_allclose(model.predict_proba(clip), tempered(mean, shipped["temperature"]), atol=0.005)


def test_a_dropout_of_zeros_is_cut_out(trained):
    model, clip = asc.load(trained.folder / "modern/runs/modern-ch1-fold1", device="cpu"), sound(3, hertz=900)
    broken = clip.copy()
    broken[4410:13_230] = 0
    closed = np.delete(clip, slice(4410, 13_230), 0)
    np.testing.assert_allclose(model.predict_proba(broken, RATE), model.predict_proba(closed, RATE), atol=1e-6)
    assert [one.end for one in model.listen(broken, RATE)] == [0.6]
