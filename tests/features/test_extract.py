import numpy as np
import pytest
import torch

import asc
from asc.components import build
from tests import reference
from tests.support import RATE, job_of, sound, write_audio


@pytest.mark.parametrize(("channels", "method"), [(1, "ls"), (2, "ls"), (4, "ls"), (4, "pca"), (4, "apes")])
def test_the_first_papers_features_match_librosa(tmp_path, channels, method):
    path = write_audio(tmp_path / "clip.wav", sound(0, 1.3, rate=48_000)[:-1], 48_000)
    expected = reference.yang_features(reference.load(path), channels, method)
    np.testing.assert_allclose(asc.extract(path, channels=channels, pae=method), expected, atol=0.05)


def test_real_clips_match_librosa(real_data):
    paths = sorted((real_data / "tau2019-sample" / "audio").glob("*.wav"))
    assert paths
    for path in paths:
        waveform = reference.load(path)
        for channels in (1, 2, 4):
            maps = asc.extract(path, channels=channels, experiment="yang2019")
            assert maps.shape == (channels, 431, 128)
            assert np.abs(maps - reference.yang_features(waveform, channels)).max() < 0.05


def test_the_second_papers_features_match_librosa(tmp_path):
    path = write_audio(tmp_path / "clip.wav", sound(0, 30))
    maps = asc.extract(path, experiment="akcnn")
    assert maps.shape == (1, 1501, 40)
    np.testing.assert_allclose(maps, reference.akcnn_features(reference.load(path)), atol=1e-3)


def test_the_floor_belongs_to_one_channel_of_one_clip():
    quiet = sound(0).T * np.array([[1e-4], [1]], "f")
    batch = asc.extract(np.stack([quiet, 5 * sound(1).T]), RATE, channels=2)
    np.testing.assert_allclose(batch[0, :1], asc.extract(quiet[0], RATE), atol=1e-4)


@pytest.mark.parametrize("method", ["ls", "pca", "apes"])
def test_silence_one_silent_channel_and_clipping_are_finite(method):
    waveform = sound(0)
    for case in (0 * waveform, waveform * [1, 0], np.sign(waveform), waveform[:10]):
        assert np.isfinite(asc.extract(case, RATE, channels=4, pae=method)).all()


def test_mixed_precision_does_not_reach_the_front_end():
    plain = asc.extract(sound(0), RATE, channels=4)
    with torch.autocast("cpu", torch.bfloat16):
        np.testing.assert_array_equal(asc.extract(sound(0), RATE, channels=4), plain)


def test_arrays_and_tensors_in_any_orientation_equal_the_file(tmp_path):
    integers = (sound(0) * 32768).astype(np.int16)
    expected = asc.extract(write_audio(tmp_path / "clip.wav", integers), channels=2)
    for waveform in (integers, integers.T / 32768, torch.tensor(integers.T / 32768)):
        np.testing.assert_array_equal(asc.extract(waveform, RATE, channels=2), expected)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([sound(0, channels=1), RATE], {"channels": 4}, "is mono"),
        ([sound(0, channels=4), RATE], {"channels": 2}, "has 4 channels"),
        ([sound(0)], {}, "sample rate"),
        ([sound(0), RATE], {"channels": 3}, "1, 2 or 4"),
        ([sound(0), RATE], {"experiment": "yang"}, "yang2019"),
        ([sound(0), RATE], {"pae": "svd"}, "features.pae=svd"),
        ([np.zeros((32, 9000)), RATE], {}, "A batch is"),
        ([[sound(0), sound(0, 1)], RATE], {}, "equal length"),
    ],
)
def test_wrong_calls_name_the_cause(arguments, options, message):
    with pytest.raises(asc.AscError, match=message):
        asc.extract(*arguments, **options)


@pytest.mark.parametrize("experiment", ["modern", "pretrained", "student"])
def test_it_uses_the_settings_that_the_experiment_trains_with(experiment):
    job = job_of([f"experiment={experiment}"])
    front_end = build("features", job.settings.features)
    [expected] = front_end(front_end.to_input(sound(0), RATE), [4])
    np.testing.assert_array_equal(asc.extract(sound(0), RATE, channels=4, experiment=experiment), expected)
