import json
import shutil

import numpy as np
import pytest

import asc
from tests.released.recordings import write_recordings
from tests.report.pages import Page
from tests.support import (
    ROOT,
    Shell,
    custom,
    probabilities_in,
    read_rows,
    results_of,
    sound,
    write_audio,
    write_rows,
)

HERTZ = {"bus": 300, "park": 900, "tram": 2700}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A run on fold 0, on two of three channels. A take is a range of its location's file, and some are mislabelled."""
    shell, rows = Shell(tmp_path_factory.mktemp("evaluate")), []
    for label, hertz in HERTZ.items():
        for place in range(4):
            name = f"{label}{place}.wav"
            takes = [sound([hertz, place, take], 0.6, 900 if take == 2 else hertz, 3) for take in range(3)]
            write_audio(shell.folder / name, np.vstack(takes))
            rows.append({"filename": name, "label": label, "group": f"{label}-{place}", "fold": place % 2})
    settings = ["data.clip_seconds=0.6", "data.pick_channels=[1,0]", "channels=2", "wandb.mode=disabled"]
    settings += ["batch_size=4", "trainer.max_epochs=6", "study=s"]
    shell.ok("train", *custom(write_rows(shell.folder / "list.csv", rows)), *settings)
    [shell.model] = shell.folder.glob("s/runs/*")
    shell.rows = [row | {"filename": shell.folder / row["filename"]} for row in rows]
    return shell


@pytest.fixture
def model(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return asc.load(trained.model, device="cpu")


def new_row(folder, name, label, group, waveform=None, rate=44_100):
    if waveform is None:
        waveform = sound(list(name.encode()), hertz=HERTZ.get(label, 5000), rate=rate)
    return {"filename": write_audio(folder / name, waveform, rate), "label": label, "group": group, "fold": 0}


def test_a_run_on_its_own_corpus_scores_its_fold_as_the_study_did(trained, shell):
    printed = shell.ok("evaluate", f"model={trained.model}", f"data={trained.folder / 'list.csv'}", "out=e").out
    assert "Left out of the score: 18 clips that the model trained on." in printed
    trained.ok("ensemble", "study=s", "forest.trees=3")
    study, results = results_of(trained.folder / "s"), json.loads((shell.folder / "e/results.json").read_text())
    assert results.keys() == study.keys() | {"evaluation"}
    [score], expected = results["systems"].values(), study["systems"][study["default_system"]]
    assert 0.4 < score["accuracy"] < 1
    assert (score["accuracy"], score["interval"]) == (expected["accuracy"], expected["interval"])
    assert (results["confusion"], results["classes"]) == (study["confusion"], study["classes"])

    rows, held_out = read_rows(shell.folder / "e/predictions.csv"), read_rows(trained.model / "predictions.csv")
    scored = [row for row in rows if not row["left_out"]]
    assert len(rows) == 36 and [row["filename"] for row in scored] == [row["filename"] for row in held_out]
    np.testing.assert_allclose(probabilities_in(scored, HERTZ), probabilities_in(held_out, HERTZ), atol=0.01)
    assert list(Page(shell.folder / "e").players) == [one["filename"] for one in results["mistakes"]] != []


def test_training_clips_are_refused_under_other_names(trained, model, tmp_path):
    for number, row in enumerate(row for row in trained.rows if row["fold"] == 1):
        (tmp_path / "copies" / row["label"]).mkdir(parents=True, exist_ok=True)
        shutil.copy(row["filename"], tmp_path / "copies" / row["label"] / f"{number}.wav")
    with pytest.raises(asc.AscError, match="Nothing is left to score: the corpus has 18 clips that the model trained"):
        model.evaluate("copies", out="e")
    assert not (tmp_path / "e").exists()


def test_a_groups_name_counts_only_once_shared_audio_shows_that_it_is_the_same_corpus(trained, model, tmp_path):
    def evaluate(rows, *overrides):
        results = model.evaluate(write_rows(tmp_path / "list.csv", rows), overrides=overrides)
        return results.raw["evaluation"]["left_out"]["trained_group"], " ".join(results.cautions)

    groups = ["bus-1", "bus-3", "elsewhere", "far"]
    new = [new_row(tmp_path, f"{group}.wav", "bus", group, sound(n, channels=3)) for n, group in enumerate(groups)]
    left_out, cautions = evaluate(new)
    assert left_out == 0 and "the same names: bus-1, bus-3." in cautions
    assert evaluate(new, "same_groups=true")[0] == 2
    assert evaluate([*new, trained.rows[1]])[0] == 2
    assert evaluate([*new, trained.rows[1]], "same_groups=false")[0] == 1
    left_out, cautions = evaluate([*new, trained.rows[1] | {"group": "far"}])
    assert left_out == 1 and "the same names: bus-1, bus-3." in cautions


def test_labels_of_one_side_are_named_and_other_rates_and_silence_stay_aligned(paper_study, tmp_path):
    model = asc.load(paper_study.study, device="cpu")
    rows = [new_row(tmp_path, f"{n}.wav", "bus", n, rate=[48_000, 16_000][n % 2]) for n in range(4)]
    rows += [new_row(tmp_path, "4.wav", "<b>", 4), new_row(tmp_path, "5.wav", "park", 5, np.zeros((9000, 2)))]
    rows += [new_row(tmp_path, "6.wav", "park", 6, sound(6, 0.3, channels=1))]
    results = model.evaluate(write_rows(tmp_path / "list.csv", rows), out=tmp_path / "e")
    assert results.raw["clips"] == 5 and [row["label"] for row in results.classes] == ["bus", "park"]
    page = Page(results.path)
    for words in [
        "1 clip with labels that the model lacks and 1 clip of silence",
        "Only the corpus has these labels: <b>.",
        "wrong answers: airport, metro,",
        "Only the mono members scored 1 clip",
    ]:
        assert words in page.text and words in " ".join(results.cautions)
    written = [row for row in read_rows(results.path / "predictions.csv") if row["left_out"] != "silent"]
    expected = model.predict_proba([row["filename"] for row in written])
    np.testing.assert_allclose(probabilities_in(written, model.labels), expected, atol=1e-5)


def test_an_ensemble_is_scored_on_the_test_split_with_its_breakdowns(paper_study, shell):
    data = [item for item in json.loads((paper_study.study / "plan.json").read_text())["overrides"] if "data." in item]
    study = results_of(paper_study.study)
    printed = shell.ok("evaluate", f"model={paper_study.study}", "data=demo", *data, "system=6models-4folds_avg").out
    assert "Scored on 40 clips from 20 locations of the test split." in printed and "synthetic" in printed
    [path] = shell.folder.glob("outputs/evaluations/*/results.json")
    results = json.loads(path.read_text())
    [score] = results["systems"].values()
    assert score["log_loss"] == pytest.approx(study["systems"]["6models-4folds_avg"]["log_loss"], abs=0.01)
    assert results["breakdowns"]["city"].keys() == study["breakdowns"]["city"].keys()


def test_a_file_of_an_earlier_release_says_that_it_cannot_tell(tmp_path):
    model = asc.load(ROOT / "tests/released/0.2.0/mobile", device="cpu")
    results = model.evaluate(write_recordings(tmp_path / "recordings"), out=tmp_path / "e")
    assert "cannot tell whether it trained on these clips" in results.cautions[0]
    assert results.cautions[0] in Page(results.path).text and results.raw["clips"] == 26


def test_bad_input_is_named(trained, model, shell, tmp_path):
    assert "model=MODEL" in shell.refuses("evaluate", "data=demo")
    assert "data=FOLDER" in shell.refuses("evaluate", f"model={trained.model}", "--trust")

    def refuses(words, rows, **options):
        with pytest.raises(asc.AscError, match=words):
            model.evaluate(write_rows(tmp_path / "list.csv", rows), **options)

    good, mono = new_row(tmp_path, "a.wav", "bus", 0), new_row(tmp_path, "b.wav", "bus", 1, sound(0, channels=1))
    refuses("share no label.*has Bus; the model has bus", [good | {"label": "Bus"}])
    refuses("row 3: .*gone.wav does not exist", [good, good | {"filename": "gone.wav"}])
    refuses("b.wav cannot be scored.*needs stereo", [mono])
    refuses(r"takes the channels \[1, 0\].*but not .*b.wav", [good, mono])
    refuses("no labelled clips with split=test", [good], overrides={"split": "test"})
    refuses("no system called best", [good], overrides={"system": "best"})
    refuses("is a run", [good], out=trained.model, overrides={"force": True})
    (tmp_path / "report.html").write_text("mine")
    refuses("force=true", [good], out=".")
    with pytest.raises(asc.AscError, match="is an input"):
        model.evaluate(write_rows(tmp_path / "predictions.csv", [good]), out=".", overrides={"force": True})


def test_a_test_split_of_the_training_places_is_left_out(trained, tmp_path):
    takes = []
    for number, row in enumerate(trained.rows):
        path = write_audio(tmp_path / f"{number}.wav", sound(number, 0.6, HERTZ[row["label"]], 3))
        takes.append(row | {"filename": path, "split": "test", "fold": ""})
    corpus = write_rows(tmp_path / "list.csv", [*(row | {"split": "train"} for row in trained.rows), *takes])
    results = asc.load(trained.model, device="cpu").evaluate(corpus, out=tmp_path / "out").raw
    assert results["clips"] == results["evaluation"]["left_out"]["trained_group"] == len(takes) // 2
