"""No command replaces a file that is the user's."""

import csv
import io
import shutil

import pytest

import asc
from asc.inference import model_file
from asc.outputs import Outputs
from tests.released.recordings import write_clip
from tests.support import ROOT

RELEASED = ROOT / "tests/released/0.2.0"


@pytest.fixture
def study(shell):
    write_clip(shell.folder / "a.wav")
    return shutil.copytree(RELEASED / "yang", shell.folder / "s")


def test_each_command_refuses_then_obeys_force_and_reruns(shell, study):
    before = {path: path.read_bytes() for path in (shell.folder / "a.wav", study / "clips.csv")}
    assert "--force" in shell.refuses("export", "s/student", "--onnx", "a.wav")
    assert "--force" in shell.refuses("predict", "s", "a.wav", "--output", "s/clips.csv")
    assert "is an input" in shell.refuses("predict", "s", ".", "--audacity", "a.wav", "--force")
    assert all(path.read_bytes() == content for path, content in before.items())

    (shell.folder / "report.html").write_text("mine")
    assert "force=true" in shell.refuses("ensemble", "study=s", "out=.", "forest.trees=3")
    assert (shell.folder / "report.html").read_text() == "mine" and not (shell.folder / "results.json").exists()
    for force in ("true", "false"):
        shell.ok("ensemble", "study=s", "out=.", "forest.trees=3", f"force={force}")
    for _ in range(2):
        shell.ok("predict", "s", "a.wav", "--output", "scenes.csv")


def test_only_an_empty_file_or_an_unchanged_result_of_the_same_command_is_replaced(tmp_path):
    path = tmp_path / "a.csv"
    path.touch()
    Outputs("predict", [path], [], force=False).write(path, b"result")
    Outputs("predict", [path], [], force=False)
    with pytest.raises(asc.AscError, match="not an unchanged result of asc export"):
        Outputs("export", [path], [], force=False)
    path.write_bytes(b"result, corrected by hand")
    with pytest.raises(asc.AscError, match="--force"):
        Outputs("predict", [path], [], force=False)


def test_links_and_other_spellings_are_the_same_file(tmp_path):
    (tmp_path / "a").touch()
    (tmp_path / "link").symlink_to("a")
    (tmp_path / "here").symlink_to(".")
    with pytest.raises(asc.AscError, match="is an input"):
        Outputs("predict", [tmp_path / "link"], [tmp_path / "a"], force=True)
    with pytest.raises(asc.AscError, match="two results"):
        Outputs("predict", [tmp_path / "new", tmp_path / "here/new"], [], force=True)


def rewritten(tmp_path, change):
    description, tensors = model_file.read_model_file(RELEASED / "yang/runs/ch1-crop-fold0/model.safetensors")
    change(description, description.models["ch1-crop-fold0"])
    model_file.write_model_file(tmp_path / "model.safetensors", description, tensors)
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda _, model: setattr(model, "clip_seconds", 0), "clip_seconds=0"),
        (lambda _, model: setattr(model, "clip_seconds", 1e5), "clip_seconds=1"),
        (lambda _, model: model.features.update(hop=1, n_fft=65536), "the limit is"),
        (lambda _, model: setattr(model, "frames", 10**9), "not those of its front end"),
        (lambda _, model: model.network.update(widths=[4, 4, 4, 30_000]), "larger than its weights"),
        (lambda _, model: model.network.update(crop_kernel=5001), "larger than its weights"),
        (lambda _, model: model.network.clear(), "cannot be built"),
        (lambda description, _: description.labels.pop(), "one label for each class"),
    ],
)
def test_absurd_sizes_in_a_model_file_are_refused(tmp_path, change, cause):
    with pytest.raises(asc.AscError, match=cause):
        asc.load(rewritten(tmp_path, change))


def test_classes_do_not_collide_with_the_other_columns(shell, tmp_path):
    model = rewritten(tmp_path, lambda description, _: setattr(description, "labels", ["filename", "label", "start"]))
    printed = shell.ok("predict", model, write_clip(tmp_path / "a.wav"), "--format", "csv", "--timeline").out
    row = next(csv.DictReader(io.StringIO(printed)))
    assert list(row) == ["filename", "start", "end", "label", "filename (class)", "label (class)", "start (class)"]
