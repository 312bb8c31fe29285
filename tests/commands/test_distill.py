import shutil

import numpy as np
import pytest
import safetensors.torch
import soundfile
import torch

import asc
from asc.components import build
from asc.inference.cost import cost_of
from asc.inference.model_file import read_model_file, stored_weights, write_model_file
from asc.inference.trained_on import TrainedOn
from asc.models.classifier import Classifier, ModelSpec
from asc.study.folder import Study
from tests.support import (
    QUICK,
    SMALL_DEMO,
    Shell,
    assert_served_as_scored,
    custom,
    data_of,
    job_of,
    killed_on_opening,
    probabilities_in,
    read_rows,
    results_of,
    sound,
    write_audio,
    write_corpus,
)

STUDENT = [*QUICK, "wandb.mode=disabled"]


@pytest.fixture(scope="module")
def teachers(tmp_path_factory):
    """Stereo models on two folds, without a test split."""
    shell = Shell(tmp_path_factory.mktemp("teachers"))
    data = [*custom(write_corpus(shell.folder / "corpus", test_places=0)), "data.folds=2", "wandb.mode=disabled"]
    data.append("trainer.max_epochs=8")
    shell.ok("train", "-m", *data, "channels=2", "cropping=true", "fold=0,1", "batch_size=4", "study=s")
    shell.ok("ensemble", "forest.trees=5")
    return shell


@pytest.fixture
def study(teachers, shell):
    return shutil.copytree(teachers.folder / "s", shell.folder / "s")


def test_students_are_scored_shipped_and_reported(teachers, study, shell):
    ensemble = (study / "ensemble/model.safetensors").read_bytes()
    distilled = shell.ok("distill", "study=s", *STUDENT, "trainer.max_epochs=6", "module.embedding_weight=1")
    assert f"asc.predict s/{folder_of(study).name}/runs/student-ch2-foldall/model.safetensors" in distilled.err
    shutil.copytree(study / "ensemble", folder_of(study) / "ensemble")
    assert asc.load(folder_of(study)).models == ["student-ch2-foldall"]
    run = folder_of(study) / "runs/student-ch2-fold0"
    assert_served_as_scored(shell, run, teachers.folder / "corpus")

    tensors = safetensors.torch.load_file(run / "model.safetensors")
    weights = [tensor for name, tensor in tensors.items() if name.startswith("models/")]
    assert {one.dtype for one in weights} == {torch.float16} and (run / "model.safetensors").stat().st_size <= 135_000
    *others, student = results_of(study)["costs"]
    assert student["weight_bytes"] == sum(one.nbytes for one in weights) and student["accuracy"] > 0.75
    assert f"{student['weight_bytes'] / 1000:.1f} kB" in distilled.out
    assert student["name"] in (study / "ensemble/report.html").read_text()
    assert (study / "ensemble/model.safetensors").read_bytes() == ensemble
    forest, average, model = others
    assert average["multiply_adds"] == forest["multiply_adds"] == 2 * model["multiply_adds"]
    assert forest["weight_bytes"] > average["weight_bytes"] == 2 * model["weight_bytes"]

    shell.ok("ensemble", "study=s", "forest.trees=5")
    assert results_of(study)["costs"][-1] == student and list(results_of(study)["members"]) == ["ch2-crop"]


def folder_of(study):
    [folder] = study.glob("student*")
    return folder


def test_a_student_hears_its_own_folds_teacher_alone_and_follows_it(study, shell):
    """Fold 0's teacher is made to call everything a tram."""
    path = study / "runs/ch2-crop-fold0/model.safetensors"
    description, tensors = read_model_file(path)
    tensors["models/ch2-crop-fold0/network.head.2.bias"] = torch.tensor([0, 0, 40.0])
    write_model_file(path, description, tensors)
    settings = ["study=s", *STUDENT, "fold=0,1", "channels=1", "module.teacher_share=1", "out=small"]
    assert shell.run("distill", *settings, prelude=killed_on_opening(".checkpoint.pt", 2)).status == -9
    assert "asc.distill" in shell.ok("status", "study=small").out
    resumed = shell.ok("distill", *settings).err
    assert "resumes after epoch 1" in resumed and "small is not in the report" in resumed
    assert "out=DIR" in shell.refuses("distill", *settings, "optimizer.lr=1")
    trams = [
        probabilities_in(
            read_rows(shell.folder / f"small/runs/student-ch1-fold{fold}/predictions.csv"), ["tram"]
        ).mean()
        for fold in (0, 1)
    ]
    assert trams[0] > 0.9 and 0.2 < trams[1] < 0.5

    shutil.copy(study / "runs/ch2-crop-fold1/model.safetensors", path)
    assert "other teachers" in shell.refuses("distill", *settings)


def test_with_a_test_split_one_student_learns_from_all_and_no_teacher_sees_a_test_clip(paper_study, shell):
    study = shutil.copytree(paper_study.study, shell.folder / "s")
    shell.ok("distill", "study=s", *STUDENT, "trainer.max_epochs=1", "module.mixtures=0")
    student = Study(folder_of(study))
    assert [run.name for run in student.runs()] == ["student-ch4-foldall"]
    targets = np.load(student.soft_targets_file("all"))
    assert sorted(targets["clips"][:, 0]) == list(student.manifest.train("all"))
    model, paths = asc.load(study), [clip.path for clip in data_of(SMALL_DEMO).manifest.clips]

    expected = model.predict_proba([paths[number] for number in targets["clips"][:8, 0]], system="6models-4folds_avg")
    np.testing.assert_allclose(targets["probabilities"][:8], expected, atol=0.02)
    assert results_of(study)["costs"][-1]["accuracy"] == student.runs()[0].record.test_accuracy


def test_unlabelled_audio_teaches_only_students_that_it_cannot_score(teachers, study, shell):
    clips = Study(study).manifest.clips
    copied, namesake = (next(clip for clip in clips if clip.fold == fold) for fold in (0, 1))
    more = shell.folder / "more é"
    write_audio(more / "new/harbour.flac", sound(1, 1.8, rate=16_000), 16_000)
    write_audio(more / f"{namesake.group}_later.wav", sound(2))
    write_audio(more / "silent.wav", 0 * sound(3))
    known, _ = soundfile.read(teachers.folder / "corpus" / copied.filename)
    write_audio(more / "longer.wav", np.concatenate([known, sound(4)]))
    settings = ["study=s", *STUDENT, "trainer.max_epochs=1", "data.unlabelled=more é"]
    assert "Unlabelled audio adds 5 clips" in shell.ok("distill", *settings).err

    student, heard = Study(folder_of(study)), {}
    for fold in (0, 1, "all"):
        targets = np.load(student.soft_targets_file(fold))
        assert set(targets["clips"].flat) == {-1, *student.manifest.train(fold)}
        unlabelled = targets["clips"][:, 0] == -1
        np.testing.assert_array_equal(targets["labels"][unlabelled], targets["probabilities"][unlabelled])
        heard[fold] = set(targets["sources"][unlabelled])
        record = TrainedOn.read(read_model_file(student.run(f"student-ch2-fold{fold}").model_file)[1])
        assert len(record.clips) == len(student.manifest.train(fold)) + len(heard[fold])
    assert [len(one) for one in (heard[0], heard[1], heard[0] & heard[1], heard["all"])] == [4, 4, 3, 5]

    write_audio(more / "mono.wav", sound(5, channels=1))
    assert "mono.wav" in shell.refuses("distill", *settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["network.widths=[16,64,96]"], "the budget is 128.0 kB"),
        (["budget.multiply_adds=1e6"], "1.0 M MACs"),
        (["fold=2"], "Choose from fold=0,1,all"),
        (["data.manifest=gone.csv"], "If it has moved"),
        (["data.unlabelled=gone"], "gone does not exist"),
        (["data.share=0.5"], "would pass them on"),
        (["out=s"], "teachers' own study"),
        (["data.folds=3"], "other data"),
    ],
)
def test_refusals_come_before_any_work(study, shell, settings, message):
    assert message in shell.refuses("distill", "study=s", *settings) and not list(study.glob("student*"))


def test_it_prints_its_config(study, shell):
    assert "CompactCNN" in shell.ok("distill", "study=s", "--cfg", "job").out


def test_another_corpus_than_ascs_own_needs_trust(study, shell):
    plan = study / "plan.json"
    plan.write_text(plan.read_text().replace('"data=custom"', '"data=custom", "data._target_=mine.Corpus"'))
    assert "--trust" in shell.refuses("distill", "study=s")


@pytest.mark.parametrize(("channels", "classes"), [(1, 2), (4, 10), (4, 100), (4, 200), (4, 527)])
def test_the_default_student_is_within_the_budget(channels, classes):
    job = job_of(["experiment=student"])
    parts = job.settings.model_dump(include={"features", "normalisation", "network"})
    front_end = build("features", job.settings.features)
    shape = {"channels": channels, "frames": front_end.frames(1), "bands": front_end.bands, "classes": classes}
    classifier = Classifier(ModelSpec(**parts, **shape, clip_seconds=1, crop=None, bf16=False)).eval()
    cost = cost_of(classifier, stored_weights(classifier, "float16"))
    assert 100_000 < cost.weight_bytes <= 128_000 and 1e6 < cost.multiply_adds <= 30e6
