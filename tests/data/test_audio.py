import os
import struct

import numpy as np
import pytest
import soundfile
import soxr

import asc
from asc.data import audio
from asc.windows import clip_spans
from tests.support import RATE, sound, write_audio

LOSSLESS = [("WAV", kind) for kind in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")]
LOSSLESS += [("WAVEX", "PCM_24"), ("RF64", "PCM_16"), ("FLAC", "PCM_24"), ("AIFF", "PCM_16")]
LOSSY = [("OGG", "VORBIS"), ("MP3", "MPEG_LAYER_III")]


def read(path):
    [waveform] = audio.read_spans(path, [(0, audio.read_header(path).samples)])
    return waveform


@pytest.mark.parametrize(("container", "encoding"), LOSSLESS + LOSSY)
def test_formats_read_alike(tmp_path, container, encoding):
    path = write_audio(tmp_path / "CLIP.WAV", sound(0), format=container, subtype=encoding)
    assert audio.find_audio(tmp_path) == [path]
    assert (read(path) - sound(0)).std() < (0.015 if (container, encoding) in LOSSY else 3e-5)


@pytest.mark.parametrize("container", ["WAV", "FLAC", "OGG", "MP3"])
def test_the_clips_of_a_long_file_equal_its_whole(tmp_path, container, capfd):
    path = write_audio(tmp_path / "long", sound(0, 7.7), format=container)
    whole, spans = read(path), clip_spans(audio.read_header(path).samples, RATE, 1)
    for (start, end), streamed in zip(spans, audio.read_spans(path, spans), strict=True):
        [alone] = audio.read_spans(path, [(start, end)])
        np.testing.assert_allclose(streamed, whole[start:end], atol=1e-6)
        np.testing.assert_allclose(alone, whole[start:end], atol=1e-6)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("rate", [8_000, 44_101, 384_000])
def test_other_rates_are_resampled(tmp_path, rate):
    path = write_audio(tmp_path / "a.wav", soxr.resample(sound(0), RATE, rate), rate, subtype="FLOAT")
    below_3_khz = np.s_[:, 1:-1, :60]
    np.testing.assert_allclose(asc.extract(path)[below_3_khz], asc.extract(sound(0), RATE)[below_3_khz], atol=0.5)


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "FLAC", "OGG", "MP3"])
def test_a_truncated_file_is_named(tmp_path, container):
    path = write_audio(tmp_path / "cut.wav", sound(0, 5), format=container)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(asc.AscError, match=r"cut\.wav .*truncated"):
        read(path)


def test_a_wav_written_to_a_pipe_is_not_truncated(tmp_path):
    content = bytearray(write_audio(tmp_path / "a.wav", sound(0)).read_bytes())
    content[4:8] = content[40:44] = struct.pack("<I", 0xFFFFFFFF)
    (tmp_path / "a.wav").write_bytes(content)
    assert read(tmp_path / "a.wav").shape == sound(0).shape


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.wav", lambda path: None, "No such file"),
        ("a.wav", lambda path: path.touch(), "empty"),
        ("a.wav", lambda path: soundfile.write(path, np.zeros(0), RATE), "empty"),
        ("a.wav", lambda path: path.write_text("notes " * 50), "not audio"),
        ("a.m4a", lambda path: path.write_text("notes " * 50), "Convert it"),
        ("a.wav", lambda path: soundfile.write(path, [0, np.nan], RATE, "FLOAT"), "NaN"),
        ("a.wav", lambda path: soundfile.write(path, [0, -np.inf], RATE, "FLOAT"), "infinite"),
        ("a.wav", lambda path: soundfile.write(path, [0, 1e30], RATE, "FLOAT"), "damaged"),
        ("a.wav", lambda path: soundfile.write(path, [0, 0.1], 1), "sample rate of 1 Hz"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, make, cause):
    make(tmp_path / name)
    with pytest.raises(asc.AscError, match=f"{name}.*{cause}"):
        read(tmp_path / name)


def test_short_clips_are_looped():
    waveform = np.arange(6).reshape(3, 2)
    np.testing.assert_array_equal(audio.fit_length(waveform, 7), waveform[[0, 1, 2, 0, 1, 2, 0]])


def test_litter_is_passed_over_and_link_loops_end(tmp_path):
    for name in (".DS_Store", "._a.wav", "Thumbs.db", "notes.txt", "__MACOSX/a.wav", ".trash/a.wav", "b/a.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert audio.find_audio(tmp_path) == [tmp_path / "b" / "a.wav"]
