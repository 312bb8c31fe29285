"""What a user gets wrong is named briefly, before anything trains."""

import numpy as np
import pytest

from asc.__main__ import VERBS
from tests.support import (
    RATE,
    SMALL_DEMO,
    custom,
    read_rows,
    run_and_list_imports,
    sound,
    write_audio,
    write_corpus,
    write_rows,
)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["chanels=2"], "no setting called chanels. Did you mean channels?"),
        (["max_epochs=2"], "Did you mean trainer.max_epochs?"),
        (["+chanels=2"], "no setting called chanels"),
        (["+features.hops=2"], "no setting called features.hops"),
        (["+trainer.clip=2"], "'clip'"),
        (["-m", "channels=1,2,3"], "channels=3 is not valid: it should be 1, 2 or 4"),
        (["-m", "fold=0,4"], "fold=4 does not exist"),
        (["-m", "features.pae=ls,svd"], "features.pae=svd"),
        (["fold=first"], "fold=first"),
        (["channels=1,2"], "-m"),
        (["cropping=maybe"], "cropping=maybe"),
        (["trainer.max_epochs=0"], "trainer.max_epochs=0"),
        (["trainer.precision=bf17"], "trainer.precision=bf17"),
        (["trainer.accelerator=gpu"], "no such CUDA GPU"),
        (["optimizer.lr=-1"], "optimizer"),
        (["crop.frames=8"], "crop.frames"),
        (["crop.frames=500", "cropping=true"], "cropping=false"),
        (["data=tau2018"], "Did you mean tau20"),
        (["data.root=here"], "data=custom"),
        (["+trainer.callbacks=[a]"], "callbacks"),
        (["callbacks=early_stopping", "holdout=0"], "would choose by the fold that scores"),
        (["loss=balanced", "loss.weights=[1,2]"], "10 weights"),
        (["+module.seed=5"], "module.seed follows from"),
        (["channels"], "NAME=VALUE"),
        (["wandb.project=données"], "\"wandb.project='données'\""),
    ],
)
def test_a_wrong_setting(shell, arguments, message):
    printed = shell.refuses("train", *([] if "data=tau2018" in arguments else SMALL_DEMO), *arguments)
    assert message in printed and len(printed.splitlines()) <= 3
    assert not list(shell.folder.iterdir())


@pytest.mark.parametrize(
    ("verb", "arguments", "message"),
    [
        ("train", ["data=tau2019", "data.root=nowhere"], "nowhere does not exist"),
        ("train", ["data=tau2019", "data.root=."], "meta.csv does not exist"),
        ("train", ["data=tau2019"], "35.6 GB. Fetch it with `python -m asc.prepare data=tau2019`"),
        ("train", ["data=custom"], "data.root=FOLDER"),
        ("train", ["data=custom", "data.manifest=list.csv"], "list.csv does not exist"),
        ("ensemble", [], "Nothing has been trained"),
        ("ensemble", ["study=nowhere"], "nowhere does not exist"),
        ("ensemble", ["study=."], "not a study"),
        ("ensemble", ["stdy=x"], "Did you mean study?"),
    ],
)
def test_a_missing_thing(shell, verb, arguments, message):
    assert message in shell.refuses(verb, *arguments)


@pytest.mark.parametrize("verb", ["prepare", "train"])
def test_every_problem_of_a_corpus_is_listed_at_once(shell, corpus, verb):
    folder = corpus.parent / "audio"
    (folder / "0-0-0.wav").unlink()
    (folder / "0-1-0.wav").write_text("not audio")
    write_audio(folder / "0-2-0.wav", np.full((RATE // 2, 2), np.nan), subtype="FLOAT")
    write_audio(folder / "1-5-0.wav", sound([1, 0, 0], hertz=900), format="AIFF")
    write_audio(folder / "1-0-0.wav", sound([1, 0, 0], hertz=900), format="AIFF", subtype="PCM_16")
    rows = read_rows(corpus)
    rows[-1]["label"] = ""
    message = shell.refuses(verb, *custom(write_rows(corpus, rows)))
    for expected in ["row 2: ", "does not exist", "row 4: ", "not audio", "row 6: ", "NaN", "row 37: ", "no label"]:
        assert expected in message
    assert "audio/1-0-0.wav in the training split and audio/1-5-0.wav in the test split hold identical" in message
    assert not (shell.folder / "outputs").exists()


@pytest.mark.parametrize(("copies", "cause"), [(1, "(mono)"), (2, "nearly identical"), (4, "(4 channels)")])
def test_audio_that_is_not_stereo_trains_only_as_mono(shell, corpus, copies, cause):
    write_audio(corpus.parent / "audio/1-1-1.wav", np.tile(sound(0, channels=1), copies))
    message = shell.refuses("train", "-m", *custom(corpus), "channels=1,4")
    assert "1-1-1.wav" in message and cause in message and "Use channels=1" in message
    assert shell.refuses("prepare", *custom(corpus), "channels=4").splitlines()[-1] == message.splitlines()[-1]
    assert not (shell.folder / "outputs").exists()
    shell.ok("train", *custom(corpus))


@pytest.mark.parametrize("setting", ["fold=7", "optimizer.lr=-1", "crop.frames=8"])
def test_prepare_refuses_what_train_would(shell, corpus, setting):
    assert shell.refuses("prepare", *custom(corpus), setting) == shell.refuses("train", *custom(corpus), setting)


def test_a_study_never_overwrites_the_users_list(shell, corpus):
    manifest = corpus.rename(corpus.with_name("clips.csv"))
    before = manifest.read_bytes()
    assert "would be overwritten" in shell.refuses("train", *custom(manifest), f"study={corpus.parent}")
    assert manifest.read_bytes() == before


def test_split_folders_are_not_taken_for_classes(shell):
    for number, name in enumerate(["train/bus", "train/park", "val/bus", "val/park"]):
        write_audio(shell.folder / name / "a.wav", sound(number))
    assert "look like splits" in shell.refuses("prepare", "data=custom", "data.root=.")


def test_any_path_can_be_typed(shell):
    manifest = write_corpus(shell.folder / "données (1), l'été=[x]")
    shell.ok("train", "-m", *custom(manifest.relative_to(shell.folder)), "study=é, (2)")
    shell.ok("ensemble", "study=é, (2)", "forest.trees=5")
    assert (shell.folder / "é, (2)" / "ensemble" / "results.json").exists()


@pytest.mark.parametrize("verb", ["", *VERBS])
def test_help_imports_nothing_heavy(verb, tmp_path):
    out, imported = run_and_list_imports(tmp_path, "asc", *verb.split(), "--help")
    assert "usage:" in out and not {"torch", "hydra", "numpy"} & imported
