import csv
import io
import json
import shutil
import tracemalloc

import numpy as np
import pytest
import safetensors.numpy
import soundfile
import torch

import asc
from asc.inference import model_file
from tests.support import (
    RATE,
    killed_on_opening,
    predicted,
    probabilities_in,
    read_rows,
    results_of,
    run_and_list_imports,
    sound,
    write_audio,
)


@pytest.fixture(scope="module")
def model(paper_study):
    return asc.load(paper_study.study, device="cpu")


@pytest.mark.parametrize(
    "name", ["ch1-full-fold0", "ch2-crop-fold1", "ch4-full-fold2", "ch4-crop-apes-fold0", "k5x7-fold0"]
)
def test_the_file_gives_what_the_study_scored(paper_study, other_networks, clips, shell, name):
    run = other_networks.get(name, paper_study.study / "runs" / name)
    served = asc.load(shutil.copy(run / "model.safetensors", shell.folder), device="cpu")
    scored = probabilities_in(
        [row for row in read_rows(run / "predictions.csv") if row["split"] == "test"], served.labels
    )
    assert np.ptp(scored, axis=0).max() > 0.1, "the outputs should differ from clip to clip"
    np.testing.assert_allclose(served.predict_proba(clips[0]), scored, atol=5e-3)


def test_a_model_trained_in_bf16_answers_alike_with_and_without_it(paper_study, clips, tmp_path, monkeypatch):
    description, tensors = model_file.read_model_file(paper_study.study / "runs/ch1-crop-fold0/model.safetensors")
    description.models["ch1-crop-fold0"].bf16 = True
    model_file.write_model_file(tmp_path / "model.safetensors", description, tensors)
    answers = []
    for native in (True, False):
        monkeypatch.setattr("asc.hardware.has_bf16", lambda _, native=native: native)
        answers.append(asc.load(tmp_path, device="cpu").predict_proba(clips[0]))
    assert 0 < np.abs(answers[0] - answers[1]).max() < 0.01


def test_each_served_system_has_the_studys_accuracy(paper_study, model, clips):
    for name, score in results_of(paper_study.study)["systems"].items():
        assert np.mean(np.array(model.predict(clips[0], system=name)) == clips[1]) == score["accuracy"]


def test_paths_arrays_tensors_and_batches_agree(model, clips):
    path = clips[0][0]
    waveform, expected = soundfile.read(path)[0], model.predict_proba(path)
    assert expected.shape == (10,) and model.predict(str(path)) == model.labels[expected.argmax()]
    np.testing.assert_allclose(model.predict_proba(waveform, RATE), expected)
    np.testing.assert_allclose(
        model.predict_proba(torch.tensor(waveform.T).repeat(3, 1, 1), RATE), [expected] * 3, atol=0.02
    )


def test_mono_audio_uses_the_mono_members_or_is_refused(paper_study, model, caplog):
    mono = sound(0, channels=1)
    members = [asc.load(run, device="cpu") for run in paper_study.study.glob("runs/ch1-*")]
    expected = np.mean([member.predict_proba(mono, RATE) for member in members], 0)
    for waveform in (
        mono,
        np.tile(mono, 2),
        np.c_[mono, mono + 1e-5 * sound(1, channels=1)],
        np.c_[0 * mono, mono],
        np.c_[mono, -mono],
    ):
        np.testing.assert_allclose(model.predict_proba(waveform, RATE), expected, atol=1e-3)
        assert "mono members" in caplog.text
        caplog.clear()
        with pytest.raises(asc.AscError, match="needs stereo"):
            asc.load(paper_study.study / "runs/ch4-crop-fold0").predict(waveform, RATE)
    np.testing.assert_allclose(
        members[0].predict_proba(np.tile(mono, 4), RATE), members[0].predict_proba(mono, RATE), atol=1e-3
    )
    np.testing.assert_allclose(members[0].predict_proba(np.c_[mono, -mono], RATE), members[0].predict_proba(mono, RATE))
    with pytest.raises(asc.AscError, match="has 4 channels"):
        model.predict(sound(0, channels=4), RATE)


def test_a_mono_or_silent_stretch_does_not_cost_the_recording(paper_study, caplog):
    model, stereo = asc.load(paper_study.study / "runs/ch2-crop-fold0"), sound(0)
    expected = model.predict_proba(stereo, RATE)
    np.testing.assert_allclose(model.predict_proba(np.vstack([stereo[:, [0, 0]], stereo]), RATE), expected, atol=1e-3)
    assert "in 1 of 2 clips" in caplog.text
    assert model.predict(np.vstack([0 * stereo, stereo[:9000]]), RATE) in model.labels


def test_bad_files_are_named_and_the_rest_are_classified(paper_study, shell, clips):
    folder = shell.folder / "in"
    write_audio(folder / "silent.wav", np.zeros((RATE, 2)))
    (folder / "text.wav").write_text("words")
    (folder / "notes.txt").write_text("words")
    for name in ("10.wav", "2.WAV"):
        shutil.copy(clips[0][0], folder / name)
    shutil.copy(clips[0][0], shell.folder / "=cmd.wav")
    (folder / "locked").mkdir()
    locked = killed_on_opening("locked", action="raise PermissionError(13, 'denied', arguments[0])", event="os.scandir")
    arguments = ["in", "gone.wav", "=cmd.wav", "--format", "csv"]
    status, out, err = shell.run("predict", paper_study.study, *arguments, prelude=locked)
    causes = ["silent.wav is silent", "text.wav is not audio", "gone.wav", "locked cannot be read"]
    assert status == 1 and all(words in err for words in causes)
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [row["filename"] for row in rows] == ["in/2.WAV", "in/10.wav", "'=cmd.wav"]
    assert list(rows[0])[:3] == ["filename", "label", "airport"] and len(rows[0]) == 12


def test_the_formats_and_the_four_submissions(paper_study, shell, model, clips):
    paths = [shutil.copy(clips[0][5 * number], shell.folder / f"{number}.wav") for number in range(3)]
    labels = model.predict(paths)
    assert predicted(shell.ok("predict", paper_study.study, ".").out) == labels
    shell.ok("predict", paper_study.study, ".", "--output", "a.json")
    rows = json.loads((shell.folder / "a.json").read_text())
    np.testing.assert_allclose(
        [list(row["probabilities"].values()) for row in rows], model.predict_proba(paths), atol=1e-5
    )
    dcase = shell.ok("predict", paper_study.study, ".", "--format", "dcase").out
    assert dcase == "".join(f"audio/{number}.wav\t{label}\n" for number, label in enumerate(labels))

    counting = "import asc.inference.model as s; call = s.InferenceModel.__call__\n"
    counting += "s.InferenceModel.__call__ = lambda *a: print('pass') or call(*a)"
    arguments = ["--format", "kaggle", "--system", "all", "--output", "out"]
    assert shell.ok("predict", paper_study.study, ".", *arguments, prelude=counting).out.count("pass") == 3 * 24
    for system in model.systems:
        expected = [{"Id": str(n), "Scene_label": label} for n, label in enumerate(model.predict(paths, system=system))]
        assert read_rows(shell.folder / "out" / f"{system}.csv") == expected


def test_a_timeline_follows_the_scenes(paper_study, shell, model, clips):
    first, last = (soundfile.read(clips[0][index])[0] for index in (0, -1))
    write_audio(shell.folder / "walk.wav", np.concatenate([first, first, 0 * first, last, last[:4410]]))
    arguments = ["--timeline", "--format", "csv", "--audacity", "walk.txt", "--plot", "walk.png"]
    rows = list(csv.DictReader(io.StringIO(shell.ok("predict", paper_study.study, "walk.wav", *arguments).out)))
    one, other = model.predict([first, last], RATE)
    expected = [("0.0", "0.6", one), ("0.6", "1.2", one), ("1.2", "1.8", ""), ("1.8", "2.5", other)]
    assert [(row["start"], row["end"], row["label"]) for row in rows] == expected
    track = f"0.000000\t1.200000\t{one}\n1.200000\t1.800000\t(silent)\n1.800000\t2.500000\t{other}\n"
    assert (shell.folder / "walk.txt").read_text() == track
    assert (shell.folder / "walk.png").read_bytes().startswith(b"\x89PNG")


def test_a_long_recording_is_never_held_whole(paper_study, tmp_path):
    path, model = write_audio(tmp_path / "long.wav", sound(0, 120)), asc.load(paper_study.study / "runs/ch1-full-fold0")
    model.predict(sound(0), RATE)
    tracemalloc.start()
    assert len(model.timeline(path)) == 200
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--system", "best"], "6models-4folds_rf"),
        (["--system", "all"], "--output FOLDER"),
        (["--format", "kaggle", "--timeline"], "timeline"),
        (["--output", "a.wav"], "is an input"),
        (["sub/a.wav", "--format", "dcase"], "occur twice"),
    ],
)
def test_wrong_options(paper_study, shell, arguments, message):
    assert message in shell.refuses("predict", paper_study.study, "a.wav", *arguments)


def test_damaged_foreign_and_newer_files_get_a_message(paper_study, tmp_path, monkeypatch):
    source, path = paper_study.study / "ensemble/model.safetensors", tmp_path / "model.safetensors"
    whole = source.read_bytes()
    flipped, foreign = whole[:-999] + bytes([whole[-999] ^ 1]) + whole[-998:], safetensors.numpy.save({"a": np.ones(1)})
    for content, cause in [
        (whole[:-9], "truncated"),
        (b"", "not a model file"),
        (flipped, "checksum"),
        (foreign, "not one that asc"),
    ]:
        path.write_bytes(content)
        with pytest.raises(asc.AscError, match=cause):
            asc.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        model_file.write_model_file(path, *model_file.read_model_file(source))
    with pytest.raises(asc.AscError, match=r"version 99.*Upgrade"):
        asc.load(path)


def test_prediction_imports_neither_lightning_nor_scikit_learn(paper_study, clips):
    _, imported = run_and_list_imports(paper_study.folder, "asc.predict", paper_study.study, clips[0][0])
    assert "torch" in imported and not {"pytorch_lightning", "sklearn", "scipy.stats", "hydra"} & imported
    assert not {"torch", "scipy"} & run_and_list_imports(paper_study.folder, "asc.status")[1]
