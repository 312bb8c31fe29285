"""Training on from an earlier model."""

import shutil

import numpy as np
import pytest
import torch

import asc
from asc.inference.model_file import read_classifier, read_model_file
from tests.released.recordings import write_recordings
from tests.support import (
    QUICK,
    RATE,
    ROOT,
    Shell,
    listed,
    read_rows,
    results_of,
    sound,
    write_audio,
    write_corpus,
    write_rows,
)

RECIPES = {"modern": ["experiment=modern", *QUICK], "probe": ["experiment=probe", "encoder=[bands]"]}
HERTZ = {"bus": 300, "park": 900, "tram": 2700, "alarm": 8100}


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """An ensemble of each recipe, and a list with their clips, one more take of a place, and new places and a class."""
    shell = Shell(tmp_path_factory.mktemp("earlier"))
    corpus = write_corpus(shell.folder / "corpus", test_places=0)
    for name, own in [("modern", ["network.width=8", "features.bands=64"]), ("probe", [])]:
        shell.ok(
            "train", "-m", *listed(corpus), *RECIPES[name], *own, "fold=0,1", f"study={name}", "wandb.mode=disabled"
        )
        shell.ok("ensemble", "forest.trees=3")
    shell.old = read_rows(corpus)
    shell.new = []
    for label, hertz in HERTZ.items():
        for place in range(4):
            write_audio(corpus.parent / f"new/{label}{place}.wav", sound([hertz, place], 0.8, hertz))
            shell.new.append(
                {"filename": f"new/{label}{place}.wav", "label": label, "group": f"{label}{place}", "split": "train"}
            )
    write_audio(corpus.parent / "again.wav", sound(5, hertz=300))
    again = {"filename": "again.wav", "label": "bus", "group": "0-0", "split": "test"}
    shell.grown = write_rows(corpus.parent / "grown.csv", [*shell.old, *shell.new])
    shell.with_take = write_rows(corpus.parent / "take.csv", [*shell.old, *shell.new, again | {"split": "train"}])
    return shell


@pytest.mark.parametrize("recipe", RECIPES)
def test_it_learns_a_new_class_and_scores_only_new_places(earlier, recipe):
    settings = ["-m", *listed(earlier.with_take), *RECIPES[recipe], f"init_from={recipe}", "wandb.mode=disabled"]
    settings += ["fold=0,1,2,3", f"study=new-{recipe}"]
    printed = earlier.ok("train", *settings).err
    assert "New classes: alarm" in printed and "only the other 16 can be scored" in printed
    earlier.ok("ensemble", "forest.trees=3")
    study = earlier.folder / f"new-{recipe}"
    scored = {row["filename"] for path in study.glob("runs/*/predictions.csv") for row in read_rows(path)}
    assert scored == {row["filename"] for row in earlier.new} and results_of(study)["clips"] == 16
    model = asc.load(study, device="cpu")
    assert model.predict([sound(9, hertz=hertz) for hertz in HERTZ.values()], RATE) == list(HERTZ)
    assert "4 already done" in earlier.ok("train", *settings).err


@pytest.mark.parametrize(("recipe", "no_learning"), [("modern", "optimizer.lr=0"), ("probe", "module.penalties=[1e9]")])
def test_each_class_starts_with_what_it_had_learnt(earlier, recipe, no_learning):
    """The new class comes first in the alphabet, so every row moves. The old clips are not in the corpus."""
    only_new = write_rows(earlier.folder / "corpus/only.csv", earlier.new)
    settings = [*listed(only_new), *RECIPES[recipe], no_learning, f"init_from={recipe}", "wandb.mode=disabled"]
    earlier.ok("train", *settings, "fold=all", f"study=kept-{recipe}")
    before, after = (
        read_classifier(next(earlier.folder.glob(f"{run}/model.safetensors")), trust=False)[1]
        for run in (f"{recipe}/runs/*fold0", f"kept-{recipe}/runs/*")
    )
    learnt = [key for key in before if key.endswith(("weight", "bias", "offset", "spread"))]
    assert sum(before[key].shape != after[key].shape for key in learnt) == 2
    for key in learnt:
        torch.testing.assert_close(after[key][-len(before[key]) :], before[key])
    evaluation = earlier.refuses("evaluate", f"model=kept-{recipe}", "data=corpus/list.csv")
    assert "36 clips that the model trained on" in evaluation


def test_a_student_of_the_new_study_keeps_its_folds(earlier):
    settings = [*listed(earlier.grown), *RECIPES["probe"], "init_from=probe", "wandb.mode=disabled", "study=teachers"]
    earlier.ok("train", *settings)
    earlier.ok("distill", *QUICK, "trainer.max_epochs=1", "fold=0")
    [predictions] = earlier.folder.glob("teachers/*/runs/*/predictions.csv")
    assert np.all([row["filename"].startswith("new/") for row in read_rows(predictions)])


def test_mistakes_are_named(earlier):
    settings = [*listed(earlier.grown), "init_from=modern"]
    assert "ResidualCNN" in earlier.refuses("train", *settings)
    assert "network.width=8" in earlier.refuses("train", *settings, "experiment=modern", "network.width=16")
    same_clips = [*listed(earlier.folder / "corpus/list.csv"), *RECIPES["probe"], "init_from=probe"]
    assert "Choose from fold=all" in earlier.refuses("train", *same_clips, "seen_by=null")
    assert "clips of 0.6 s" in earlier.refuses("train", *same_clips, "data.clip_seconds=1")


def test_one_new_class_does_not_take_over_the_ensemble(earlier):
    """Only its clips are out of fold, so a forest would learn to answer nothing else."""
    rows = [row | {"label": "coach"} for row in earlier.new if row["label"] == "bus"]
    coach = write_rows(earlier.folder / "corpus/coach.csv", [*earlier.old, *rows])
    options = {"init_from": earlier.folder / "probe", "wandb.mode": "disabled"}
    study = asc.fit(
        coach, experiment="probe", overrides=options | {"encoder": ["bands"]}, study=earlier.folder / "coach"
    )
    results = study.ensemble()
    assert [row["system"] for row in results.systems] == ["1models-4folds_avg"]
    assert "says nothing about bus, park, tram" in " ".join(results.cautions)


def test_clips_are_cut_as_before_and_places_are_known_by_name(shell):
    old = read_rows(corpus := write_corpus(shell.folder / "corpus", test_places=0))
    recipe = [*RECIPES["probe"], "wandb.mode=disabled"]
    own = ["data.pick_channels=[1]", "data.clip_seconds=0.4", "data.max_frequency=4000"]
    shell.ok("train", *listed(corpus), *recipe, *own, "fold=all", "study=old")
    renamed = write_rows(corpus.parent / "renamed.csv", [row | {"group": f"x{row['group']}"} for row in old])
    for setting in ("seen_by", "init_from"):
        printed = shell.ok("train", *listed(renamed), *recipe, f"{setting}=old", "fold=all", f"study={setting}").err
        assert "only the other 0 can" in printed
    [spec] = read_model_file(asc.load(shell.folder / "init_from").path)[0].models.values()
    assert spec.features["max_frequency"] == 4000

    for number, row in enumerate(old):
        write_audio(corpus.parent / row["filename"], sound(number))
    assert "same_groups=false" in shell.refuses("train", *listed(corpus), *recipe, "init_from=old")
    assert "other 36 can" in shell.ok("train", *listed(corpus), *recipe, "init_from=old", "same_groups=false").err


def test_a_released_model_cannot_vouch_for_its_lossy_files_and_its_heirs_say_so(shell):
    write_recordings(shell.folder / "recordings")
    shutil.copytree(ROOT / "tests/released/0.2.0/yang", shell.folder / "old")
    shell.ok("ensemble", "study=old", "forest.trees=3")
    settings = ["-m", "data=custom", "data.root=recordings", "init_from=old", "fold=all", "trainer.max_epochs=1"]
    assert "does not record all the clips" in shell.refuses("train", *settings)
    assert "may be too high" in shell.ok("train", *settings, "seen_by=null", "study=new").err
    record = asc.load(shell.folder / "new", device="cpu").trained_on
    assert len(record.clips) > 26 and not record.complete
