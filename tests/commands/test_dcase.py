"""The commands of docs/dcase.md, on generated audio in the layout of TAU 2022."""

import csv
import importlib
import re
import shlex
from itertools import product
from pathlib import Path

import numpy as np

import asc
from asc.console import display
from asc.inference.trained_on import hashed
from asc.workflows.config import Composer
from asc.workflows.sweep import Sweep
from tests.support import ROOT, job_of, read_rows, sound, write_audio

DEVELOPMENT = Path("TAU-urban-acoustic-scenes-2022-mobile-development")
EVALUATION = Path("TAU-urban-acoustic-scenes-2024-mobile-evaluation")
SCENES = {"airport": 300, "metro_station": 1500, "tram": 6000}
QUICKLY = ["excerpts.least_per_epoch=64", "batch_size=8", "trainer.max_epochs=4", "network.widths=[8,16]"]
QUICKLY += ["augment.freq_mixstyle=null", "trainer.accelerator=cpu", "wandb.mode=disabled"]


def write_list(path, rows, columns=2):
    header = ["filename", "scene_label", "identifier", "source_label"]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("\t".join(row[:columns]) + "\n" for row in [header, *rows]))


def write_challenge():
    """Returns the subset's files. It takes one device's recording from half of the training locations."""
    meta, training, test, subset = [], [], [], []
    for (label, hertz), place, device, second in product(SCENES.items(), range(5), ["a", "s1"], range(2)):
        location = f"lisbon-{hertz + place}"
        row = [f"audio/{label}-{location}-40000-{second}-{device}.wav", label, location, device]
        write_audio(DEVELOPMENT / row[0], sound(len(meta), 1, hertz, channels=1), subtype="PCM_24")
        meta.append(row)
        (test if place == 4 else training).append(row)
        if place < 2 and device == "a":
            subset.append(row)
    write_list(DEVELOPMENT / "meta.csv", meta, columns=4)
    write_list(DEVELOPMENT / "evaluation_setup/fold1_train.csv", training)
    write_list(DEVELOPMENT / "evaluation_setup/fold1_evaluate.csv", test)
    write_list(Path("split5.csv"), subset)
    for number, hertz in enumerate(SCENES.values()):
        write_audio(EVALUATION / f"audio/{number}.wav", sound(1000 + number, 1, hertz, channels=1))
    return {row[0] for row in subset}


def test_the_documented_commands_go_from_a_subset_to_a_submission(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    subset = write_challenge()
    [commands] = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/dcase.md").read_text("utf-8"))
    for _, verb, *arguments in map(shlex.split, commands.splitlines()):
        with display():
            assert not importlib.import_module(f"asc.{verb}").main(arguments + (QUICKLY if verb == "train" else []))
    printed = capsys.readouterr()
    assert "Training uses 12 of the 48 training clips" in printed.err
    assert "the test split: 12 clips from 3 locations" in printed.out and "MACs per second" in printed.out

    model, clips = asc.load("split5"), read_rows("split5/clips.csv")
    assert model.trained_on.clips == {hashed(clip["digest"]) for clip in clips if clip["filename"] in subset}
    header, *rows = csv.reader(Path("output.csv").read_text().splitlines(), delimiter="\t")
    assert header == ["filename", "scene_label", *SCENES]
    assert [row[:2] for row in rows] == [[f"{number}.wav", label] for number, label in enumerate(SCENES)]
    expected = model.predict_proba([EVALUATION / "audio" / row[0] for row in rows])
    np.testing.assert_allclose(np.array([row[2:] for row in rows], float), expected, atol=1e-4)


def test_a_sweep_takes_several_lists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jobs = Sweep(Composer("train", ["experiment=student", "data=tau2022", "data.subset=split5.csv,é.csv"]), True).jobs()
    assert [job.settings.data["subset"] for job in jobs] == [str(tmp_path / "split5.csv"), str(tmp_path / "é.csv")]
    assert jobs[0].study.name.startswith("tau2022-student-split5-")
    Path("a,b.csv").touch()
    assert job_of(["data.subset=a,b.csv"]).settings.data["subset"] == str(tmp_path / "a,b.csv")
