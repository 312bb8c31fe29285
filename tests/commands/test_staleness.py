"""Nothing that is out of date, or was not loaded, passes for current."""

import importlib
import json
import shutil

import pytest
import safetensors.torch
import timm
import yaml

import asc
from asc.models.backbone import Backbone
from asc.user_code import code_checksums
from tests.released.recordings import write_recordings
from tests.support import QUICK, ROOT, custom, job_of, listed, read_rows, write_corpus, write_rows

FAST = ["wandb.mode=disabled", "trainer.max_epochs=1"]
HERE = "import os, sys; sys.path.insert(0, os.getcwd()); sys.dont_write_bytecode = True"


def test_an_ensemble_and_its_student_are_refused_once_their_runs_have_changed(shell, corpus):
    train, clip = [*custom(corpus), *FAST, "study=s"], corpus.parent / "audio/0-0-0.wav"
    shell.ok("train", *train)
    shell.ok("ensemble", "forest.trees=3")
    shell.ok("distill", *QUICK, *FAST, "out=s/small")
    study = shell.folder / "s"
    copy = shutil.copy(study / "ensemble/model.safetensors", shell.folder)
    copied_folder = shutil.copytree(study / "ensemble", study / "ensemble-v1")
    (shell.folder / "link").symlink_to(study / "ensemble/model.safetensors")
    shutil.rmtree(study / "runs")
    assert asc.load(study).labels == ["bus", "park", "tram"]

    shell.ok("train", *train, "optimizer.lr=0.02")
    for model in (study, study / "ensemble/model.safetensors", study / "small", shell.folder / "link"):
        with pytest.raises(asc.AscError, match=r"out of date: ch1-crop-fold0 in .* has been trained again"):
            asc.load(model)
    shutil.rmtree(study / "runs")
    write_rows(corpus, [row | {"label": row["label"].replace("bus", "coach")} for row in read_rows(corpus)])
    shell.ok("train", *train)
    assert "other clips or labels" in shell.refuses("predict", "s", clip)
    assert "out of date" in shell.refuses("export", "s", "--onnx", "a.onnx")
    assert "out of date" in shell.refuses("ensemble", "study=s/small")
    assert "bus" in asc.load(copy).labels and "bus" in asc.load(copied_folder).labels
    shell.ok("ensemble", "study=s", "forest.trees=3")
    assert "coach" in asc.load(study).labels


def test_so_are_those_of_a_released_study(shell):
    write_recordings(shell.folder / "recordings")
    study = shutil.copytree(ROOT / "tests/released/0.2.0/yang", shell.folder / "yang")
    shutil.rmtree(study / "runs/ch1-crop-fold0")
    shell.ok("train", *json.loads((study / "plan.json").read_text())["overrides"], "study=yang")
    for model in (study, study / "student"):
        with pytest.raises(asc.AscError, match="out of date"):
            asc.load(model)


MINE = """
import torch
from torch import nn
from asc.features.frontend import MelFrontEnd
from parts import WIDTH

class Flipped(MelFrontEnd):
    def forward(self, waveform, layouts):
        return [one.flip(-1) for one in super().forward(waveform, layouts)]

class Attending(nn.Module):
    def __init__(self, bands, classes):
        super().__init__()
        self.embed, self.head = nn.Conv2d(1, WIDTH, (1, bands)), nn.Linear(WIDTH, classes)
        self.attention = nn.MultiheadAttention(WIDTH, 2, batch_first=True)
        self.layer = nn.TransformerEncoderLayer(WIDTH, 2, 8, batch_first=True)

    def forward(self, maps):
        frames = self.embed(maps)[..., 0].transpose(1, 2)
        return self.head(self.layer(self.attention(frames, frames, frames)[0]).mean(1))
"""


def test_own_code_has_its_own_features_and_is_part_of_the_run(shell, corpus, own_cache):
    """Through `asc train`, not `python -m`, on the demo, and with attention in bf16."""
    (shell.folder / "mine.py").write_text(MINE)
    (shell.folder / "parts.py").write_text("WIDTH = 4")
    (shell.folder / "conf/network").mkdir(parents=True)
    (shell.folder / "conf/network/mine.yaml").write_text("_target_: mine.Attending\n")
    bf16 = "import asc.hardware, sys; asc.hardware.has_bf16 = lambda _: True; sys.dont_write_bytecode = True"
    settings = ["data.train_locations=1", "data.test_locations=0", "channels=1", *FAST]
    mine = [*settings, "--config-dir", "conf", "network=mine", "features._target_=mine.Flipped", "study=mine"]
    shell.ok("__main__", "train", *mine, prelude=bf16)
    shell.ok("train", *settings, "network=residual", "study=usual")
    flipped, usual = (next(shell.folder.glob(f"{name}/runs/*/example.npy")).read_bytes() for name in ("mine", "usual"))
    assert flipped != usual

    (shell.folder / "parts.py").write_text("WIDTH = 6")
    assert "mine.Attending has changed since" in shell.refuses("train", *mine, prelude=HERE)
    message = shell.refuses("predict", "mine", corpus.parent / "audio/0-0-0.wav", "--trust", prelude=HERE)
    assert "The code of mine.Attending has changed" in message


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("mean(1)", "amax(1)", True),
        ("import torch\n", "import torch\ntorch.set_default_dtype(torch.half)\n", True),
        ("from torch import nn", "from other import nn", True),
        ("class Flipped", "@register\nclass Flipped", True),
        ("import torch\n", "import torch\nprint(Flipped)\n", False),
        ("flip(-1)", "flip(-2)", False),
        ("(nn.Module):\n", '(nn.Module):\n    """Words."""\n\n    # More words.\n', False),
        ("import torch\n", "import torch, os\nif __name__ == '__main__':\n    print(1)\n", False),
    ],
)
def test_only_code_that_a_target_reaches_counts(tmp_path, monkeypatch, old, new, counts):
    monkeypatch.syspath_prepend(tmp_path)
    checksums = []
    for source in (MINE, MINE.replace(old, new)):
        (tmp_path / "edited.py").write_text(source)
        checksums.append(code_checksums({"network": {"_target_": "edited.Attending"}}))
    assert (checksums[0] != checksums[1]) == counts


def test_the_checksum_is_that_of_the_code_that_runs(tmp_path, monkeypatch, caplog):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "imported.py").write_text("def network(): return 1")
    module, spec = importlib.import_module("imported"), {"_target_": "imported.network"}
    before = code_checksums(spec)
    (tmp_path / "imported.py").write_text("def network(): return 22")
    assert code_checksums(spec) == before and "changed since it was imported" in caplog.text
    importlib.reload(module)
    assert code_checksums(spec) != before


def test_weights_load_fully_or_are_refused(tmp_path):
    network = Backbone(channels=1, classes=3, backbone="test_resnet.r160_in1k", stages=[1], tile=30, stretch=False)
    right = timm.create_model("test_resnet", num_classes=7).state_dict()

    def load(weights):
        safetensors.torch.save_file(weights, tmp_path / "weights.safetensors")
        network.load_pretrained(tmp_path / "weights.safetensors", "module.weights")

    load(right)
    assert network.body.layer1[0].conv1.weight.equal(right["layer1.0.conv1.weight"])
    for weights, cause in [
        (timm.create_model("test_byobnet").state_dict(), "Missing key.*conv1"),
        ({key: value for key, value in right.items() if key != "layer1.0.bn1.bias"}, "layer1.0.bn1.bias"),
        (right | {"layer1.7.conv1.weight": right["bn1.bias"].clone()}, "Unexpected.*layer1.7"),
        (safetensors.torch.load_file(next(ROOT.glob("tests/released/0.2.0/backbone/runs/*/model.*"))), "asc's models"),
    ]:
        with pytest.raises(asc.AscError, match=cause):
            load(weights)


def test_a_moved_project_keeps_its_study_and_its_precision(shell):
    write_corpus(shell.folder / "before")
    settings = ["-m", *custom("list.csv"), *FAST, "cropping=true"]
    hardware = "import asc.hardware; asc.hardware.has_bf16 = lambda _: {}"
    shell.folder /= "before"
    shell.ok("train", *settings, "fold=0", prelude=hardware.format(False))
    shell.folder = shell.folder.rename(shell.folder.with_name("after"))
    assert "1 already done" in shell.ok("train", *settings, "fold=0,1", prelude=hardware.format(True)).err
    configs = [yaml.safe_load(path.read_text()) for path in shell.folder.glob("outputs/*/runs/*/config.yaml")]
    assert [config["trainer"]["precision"] for config in configs] == ["32-true"] * 2


def test_a_setting_without_effect_is_named(shell, corpus):
    printed = shell.ok("train", *custom(corpus), *FAST, "features.pae=apes").err
    assert (
        "features.pae has no effect on these runs: it is for channels=4" in printed and printed.count("no effect") == 1
    )
    with pytest.raises(asc.AscError, match="sample_rate is for waveforms"):
        asc.extract(corpus.parent / "audio/0-0-0.wav", sample_rate=16_000)
    assert job_of([]).settings.network["widths"] == [8, 16, 32, 64]
    assert job_of(listed(corpus)).settings.network["widths"] == [32, 64, 128, 256]
