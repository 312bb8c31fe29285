import numpy as np
import pytest
import soundfile
import soxr

import asc
from asc.audio.channels import is_dual_mono, repair
from asc.audio.search import find_audio
from asc.audio.waveform import fit_length
from tests.support import RATE, sound, write_audio


@pytest.mark.parametrize("rate", [8_000, 44_101, 384_000])
def test_other_rates_are_resampled(tmp_path, rate):
    path = write_audio(tmp_path / "a.wav", soxr.resample(sound(0), RATE, rate), rate, subtype="FLOAT")
    below_3_khz = np.s_[:, 1:-1, :60]
    np.testing.assert_allclose(asc.extract(path)[below_3_khz], asc.extract(sound(0), RATE)[below_3_khz], atol=0.5)


def test_short_clips_are_looped():
    waveform = np.arange(6).reshape(3, 2)
    np.testing.assert_array_equal(fit_length(waveform, 7), waveform[[0, 1, 2, 0, 1, 2, 0]])


def test_litter_is_passed_over_and_link_loops_end(tmp_path):
    litter = [".DS_Store", "._a.wav", "Thumbs.db", "notes.txt", "__MACOSX/a.wav", ".trash/a.wav"]
    for name in [*litter, "b/a.wav", "b/film.MOV"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert find_audio(tmp_path) == [tmp_path / "b/a.wav", tmp_path / "b/film.MOV"]


LEFT, HISS = sound(0, 2)[:, 0], np.random.default_rng(1).normal(0, 2e-4, 2 * RATE).astype("f")


@pytest.mark.parametrize("right", [LEFT, LEFT + HISS, LEFT / 4, 0 * LEFT, HISS + 0.01, -LEFT, HISS - LEFT])
def test_one_signal_in_two_channels_is_mono_and_its_mix_keeps_the_sound(right):
    repaired = repair(np.stack([LEFT, right], 1))
    assert is_dual_mono(repaired) and abs(np.corrcoef(repaired.mean(1), LEFT)[0, 1]) > 0.999
    assert repaired.mean(1).std() > 0.6 * LEFT.std()


def test_an_unplugged_input_beside_a_quiet_scene_is_dead():
    assert np.array_equal(repair(np.stack([HISS, LEFT / 50], 1))[:, 0], LEFT / 50)


def test_stereo_stays_as_it_is_even_under_a_rumble_that_both_channels_share():
    rumble = np.sin(np.arange(2 * RATE) * 0.005, dtype="f")[:, None]
    for waveform in (sound(0, 2), sound(0, 2) * np.float32([1, 0.1]), sound(0, 2, 50) + rumble):
        assert repair(waveform) is waveform and not is_dual_mono(waveform)


def test_real_binaural_scenes_are_stereo(real_data):
    clips = [soundfile.read(path, dtype="float32")[0] for path in real_data.glob("tau2019-sample/audio/*.wav")]
    assert clips and all(repair(clip) is clip and not is_dual_mono(clip) for clip in clips)
