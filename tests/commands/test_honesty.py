"""Labels that are random must score at chance, and what the files give away must be said."""

import random
import shutil

import numpy as np
import pytest

import asc
from tests.support import (
    RATE,
    TINY,
    custom,
    listed,
    probabilities_in,
    read_rows,
    results_of,
    sound,
    write_audio,
    write_rows,
)

# A network that can learn each recording by heart: one linear layer on the mean spectrum.
LINEAR = ["--config-dir", "conf", "experiment=akcnn", "network=linear", "cropping=false", "optimizer.lr=0.03"]
LINEAR += ["batch_size=32", "trainer.max_epochs=8", "wandb.mode=disabled", "data.folds=2", "fold=0,1"]
HERE = "import os, sys; sys.path.insert(0, os.getcwd())"


@pytest.fixture
def score(shell):
    (shell.folder / "linear.py").write_text(
        "from torch import nn\n"
        "def network(bands, classes):\n"
        "    return nn.Sequential(nn.AdaptiveAvgPool2d((1, bands)), nn.Flatten(), nn.Linear(bands, classes))\n"
    )
    (shell.folder / "conf/network").mkdir(parents=True)
    (shell.folder / "conf/network/linear.yaml").write_text("_target_: linear.network\n")

    def scored(*settings):
        shutil.rmtree(shell.folder / "s", ignore_errors=True)
        trained = shell.ok("train", "-m", *settings, *LINEAR, "study=s", prelude=HERE)
        printed = trained.err + shell.ok("ensemble", "forest.trees=3").out
        return results_of(shell.folder / "s"), printed

    return scored


def coloured_noise(recording, piece, seconds=0.2, rate=RATE):
    """Each recording has a spectrum of its own."""
    samples = round(seconds * rate)
    hertz = np.fft.rfftfreq(samples, 1 / rate)
    decibels = np.interp(
        np.log(hertz + 500), np.linspace(6.2, 10, 40), np.random.default_rng(recording).normal(0, 8, 40)
    )
    white = np.fft.rfft(np.random.default_rng([recording, piece]).normal(0, 0.01, samples))
    return np.fft.irfft(white * 10 ** (decibels / 20), samples)


def accuracy(results):
    return results["systems"][results["default_system"]]["accuracy"]


@pytest.mark.parametrize("layout", ["{label}/site{n}/{piece}.wav", "{label}/rec{n}_{piece:03}.wav", "{n}{piece}.wav"])
def test_pieces_of_recordings_with_random_labels_score_at_chance(shell, score, layout):
    rows = []
    for number, label in enumerate(random.Random(0).sample("abcd" * 10, 40)):
        for piece in range(6):
            rows.append(
                {"filename": layout.format(label=label, n=number, piece=piece), "label": label, "location": number}
            )
            write_audio(shell.folder / "audio" / rows[-1]["filename"], coloured_noise(number, piece))
    data = ["data=custom", "data.root=audio"]
    if "/" not in layout:
        data = listed(write_rows(shell.folder / "audio/list.csv", rows))

    results, printed = score(*data)
    assert accuracy(results) < 0.25 + 0.14  # two standard errors for 40 recordings
    assert "Groups  40, by" in printed and "240 clips from 40 groups" in printed and "too high" not in printed
    leaked, printed = score(*data, "data.group_by=file")
    assert accuracy(leaked) > 0.7
    assert "240 clips from 240 files" in printed and "the scores are too high" in printed
    page = (shell.folder / "s/ensemble/report.html").read_text()
    assert "each counts as a place of its own" in page and "locations" not in page.lower()


def test_a_class_at_a_low_sample_rate_is_not_known_by_it(shell, score):
    for number in range(80):
        rate = 16_000 if number % 2 else RATE
        write_audio(
            shell.folder / f"audio/{rate}/{number}.wav",
            coloured_noise(number, 0, rate=rate) * (rate / RATE) ** 0.5,
            rate,
        )
    results, printed = score("data=custom", "data.root=audio")
    assert accuracy(results) < 0.67 and "the features end at 6.8 kHz" in printed
    assert "format and length alone would score 100.0%" in printed and "would score 50.0%" in printed
    assert accuracy(score("data=custom", "data.root=audio", "data.max_frequency=null")[0]) > 0.9


def test_the_band_limit_and_picked_channels_hold_in_prediction(shell, corpus):
    for number, row in enumerate(read_rows(corpus)):
        wanted = sound(number, hertz={"bus": 300, "park": 900, "tram": 2700}[row["label"]])
        write_audio(
            corpus.parent / row["filename"], np.c_[sound(99, channels=1), wanted[:, ::-1], sound(98, channels=1)]
        )
    assert "data.pick_channels" in shell.refuses("train", *custom(corpus), "channels=2")
    assert "has channels 0 to 3" in shell.refuses("train", *custom(corpus), "data.pick_channels=[4]")
    settings = ["data.pick_channels=[2,1]", "data.max_frequency=5000", "batch_size=4", "trainer.max_epochs=6"]
    shell.ok("train", *custom(corpus), "channels=2", *settings, "study=s")
    model, rows = asc.load(shell.folder / "s"), read_rows(shell.folder / "s/runs/ch2-crop-fold0/predictions.csv")
    scored = probabilities_in(rows, model.labels)
    assert np.ptp(scored, axis=0).max() > 0.1
    np.testing.assert_allclose(
        model.predict_proba([corpus.parent / row["filename"] for row in rows]), scored, atol=0.01
    )

    whistle = 0.3 * np.sin(2 * np.pi * 9000 / RATE * np.arange(len(wanted))) * np.hanning(len(wanted))
    np.testing.assert_allclose(model.predict_proba(wanted + whistle[:, None], RATE), scored[-1], atol=0.01)
    with pytest.raises(asc.AscError, match="is mono"):
        model.predict(wanted[:, 0], RATE)


def test_short_files_own_folds_and_one_long_recording_are_said_beside_the_score(shell, score):
    rows = [{"filename": "long.wav", "label": "a", "fold": 0}]
    write_audio(shell.folder / "long.wav", coloured_noise(99, 0, 12))
    for number in range(24):
        label, seconds = ("a", 0.2) if number % 2 else ("b", 0.1)
        for piece in range(2):
            rows.append(
                {
                    "filename": f"rec{number}_{piece}.wav",
                    "label": label,
                    "fold": piece if number < 3 else number // 2 % 2,
                }
            )
            write_audio(shell.folder / rows[-1]["filename"], coloured_noise(number, piece, seconds))
    results, printed = score(*listed(write_rows(shell.folder / "list.csv", rows)), "data.clip_seconds=0.2")

    clips = {row["filename"]: row for row in read_rows(shell.folder / "s/clips.csv")}
    assert all(int(clips[row["filename"]]["fold"]) == row["fold"] for row in rows[1:])
    hits = {clip["group"]: [] for clip in clips.values()}
    for row in (row for path in shell.folder.glob("s/runs/*/predictions.csv") for row in read_rows(path)):
        hits[clips[row["filename"]]["group"]].append(max("ab", key=lambda label: float(row[label])) == row["label"])
    over_groups = np.mean([np.mean(one) for one in hits.values()])
    assert abs(over_groups - accuracy(results)) > 0.02
    page = (shell.folder / "s/ensemble/report.html").read_text()
    assert f"\n{over_groups:.1%} accuracy" in printed and f"<strong>{over_groups:.1%}</strong>" in page
    for words in [
        "long alone holds 56%",
        "3 groups in more than one fold",
        "length alone would score 100.0%",
        "would score 52.0%",
    ]:
        assert words in printed and words in page


def test_ranges_train_and_are_served_as_scored(shell):
    rows = []
    for number in range(4):
        parts = [sound([number, part], 1.2, hertz, 1) for part, hertz in enumerate([300, 9000, 2700])]
        write_audio(shell.folder / f"walk{number}.mp3", np.vstack(parts))
        rows += [
            {"file": f"walk{number}.mp3", "Von (s)": start, "end": start + 1.2, "label": label}
            for start, label in [(0, "a"), (2.4, "b")]
        ]
    settings = ["data.columns.start=Von (s)", r"data.group_by=k(\d)", "data.clip_seconds=0.6", "batch_size=4"]
    shell.ok(
        "train",
        *listed(write_rows(shell.folder / "list.csv", rows)),
        *TINY,
        *settings,
        "trainer.max_epochs=9",
        "study=s",
    )
    scored, model = read_rows(shell.folder / "s/runs/ch1-crop-fold0/predictions.csv"), asc.load(shell.folder / "s")
    name = scored[0]["filename"].partition("#")[0]
    assert [row["filename"] for row in scored] == [
        f"{name}#t={times}" for times in ("0,0.6", "0.6,1.2", "2.4,3", "3,3.6")
    ]
    timeline = np.array([segment.probabilities for segment in model.timeline(shell.folder / name)])
    np.testing.assert_allclose(timeline[[0, 1, 4, 5]], probabilities_in(scored, "ab"), atol=0.01)
    assert np.ptp(timeline[:, 0]) > 0.1
