"""What released versions wrote keeps opening, and keeps its answers. Never write these fixtures again.

`released/0.2.0` holds a tiny study of each network, an ensemble with forests, a student and a half-trained run, and
the probabilities that 0.2.0 gave for one clip. `released/study-v1` is from 0.1.0. Its model files are kept as
descriptions and tensor shapes, which the tests fill in and write in format 1 with none of asc's code.
"""

import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
import xxhash

import asc
from asc.study.folder import Study
from tests.released.recordings import write_clip, write_recordings
from tests.support import RATE, ROOT, job_of, read_rows, results_of, sound, write_audio

STUDY = ROOT / "tests/released/study-v1"
RELEASED = ROOT / "tests/released/0.2.0"
PROBABILITIES = json.loads((RELEASED / "probabilities.json").read_text())
STUMP = {"roots": [0], "features": [0], "thresholds": [0.5], "children": [[-1, -2]], "leaves": np.eye(10)[:2]}


def filled(name, dtype, shape):
    if name.startswith("forests/"):
        return np.array(STUMP[name.rpartition("/")[2]], dtype)
    values = np.random.default_rng(list(name.encode())).normal(0, 0.3, shape)
    return np.array(1 + abs(values) if name.endswith(("running_var", "spread")) else values, dtype)


@pytest.fixture
def released(tmp_path):
    study = shutil.copytree(STUDY, tmp_path / "released")
    for path in study.glob("**/model.json"):
        kept = json.loads(path.read_text())
        tensors = {name: filled(name, *kind) for name, kind in sorted(kept["tensors"].items())}
        checksum = xxhash.xxh3_64(json.dumps(kept["description"]).encode())
        for name, tensor in tensors.items():
            checksum.update(f"{name} torch.{tensor.dtype} {list(tensor.shape)}".encode() + tensor.tobytes())
        header = {"version": 1, "checksum": checksum.hexdigest(), "description": kept["description"]}
        safetensors.numpy.save_file(tensors, path.with_suffix(".safetensors"), {"asc": json.dumps(header)})
    return study


def test_it_predicts_and_is_scored_as_before_now_with_costs(released, shell):
    study, clip = shutil.copytree(released, shell.folder / "s"), sound(0, 1)
    shell.ok("ensemble", "study=s", "forest.trees=3")
    before, after = results_of(released), results_of(study)
    assert after["members"]["ch4-crop"]["accuracy"] == before["members"]["ch4-crop"]["accuracy"]
    assert all(row["multiply_adds"] > 0 for row in after["costs"]) and len(after["costs"]) == len(before["systems"]) + 1
    system = before["default_system"]
    old, new = (asc.load(one, device="cpu").predict_proba(clip, RATE, system=system) for one in (released, study))
    np.testing.assert_array_equal(old, new)
    assert old.sum() == pytest.approx(1)


def test_the_command_that_trained_it_still_suits_it(released):
    study = Study(released)
    job = job_of(study.plan["overrides"])
    assert study.run(job.settings.name).finished
    study.check_settings(job.settings)


@pytest.mark.parametrize("name", PROBABILITIES)
def test_a_model_file_gives_the_probabilities_that_it_gave(name, tmp_path):
    model, clip = asc.load(RELEASED / name, device="cpu"), write_clip(tmp_path / "clip.wav")
    assert model.systems == list(PROBABILITIES[name])
    for system, expected in PROBABILITIES[name].items():
        np.testing.assert_allclose(model.predict_proba(clip, system=system), expected, atol=5e-4)


def command_of(study):
    return [*json.loads((study / "plan.json").read_text())["overrides"], f"study={study}"]


@pytest.mark.parametrize("name", ["akcnn", "residual", "mobile"])
def test_a_study_counts_as_done(name, shell):
    write_recordings(shell.folder / "recordings")
    study = shutil.copytree(RELEASED / name, shell.folder / name)
    channels = Study(study).runs()[0].settings["channels"]
    assert "1 already done" in shell.ok("train", *command_of(study), f"channels={channels}").err


def test_a_study_takes_more_runs_with_the_defaults_that_it_began_with(shell):
    write_recordings(shell.folder / "recordings")
    study = shutil.copytree(RELEASED / "residual", shell.folder / "residual")
    shell.ok("train", *command_of(study), "channels=2", "fold=1")
    old, new = (run.settings for run in Study(study).runs())
    for section in ("features.", "augment."):
        before, after = ({key: value for key, value in one.items() if key.startswith(section)} for one in (old, new))
        assert before == after
    assert "features.keep_level" in shell.refuses("train", *command_of(study), "features.keep_level=false")
    Study(study).check_settings(job_of([*command_of(study), "channels=2", "features.keep_level=true"]).settings)


def test_a_default_folder_is_found_although_its_setting_has_become_the_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    typed = ["experiment=modern", "augment.band_shift.most=0"]
    assert job_of(typed).study.name == "demo-modern"
    shutil.copytree(RELEASED / "residual", "outputs/demo-modern-augment.band_shift.most-0")
    assert job_of(typed).study.name == "demo-modern-augment.band_shift.most-0"


def started_in_0_4(overrides, folder):
    """A run with these settings, without those that 0.5.0 brought."""
    settings = job_of(overrides).settings.with_precision("32-true")
    del settings.data["subset"], settings.data["share"]
    run = Study(folder).run(settings.name)
    run.folder.mkdir(parents=True)
    run.write_settings(settings.with_precision("32-true"))
    run.checkpoint_file.touch()
    return run


@pytest.mark.parametrize(
    ("experiment", "typed"),
    [("student", ["trainer.max_epochs=40"]), ("student", ["network.hidden=32"]), ("distilled", [])],
)
def test_a_student_of_0_4_is_found_and_keeps_its_recipe(experiment, typed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = ["experiment=student", "network=mobile", "features.n_fft=1024", "features.mel_scale=slaney"]
    before += ["trainer.max_epochs=70", "~module.mixtures", "~module.embedding_weight"]
    before += ["module.teacher_share=0.7", "module.temperature=2.0"]
    before += ["excerpts.frames=96", "excerpts.least_per_epoch=1280"]
    name = "-".join(["outputs/demo-student", *(item.replace("=", "-") for item in typed)])
    run = started_in_0_4([*before, *typed], tmp_path / name)
    job = job_of([f"experiment={experiment}", *typed])
    assert job.run.folder == run.folder
    job.study.check_settings(job.settings)
    for change in ("network=compact", "module.mixtures=1"):
        assert job_of([f"experiment={experiment}", *typed, change]).settings.differences(run.settings)


def test_a_study_keeps_its_folds_and_band_takes_more_runs_and_teaches(shell):
    """Today its names would give other groups, its rates a band limit, and its lossy files other samples."""
    recordings = write_recordings(shell.folder / "recordings")
    study = shutil.copytree(RELEASED / "yang", shell.folder / "yang")
    printed = shell.ok("train", "-m", *command_of(study), "cropping=true", "channels=1,2", "fold=0,1").err
    assert "2 already done" in printed and "as when this study was started" in printed
    for name in ("clips.csv", "study.json"):
        assert (study / name).read_bytes() == (RELEASED / "yang" / name).read_bytes()
    assert b"max_frequency" not in (study / "runs/ch2-crop-fold0/model.safetensors").read_bytes()
    assert "26 clips from 26 files" in shell.ok("ensemble", "forest.trees=3").out
    student = ["excerpts.least_per_epoch=8", "trainer.max_epochs=1", "fold=all", "out=small"]
    shell.ok("distill", "study=yang", *student)
    assert Study(shell.folder / "small").manifest.fingerprint == Study(study).manifest.fingerprint

    write_audio(recordings / "tram/walk.ogg", sound(1, rate=16_000), 16_000)
    assert "the audio of tram/walk.ogg differs" in shell.refuses("train", *command_of(study))


def test_a_new_study_can_have_the_old_folds_and_a_half_trained_run_restarts(shell):
    write_recordings(shell.folder / "recordings")
    study = shutil.copytree(RELEASED / "interrupted", shell.folder / "interrupted")
    assert "from asc 0.2.0 or older, so it starts again" in shell.ok("train", *command_of(study)).err
    shell.ok("train", *command_of(study)[:-1], "data.group_by=file", "trainer.max_epochs=1", "study=new")
    old, new = (
        [row["fold"] for row in read_rows(shell.folder / name / "clips.csv")] for name in ("interrupted", "new")
    )
    assert old == new
