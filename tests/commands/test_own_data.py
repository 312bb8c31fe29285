import random

import numpy as np
import pytest
import safetensors.numpy
import yaml

from tests.support import (
    TINY,
    custom,
    listed,
    read_rows,
    results_of,
    sound,
    write_audio,
    write_corpus,
    write_rows,
)
from tests.wandb_logs import offline_runs


def test_long_recordings_in_class_folders(shell):
    root = shell.folder / "recordings"
    for number, label in enumerate(["park", "café"]):
        for take, seconds in enumerate([3.6, 2.2, 1.4, 0.3, 3.0]):
            rate, channels = [(44_100, 2), (16_000, 1)][take % 2]
            waveform = sound([number, take], seconds, 400 + 2000 * number, channels, rate)
            waveform[rate : 2 * rate] *= take != 4
            write_audio(root / label / f"{take}.flac", waveform, rate)
    (root / "park" / ".DS_Store").touch()
    (root / "notes.txt").write_text("spring")
    settings = ["data=custom", "data.root=recordings", "data.clip_seconds=1", *TINY]

    prepared = shell.ok("prepare", *settings)
    assert "Groups    10" in prepared.out and "16 kHz, mono: 4 files" in prepared.out and "fold 3" in prepared.out
    assert "Left out as silent: 2 clips (café/4.flac#t=1,2, park/4.flac#t=1,2)" in prepared.err
    shell.ok("train", "-m", *settings, "cropping=true", "fold=0,1,2,3", "study=s")
    clips = read_rows(shell.folder / "s/clips.csv")
    names = [clip["filename"].removeprefix("park/") for clip in clips if clip["label"] == "park"]
    assert names[:4] == ["0.flac#t=0,1", "0.flac#t=1,2", "0.flac#t=2,3", "0.flac#t=2.6,3.6"]
    assert names[4:8] == ["1.flac#t=0,1", "1.flac#t=1,2", "2.flac", "3.flac"]
    assert len({(clip["group"], clip["fold"]) for clip in clips}) == 10

    assert "Cross-validated over 4 folds: 20 clips from 10 files" in shell.ok("ensemble", "forest.trees=5").out
    assert list(results_of(shell.folder / "s")["systems"]) == [
        f"1models-4folds_{kind}" for kind in ("rf", "avg", "avg_calibrated")
    ]

    write_audio(root / "park" / "2.flac", sound(99, 1.4))
    assert "the audio of park/2.flac differs" in shell.refuses("train", *settings, "study=s")


def test_short_clips_go_without_cropping(shell, corpus):
    shell.ok("train", "-m", *listed(corpus), *TINY[:2], "trainer.max_epochs=1", "study=s")
    assert [path.name for path in (shell.folder / "s/runs").iterdir()] == ["ch1-full-fold0"]


def test_the_test_split_changes_no_weight_and_no_forest(shell):
    def trained(name, change):
        manifest = write_corpus(shell.folder / name)
        write_rows(manifest, change(manifest.parent, read_rows(manifest)))
        shell.ok("train", "-m", *custom(manifest), "channels=4", "fold=0,1", f"study={name}-study")
        shell.ok("ensemble", "forest.trees=10")
        study = shell.folder / f"{name}-study"
        return safetensors.numpy.load_file(study / "ensemble/model.safetensors"), results_of(study)["systems"]

    def other_test_split(folder, rows):
        for number, row in enumerate(row for row in rows if row["split"] == "test"):
            write_audio(folder / row["filename"], 8 * sound(500 + number, seconds=4, hertz=9000))
            row["label"] = "park"
        return rows[:-1]

    (before, scores), (after, other_scores) = trained("a", lambda _, rows: rows), trained("b", other_test_split)
    assert scores != other_scores and before.keys() == after.keys()
    assert {name.split("/")[0] for name in before} == {"models", "forests", "novelty", "trained_on"}
    assert all(np.array_equal(before[name], after[name]) for name in before)


def test_shuffled_labels_score_at_chance(shell):
    """Each location has a tone of its own, so any leak across folds or into a forest would be learnt."""
    labels = random.Random(0).sample(["a", "b"] * 60, 120)
    rows = []
    for place, label in enumerate(labels):
        for take in range(2):
            waveform = sound([place, 0], hertz=200 * 1.035**place, channels=1) + 0.01 * sound(
                [place, take + 1], channels=1
            )
            write_audio(shell.folder / f"{place}-{take}.wav", waveform)
            rows.append({"filename": f"{place}-{take}.wav", "label": label, "group": place})
    shell.ok("train", "-m", *custom(write_rows(shell.folder / "list.csv", rows)), "fold=0,1,2,3", "study=s")
    shell.ok("ensemble", "forest.trees=50")
    results = results_of(shell.folder / "s")
    assert list(results["systems"]) == [f"2models-4folds_{kind}" for kind in ("rf", "avg", "avg_calibrated")]
    for score in [*results["systems"].values(), *results["members"].values()]:
        assert abs(score["accuracy"] - 0.5) < 0.14  # three standard errors for 120 locations


def test_odd_labels_and_an_absent_class_stay_aligned(shell):
    labels = ["01", "<b>", "=NA", "label"]
    manifest = write_corpus(shell.folder / "corpus", labels)
    write_rows(manifest, [row for row in read_rows(manifest) if row["label"] != "<b>" or row["split"] == "test"])
    settings = [*custom(manifest), "cropping=true", "batch_size=4", "trainer.max_epochs=8", "study=s"]
    assert "no training clips of <b>" in shell.ok("train", "-m", *settings, "fold=0,1,2,3").err
    shell.ok("ensemble", "forest.trees=50")
    results = results_of(shell.folder / "s")
    assert results["labels"] == labels
    assert results["systems"]["1models-4folds_rf"]["class_accuracies"] == [1, 0, 1, 1]
    assert "'=NA" in (shell.folder / "s/runs/ch1-crop-fold0/predictions.csv").read_text()
    page = (shell.folder / "s/ensemble/report.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page
    assert len(offline_runs(shell.folder / "s")) == 5


def test_one_model_on_everything_is_kept_but_not_scored(shell):
    shell.ok("train", *custom(write_corpus(shell.folder / "corpus", test_places=0)), "fold=all", "study=s")
    assert "Nothing is scored" in shell.ok("ensemble").out
    shell.ok("train", "-m", *custom("corpus/list.csv"), "fold=all", "study=s")
    assert "not in its ensemble" in shell.ok("predict", "s", "corpus/audio/0-0-0.wav").err
    shell.ok("train", "-m", *custom("corpus/list.csv"), "cropping=true", "fold=0,1", "study=s")
    assert "1models-2folds_avg" in shell.ok("ensemble", "forest.trees=5").out


def write_tau(folder, seconds, channels):
    meta = []
    for number, label in enumerate(["bus", "park"]):
        for place, city in enumerate(["lyon"] * 4 + ["milan"] * 2):
            name = f"audio/{label}-{city}-{number}{place}-0-a.wav"
            write_audio(folder / name, sound([number, place], seconds, 500 + 2000 * number, channels))
            meta.append(
                {"filename": name, "scene_label": label, "identifier": f"{city}-{number}{place}", "source_label": "a"}
            )
    write_rows(folder / "meta.csv", meta)
    write_rows(folder / "evaluation_setup/fold1_train.csv", [row for row in meta if "lyon" in row["identifier"]])
    write_rows(folder / "evaluation_setup/fold1_evaluate.csv", [row for row in meta if row["identifier"][-1] == "4"])


def test_tau2022_defaults_to_mono_without_cropping(shell):
    write_tau(shell.folder / "tau", 1, channels=1)
    shell.ok("train", "-m", "data=tau2022", "data.root=tau", *TINY[:2], "trainer.max_epochs=1", "study=s")
    [run] = (shell.folder / "s/runs").iterdir()
    assert run.name == "ch1-full-fold0" and yaml.safe_load((run / "config.yaml").read_text())["cropping"] is False


@pytest.mark.parametrize("unlabelled", ["leaderboard", "evaluation"])
def test_tau2019_trains_on_everything_and_predicts_an_unlabelled_set(shell, unlabelled):
    write_tau(shell.folder / "sets/TAU-urban-acoustic-scenes-2019-development", 0.6, channels=2)
    for number in range(3):
        write_audio(
            shell.folder / f"sets/TAU-urban-acoustic-scenes-2019-{unlabelled}/audio/{number}.wav", sound(70 + number)
        )
    data = ["data=tau2019", "data.root=sets", "data.clip_seconds=0.6", "data.train_on=development"]
    assert (
        "12 training clips and 3 test clips"
        in shell.ok("train", *data, f"data.test_on={unlabelled}", *TINY, "study=s").err
    )
    rows = read_rows(shell.folder / "s/runs/ch4-crop-fold0/predictions.csv")
    assert [(row["filename"], row["label"]) for row in rows[-3:]] == [
        (f"audio/{number}.wav", "") for number in range(3)
    ]
    assert "no held-out clips to score them: 1models_rf" in shell.ok("ensemble", "forest.trees=5").out
    shell.ok("predict", "s", "sets", "--system", "all", "--output", "out")
    assert sorted(path.stem for path in shell.folder.glob("out/*")) == [
        "1models-1folds_avg",
        "1models-1folds_avg_calibrated",
        "1models_rf",
    ]


def test_a_network_from_outside_the_package_trains_and_needs_trust(shell, corpus):
    (shell.folder / "mine.py").write_text(
        "from torch import nn\n"
        "def pooled(channels, classes, width):\n"
        "    layers = nn.Conv2d(channels, width, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes)\n"
        "    return nn.Sequential(*layers)\n"
    )
    (shell.folder / "conf/network").mkdir(parents=True)
    (shell.folder / "conf/network/mine.yaml").write_text("_target_: mine.pooled\nwidth: 4\n")
    here = "import os, sys; sys.path.insert(0, os.getcwd())"
    settings = [*listed(corpus), "network=mine", "trainer.max_epochs=1", "study=s"]
    shell.ok("train", "--config-dir", "conf", *settings, prelude=here)
    clip = corpus.parent / "audio/0-0-0.wav"
    shell.ok("predict", "s", clip, "--trust", prelude=here)

    (shell.folder / "mine.py").write_text("open('imported', 'w')")
    assert "'mine.pooled', which is not part of asc" in shell.refuses("predict", "s", clip, prelude=here)
    assert not (shell.folder / "imported").exists()
