import numpy as np
import pytest
import torch
from torch import nn

from asc.training.averaging import recompute_batch_norm
from tests.support import custom, data_of, job_of, read_rows


def test_batch_norm_is_recomputed_with_each_example_counting_alike():
    norm, maps = nn.BatchNorm2d(1), torch.arange(33.0).reshape(33, 1, 1, 1).expand(33, 1, 2, 2)
    norm.running_mean.fill_(99)
    recompute_batch_norm(norm, [norm], maps.split(32))
    assert norm.running_mean.item() == pytest.approx(16) and norm.momentum == 0.1


def test_an_epoch_sees_every_crop_once(corpus):
    data = data_of([*custom(corpus), "channels=2", "batch_size=7"])
    clips, classes = (torch.cat(part) for part in zip(*data.whole_clips(data.train_clips), strict=True))
    expected = [
        (clip[:, start : start + 20], label) for clip, label in zip(clips, classes, strict=True) for start in (0, 5)
    ]
    seen = [pair for maps, labels in data.train_dataloader() for pair in zip(maps, labels, strict=True)]

    def keys(pairs):
        return [(maps.numpy().tobytes(), int(label)) for maps, label in pairs]

    assert sorted(keys(seen)) == sorted(keys(expected)) and keys(seen) != keys(expected)
    assert next(iter(data.train_dataloader()))[0].is_contiguous(memory_format=torch.channels_last)


def test_the_rate_decays_by_batch_and_the_seed_matters(shell, corpus):
    shell.ok("train", "-m", *custom(corpus), "cropping=false", "batch_size=4", "seed=0,1", "study=s")
    first, second = (
        read_rows(shell.folder / f"s/runs/{run}-fold0/curves.csv") for run in ("ch1-full", "ch1-full-seed1")
    )
    last_steps = np.array([4, 9])  # 18 training clips make 5 batches
    np.testing.assert_allclose([float(row["lr"]) for row in first], 0.01 / (1 + 0.0001 * last_steps), rtol=1e-6)
    assert first[0]["train/loss"] != second[0]["train/loss"]


def test_only_the_demo_shrinks_the_recipe():
    job = job_of(["data=tau2019"])
    flat = job.settings.flat
    assert (flat["network.widths"], flat["trainer.max_epochs"], flat["batch_size"]) == ([32, 64, 128, 256], 100, 32)
    assert (flat["crop.frames"], flat["crop.hop"], flat["optimizer.nesterov"]) == (129, 43, True)
    assert job.study.name == "tau2019-yang2019"
