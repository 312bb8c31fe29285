"""Live audio: WAV on standard input, and blocks in Python."""

import io
import json
import select
import signal
import struct
import subprocess
import sys
import tracemalloc
from functools import partial
from itertools import repeat

import numpy as np
import pytest
import soundfile
from hypothesis import example, given
from hypothesis import strategies as st

import asc
from asc import predict
from asc.audio.pipe import AudioPipe
from asc.audio.windows import arriving_clips, clip_spans
from tests.support import RATE, ROOT, sound

ARECORD, FFMPEG, UNSET = 2**31, 2**32 - 1, 0  # the lengths that writers state in a pipe


def wav(waveform, stated=None, **options):
    file = io.BytesIO()
    soundfile.write(file, waveform, RATE, **{"format": "WAV"} | options)
    head, _, rest = file.getvalue().partition(b"data")
    return head + b"data" + (rest if stated is None else struct.pack("<I", stated) + rest[4:])


class Trickle(io.BytesIO):
    def read1(self, size):
        return self.read(min(size, 1001))


def heard(content):
    return np.concatenate(list(AudioPipe(Trickle(content), "It").blocks()))


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "ULAW"])
def test_a_pipe_gives_the_samples_of_the_file_whatever_length_it_states(subtype):
    waveform = sound(0, 0.1)
    whole, tags = wav(waveform, subtype=subtype), b"LIST\x04\0\0\0INFO"
    expected = soundfile.read(io.BytesIO(whole), dtype="float32")[0]
    guesses = [wav(waveform, stated, subtype=subtype) for stated in (ARECORD, FFMPEG, UNSET, 2400)]
    for content in [*guesses, whole + tags, wav(waveform, format="RF64", subtype=subtype) + tags]:
        np.testing.assert_array_equal(heard(content), expected)
    np.testing.assert_array_equal(heard(whole + whole), np.tile(expected, (2, 1)))
    uneven = wav(waveform, len(whole.partition(b"data")[2]) - 3, subtype=subtype)  # a byte more than whole frames
    for rest in (b"", b"\0"):
        np.testing.assert_array_equal(heard(uneven + rest + whole), np.tile(expected, (2, 1)))


@pytest.mark.parametrize("stated", [ARECORD, FFMPEG])
def test_a_pipe_goes_on_past_its_stated_gigabytes(stated):
    class Endless(io.BytesIO):
        left, zeros = 5 * 2**30, bytes(2**16)

        def read(self, size):
            return super().read(size) or self.read1(size)

        def read1(self, size):
            content = self.zeros[: min(size, self.left)]
            self.left -= len(content)
            return content

    assert sum(map(len, AudioPipe(Endless(wav(np.zeros((0, 2)), stated)), "It")._audio_bytes())) == 5 * 2**30


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (wav(sound(0), format="FLAC"), "not WAV.*ffmpeg"),
        (wav(sound(0))[:30], "cut short"),
        (wav(sound(0), subtype="IMA_ADPCM"), "compressed"),
        (wav(sound(0)) + wav(sound(0, channels=1)), "changes its format"),
        (wav(sound(0)) + b"LIST\x04\0\0\0INFO" + wav(sound(0)), "goes on after"),
        (wav(np.nan * sound(0), subtype="FLOAT"), "NaN"),
    ],
    ids=range(7),
)
def test_bad_input_is_named(content, cause):
    with pytest.raises(asc.AscError, match=cause):
        heard(content)


@given(st.integers(1, 400), st.integers(1, 100), st.integers(1, 150))
@example(103, 2, 1)
def test_live_clips_are_those_of_a_file_and_wait_for_nothing(samples, hop, block):
    recording, arrived = np.arange(samples)[:, None], []
    blocks = (arrived.append(start + block) or recording[start : start + block] for start in range(0, samples, block))
    spans = []
    for start, clip in arriving_clips(blocks, 100, 1, hop / 100):
        assert clip[0] == start and arrived[-1] < start + len(clip) + block
        spans.append((start, start + len(clip)))
    assert spans == [(start, min(end, start + 100)) for start, end in clip_spans(samples, 100, 1, hop / 100)]


def test_blocks_in_python_give_the_timeline(paper_study, clips):
    model = asc.load(paper_study.study / "runs/ch2-full-fold0", device="cpu")
    first, last = (soundfile.read(clips[0][number], dtype="int16")[0] for number in (0, -1))
    walk, buffer = np.concatenate([first, 0 * first, last, last[:17_640]]), np.empty((441, 2), np.int16)

    def recorder():
        for block in np.split(walk, len(walk) // len(buffer)):
            buffer[:] = block
            yield buffer

    for hop in (None, 0.3):
        live, whole = list(model.listen(recorder(), RATE, hop=hop)), model.timeline(walk, RATE, hop=hop)
        assert [one.label for one in live] == [one.label for one in whole] and None in [one.label for one in live]
        np.testing.assert_allclose(live[-1].probabilities, whole[-1].probabilities, atol=1e-4)
    assert [(one.start, one.end) for one in live[:2]] == [(0, 0.6), (0.3, 0.9)]
    for blocks, cause in [
        ([first[:, 0]], "needs stereo"),
        ([first.T], "A block is"),
        ([first, first[:, 0]], "now has 1"),
    ]:
        with pytest.raises(asc.AscError, match=cause):
            list(model.listen(blocks, RATE))

    tracemalloc.start()
    assert sum(1 for _ in model.listen(repeat(first, 100), RATE)) == 100
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * first.nbytes


@pytest.mark.parametrize("ending", ["input closed", "Ctrl-C", "output closed"])
def test_a_line_comes_while_the_pipe_is_open_and_the_end_is_clean(exported, clips, ending):
    waveform, path = soundfile.read(clips[0][0])[0], exported.folder / "model.onnx"
    command = [sys.executable, "-E", "-m", "asc.predict", path, "-"]  # -E: as if PYTHONUNBUFFERED were not set
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with subprocess.Popen(command, **pipes, bufsize=0, cwd=ROOT, preexec_fn=heed_ctrl_c) as process:
        process.stdin.write(wav(waveform, FFMPEG))
        assert select.select([process.stdout], [], [], 60)[0], "no line came"
        line = json.loads(process.stdout.readline())
        assert (line["start"], line["end"], line["label"]) == (0, 0.6, asc.load(path).predict(waveform, RATE))
        if ending == "Ctrl-C":
            process.send_signal(signal.SIGINT)
        elif ending == "output closed":
            process.stdout.close()
            process.stdin.write(wav(waveform)[44:])
        else:
            process.stdin.close()
        assert process.wait(60) == {"input closed": 0, "Ctrl-C": 130, "output closed": 1}[ending]
        assert b"Error" not in process.stderr.read()


@pytest.mark.parametrize("arguments", ["--summary", "--smooth 0", "--format csv", "--output a.json", "a.wav"])
def test_options_for_files_are_refused(arguments):
    with pytest.raises(asc.AscError, match=f"Leave out {arguments.split()[0]}|cannot be combined"):
        predict.main(["model.onnx", "-", *arguments.split()])
