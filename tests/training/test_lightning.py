"""`SceneDataModule` and `SceneModule` under a user's own Trainer."""

from functools import partial

import numpy as np
import onnxruntime
import pytest
import soundfile
import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import EarlyStopping, EMAWeightAveraging, LearningRateMonitor
from pytorch_lightning.loggers import CSVLogger
from torch import nn

import asc
from asc.components import build
from asc.inference import model_file
from asc.inference.onnx.export import Exporter
from asc.training.augment import Mixup
from asc.training.losses import WeightedCrossEntropy
from tests.support import ROOT, read_rows, write_corpus

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RESIDUAL = {"_target_": "asc.models.residual.ResidualCNN", "width": 4}


class Mine(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(1, 8, (1, 128)), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout(0.1))
        self.attention, self.head = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), nn.Linear(8, 3)
        self.register_buffer("tilt", torch.linspace(1, 2, 128), persistent=False)

    def forward(self, features):
        batch, _, frames, _ = features.shape
        hidden = self.body(features * self.tilt).reshape(batch, 8, frames).transpose(1, 2)
        return self.head(self.attention(hidden + torch.ones(8, device=features.device)).mean(1))


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture
def data(listed):
    return asc.SceneDataModule(listed, batch_size=6)


@pytest.fixture
def trainer(tmp_path):
    torch.manual_seed(0)
    options = {"accelerator": "cpu", "enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    return partial(Trainer, default_root_dir=tmp_path, **options)


def test_every_route_gives_the_same_model(data, trainer, tmp_path):
    optimizer, scheduler = partial(torch.optim.Adam, lr=0.01), partial(torch.optim.lr_scheduler.StepLR, step_size=4)
    parts = {"loss": nn.CrossEntropyLoss(torch.ones(3)), "augmentations": [Mixup(alpha=0.1)], "average_last": 0.3}
    module = asc.SceneModule(Mine(), optimizer=optimizer, scheduler=scheduler, **parts)
    fitted = trainer(max_epochs=6, logger=CSVLogger(tmp_path), callbacks=[LearningRateMonitor()])
    fitted.fit(module, data)
    logged = read_rows(tmp_path / "lightning_logs/version_0/metrics.csv")
    assert [float(row["lr"]) for row in logged if row["lr"]] == pytest.approx([0.01] * 4 + [0.001] * 2)
    assert fitted.validate(module, data)[0]["val/accuracy"] == fitted.test(module, data)[0]["test/accuracy"] == 1

    expected = torch.cat(fitted.predict(module, data)).numpy()
    clips = [data.manifest.clips[number] for number in data.manifest.test]
    assert [data.labels[number] for number in expected.argmax(1)] == [clip.label for clip in clips]
    checkpoint = fitted.checkpoint_callback.best_model_path
    for network in ({}, {"network": Mine()}):
        loaded = asc.SceneModule.load_from_checkpoint(checkpoint, weights_only=True, **network)
        np.testing.assert_allclose(torch.cat(trainer().predict(loaded, data)), expected, atol=1e-5)
        loaded.save(tmp_path / "model.safetensors")
        model = asc.load(tmp_path / "model.safetensors", device="cpu")
        np.testing.assert_allclose(model.predict_proba([clip.path for clip in clips]), expected, atol=1e-3)

    exporter = Exporter(model.path, trust=False)
    session = onnxruntime.InferenceSession(exporter.assemble(exporter.trace()))
    batch = np.stack([soundfile.read(clip.path, dtype="float32")[0].T for clip in clips])
    np.testing.assert_allclose(session.run(None, {"waveform": batch})[0], expected, atol=0.01)

    description, tensors = model_file.read_model_file(model.path)
    description.models["model"].network["steps"][0][1] = "aten.from_file.default"
    model_file.write_model_file(model.path, description, tensors)
    with pytest.raises(asc.AscError, match=r"from_file\.default is not supported"):
        asc.load(model.path)


def test_the_hooks_fit_the_normaliser_average_and_recompute_batch_norm(data, trainer):
    weights = []

    class Watch(Callback):
        def on_train_epoch_end(self, trainer, module):
            weights.append(module.classifier.network.head.weight.detach().clone())

    module = asc.SceneModule(Mine(), average_last=0.5, normalisation={"_target_": "asc.models.normalisation.MinMax"})
    trainer(max_epochs=4, callbacks=[Watch()], enable_checkpointing=False).fit(module, data)
    network = module.classifier.network
    torch.testing.assert_close(network.head.weight, (weights[2] + weights[3]) / 2)
    clips = module.classifier.normalise(torch.cat([features for features, _ in data.whole_clips(data.train_clips)]))
    assert [float(end) for end in clips.aminmax()] == [0, 1]
    torch.testing.assert_close(network.body[1].running_mean, network.body[0](clips * network.tilt).mean((0, 2, 3)))


def test_a_spec_is_built_for_the_data_stops_early_and_loads_by_itself(listed, trainer):
    data = asc.SceneDataModule(listed, channels=4, crop={"frames": 20, "hop": 5}, features={"bands": 32})
    trainer(fast_dev_run=True).fit(asc.SceneModule(RESIDUAL), data)
    module = asc.SceneModule(RESIDUAL)
    fitted = trainer(max_epochs=9, callbacks=[EarlyStopping("val/loss", min_delta=9, patience=1)])
    fitted.fit(module, data)
    loaded = asc.SceneModule.load_from_checkpoint(fitted.checkpoint_callback.best_model_path)
    assert fitted.current_epoch == 2 and loaded.labels == ["bus", "park", "tram"]
    assert all(tensor.equal(module.state_dict()[name]) for name, tensor in loaded.state_dict().items())
    with pytest.raises(asc.AscError, match=r"was made for features=.*'bands': 32"):
        trainer().validate(loaded, asc.SceneDataModule(listed, channels=4))


class Awkward(nn.Module):
    """A view, a lazy layer and tied weights."""

    def __init__(self):
        super().__init__()
        self.convolution, self.lazy = nn.Conv2d(1, 2, 3, stride=8), nn.LazyLinear(3)
        self.first, self.second = nn.Linear(3, 3), nn.Linear(3, 3)
        self.second.weight = self.first.weight

    def forward(self, features):
        return self.second(self.first(self.lazy(self.convolution(features).view(features.shape[0], -1))))


def test_ordinary_networks_and_trainer_options_work(data, listed, trainer, tmp_path, caplog):
    cycle = {"_target_": "torch.optim.lr_scheduler.OneCycleLR", "max_lr": 0.01}
    optimizer = {"_target_": "torch.optim.AdamW", "fused": True}
    module = asc.SceneModule(Awkward(), optimizer=optimizer, scheduler=cycle)
    fitted = trainer(max_epochs=3, gradient_clip_val=1, precision="bf16-mixed", enable_checkpointing=False)
    fitted.validate(module, data)
    fitted.fit(module, data)
    assert fitted.callback_metrics["lr"] < 1e-6
    expected = torch.cat(trainer().predict(module, data.predict_dataloader()))
    module.save(tmp_path / "model.safetensors")
    paths = [data.manifest.clips[number].path for number in data.manifest.test]
    np.testing.assert_allclose(asc.load(tmp_path, device="cpu").predict_proba(paths), expected, atol=1e-3)
    assert "too high" not in caplog.text
    trainer().validate(module, asc.SceneDataModule(listed, fold=1))
    assert "has trained on fold 1" in caplog.text


def test_lightnings_own_averaging_finds_the_network(data, trainer):
    modules = [asc.SceneModule(RESIDUAL, seed=0) for _ in range(3)]
    for module, callbacks in zip(modules, [[], [], [EMAWeightAveraging(decay=0.9)]], strict=True):
        trainer(max_epochs=1, callbacks=callbacks).fit(module, data)
    plain, again, averaged = (next(module.parameters()) for module in modules)
    assert plain.equal(again) and not plain.allclose(averaged)


def test_held_out_groups_come_from_the_training_clips(listed):
    data = asc.SceneDataModule(listed, holdout=0.3)
    data.setup()
    parts = [data.train_clips, data.val_clips, data.manifest.val(0), data.test_clips]
    groups = [{data.manifest.clips[number].group for number in part} for part in parts]
    assert [len(one) for one in groups] == [6, 3, 3, 6] and len(set.union(*groups)) == 18


def test_balanced_weights_make_every_class_count_alike():
    logits, labels = torch.randn(10, 3), torch.eye(3)[[0] * 8 + [2] * 2]
    each = nn.functional.cross_entropy(logits, labels, reduction="none")
    balanced = WeightedCrossEntropy([8, 0, 2], "balanced")(logits, labels)
    torch.testing.assert_close(balanced, (each[:8].mean() + each[8:].mean()) / 2)


def test_targets_nest_and_can_be_partial_but_not_in_an_untrusted_file(tmp_path):
    activation = {"_target_": "torch.nn.LeakyReLU", "negative_slope": 0.3}
    built = build(
        "x", {"_target_": "argparse.Namespace", "made": [activation], "maker": activation | {"_partial_": True}}
    )
    assert built.made[0].negative_slope == built.maker().negative_slope == 0.3

    released = "tests/released/0.2.0/residual/runs/modern-ch2-fold0/model.safetensors"
    description, tensors = model_file.read_model_file(ROOT / released)
    description.models["modern-ch2-fold0"].network["width"] = {"_target_": "os.getpid"}
    model_file.write_model_file(tmp_path / "model.safetensors", description, tensors)
    with pytest.raises(asc.AscError, match=r"os\.getpid.*not part of asc"):
        asc.load(tmp_path)
