import errno
import io
import os
import socket
import subprocess
import sys
import tracemalloc
from functools import cache

import numpy as np
import pytest
import soundfile
from scipy.signal import correlate

from asc.audio import decoder
from asc.audio.decoder import AudioFile, read_info
from asc.errors import AscError
from tests.audio import encoding
from tests.audio.encoding import RATE, chunk, id3_tag, sweep, wav_stating, with_ffmpeg, with_soundfile

SOUND = sweep(3)
SIZE = 2 * len(SOUND)  # bytes, at 16 bits
ID3V1 = b"TAG" + b"title".ljust(125, b"\x00")
pytestmark = pytest.mark.filterwarnings("error")

# Each kind of file that holds SOUND: how to make it, and the samples that its codec may add or trim.
KINDS = {
    "wav": (lambda: with_soundfile(SOUND), 0),
    "wavex": (lambda: with_soundfile(SOUND, "WAVEX", "PCM_24"), 0),
    "rf64": (lambda: with_soundfile(SOUND, "RF64"), 0),
    "w64": (lambda: with_soundfile(SOUND, "W64"), 0),
    "aiff": (lambda: with_soundfile(SOUND, "AIFF"), 0),
    "caf": (lambda: with_soundfile(SOUND, "CAF"), 0),
    "au": (lambda: with_soundfile(SOUND, "AU"), 0),
    "nist": (lambda: with_soundfile(SOUND, "NIST"), 0),
    "mu-law wav": (lambda: with_soundfile(SOUND, "WAV", "ULAW"), 0),
    "ima adpcm wav": (lambda: with_soundfile(SOUND, "WAV", "IMA_ADPCM"), 4096),
    "ms adpcm wav": (lambda: with_soundfile(SOUND, "WAV", "MS_ADPCM"), 4096),
    "flac": (lambda: with_soundfile(SOUND, "FLAC"), 0),
    "vorbis": (lambda: with_soundfile(SOUND, "OGG"), 0),
    "opus": (lambda: with_ffmpeg(SOUND, "ogg", "libopus"), 0),
    "ogg flac": (lambda: with_ffmpeg(SOUND, "ogg", "flac"), 0),
    "mp3": (lambda: with_soundfile(SOUND, "MP3"), 0),
    "m4a": (lambda: with_ffmpeg(SOUND, "ipod", "aac"), 1024),
    "alac": (lambda: with_ffmpeg(SOUND, "ipod", "alac"), 0),
    "fragmented mp4": (lambda: with_ffmpeg(SOUND, "mp4", "aac", movflags="empty_moov", frag_duration="400000"), 2048),
    "3gp": (lambda: with_ffmpeg(SOUND, "3gp", "aac"), 1024),
    "webm": (lambda: with_ffmpeg(SOUND, "webm", "libopus"), 0),
    "wma": (lambda: with_ffmpeg(SOUND, "asf", "wmav2"), 4096),
    "wavpack": (lambda: with_ffmpeg(SOUND, "wv", "wavpack"), 0),
    "mp4 with longer video": (lambda: with_ffmpeg(SOUND, "mp4", "aac", video_seconds=8), 1024),
    "mov with longer video": (lambda: with_ffmpeg(SOUND, "mov", "pcm_s16le", video_seconds=8), 0),
    "mkv with longer video": (lambda: with_ffmpeg(SOUND, "matroska", "flac", video_seconds=8), 0),
}
STATING_THEIR_LENGTH = list(KINDS)
KINDS |= {
    "adts": (lambda: with_ffmpeg(SOUND, "adts", "aac"), 2048),
    "mp2": (lambda: with_ffmpeg(SOUND, "mp2", "mp2"), 1152),
    "piped mp3": (lambda: with_ffmpeg(SOUND, "mp3", "mp3", piped=True), 2304),
    "piped flac": (lambda: with_ffmpeg(SOUND, "flac", "flac", piped=True), 0),
    "piped webm": (lambda: with_ffmpeg(SOUND, "webm", "libopus", piped=True, live="1"), 0),
    "piped wav": (lambda: wav_stating(SOUND, 0xFFFFFFFF), 0),
    "piped rf64": (lambda: with_ffmpeg(SOUND, "wav", "pcm_s16le", piped=True, rf64="always"), 0),
    "piped w64": (lambda: with_ffmpeg(SOUND, "w64", "pcm_s16le", piped=True), 0),
    "piped au": (lambda: with_ffmpeg(SOUND, "au", "pcm_s16be", piped=True), 0),
    "piped caf": (lambda: with_ffmpeg(SOUND, "caf", "pcm_s16be", piped=True), 0),
    "wav piped by sox": (lambda: wav_stating(SOUND, 0x7FFFF000), 0),
    "wav of size zero": (lambda: wav_stating(SOUND, 0), 0),
    "wav of stale size": (lambda: wav_stating(SOUND, SIZE // 10), 0),
    "adpcm wav of stale size": (lambda: wav_stating(SOUND, 8192, "IMA_ADPCM"), 4096),
    "wav of slightly too large size": (lambda: wav_stating(SOUND, SIZE + 4096), 0),
    "ogg without end mark": (lambda: encoding.without_end_mark(made("vorbis")), 2048),
    "ogg from a live stream": (lambda: encoding.starting_at(made("vorbis"), 100 * RATE), 0),
    "mp3 with cover art": (lambda: id3_tag(1_500_000) + made("mp3") + ID3V1, 0),
    "mp3 with cover art last": (lambda: made("piped mp3") + encoding.ape_tag(100_000) + ID3V1, 2304),
    "mp3 with padding": (lambda: bytes(500) + made("mp3") + bytes(50_000), 1152),
    "flac with id3 tags": (lambda: id3_tag(1000) + made("flac") + ID3V1, 0),
    "m4a with a trailer": (lambda: made("m4a") + b"a phone's own data" * 10, 1024),
}


@cache
def made(kind):
    return KINDS[kind][0]()


@pytest.fixture
def saved(tmp_path, capfd):
    """Saves bytes under a suffix that says nothing true about them."""

    def save(content, name="clip.wav"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    yield save
    assert capfd.readouterr().err == ""


def read(path):
    with AudioFile(path) as file:
        blocks = list(file.blocks())
    assert all(block.dtype == np.float32 and block.flags.c_contiguous and len(block) for block in blocks)
    waveform = np.concatenate(blocks)
    assert read_info(path) == (len(waveform), file.sample_rate, waveform.shape[1], file.encoding)
    assert file.channels == waveform.shape[1]
    return waveform


def assert_holds(waveform, sound, extra=0):
    """The first channel is the sound, but for a codec's noise and up to `extra` samples at the ends."""
    assert abs(len(waveform) - len(sound)) <= extra
    found, wanted = waveform[:, 0].astype(float), sound[:, 0].astype(float)
    match = correlate(found, wanted).max() if extra else found @ wanted
    assert match / (wanted @ wanted) == pytest.approx(1, abs=0.07)
    assert match / np.linalg.norm(found) / np.linalg.norm(wanted) > 0.97


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_read_whole(saved, kind):
    assert_holds(read(saved(made(kind))), SOUND, KINDS[kind][1])


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "AU", "FLAC"])
def test_pcm_equals_libsndfile_bit_for_bit(saved, container):
    noise = np.random.default_rng(0).uniform(-1, 1, (40_001, 3))
    for subtype in ("PCM_U8", "PCM_S8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"):
        for endian in ("FILE", "BIG") if container == "WAV" else ("FILE",):
            if soundfile.check_format(container, subtype, endian):
                path = saved(with_soundfile(noise, container, subtype, endian=endian))
                np.testing.assert_array_equal(read(path), soundfile.read(path, dtype="float32")[0], (subtype, endian))


@pytest.mark.parametrize("kind", ["mp3", "vorbis", "opus"])
def test_lossy_codecs_are_trimmed_as_libsndfile_trims_them(saved, kind):
    path = saved(made(kind))
    np.testing.assert_allclose(read(path)[:, 0], soundfile.read(path)[0], atol=1e-3)


def test_the_format_is_described(saved):
    assert read_info(saved(made("wavex"))) == (len(SOUND), RATE, 1, "WAV pcm_s24le")
    for kind, name in [("mp3", "MP3 mp3"), ("m4a", "MP4 aac"), ("opus", "OGG opus"), ("webm", "MKV opus")]:
        with AudioFile(saved(made(kind))) as file:
            assert (file.encoding, file.estimated_seconds) == (name, pytest.approx(3, abs=0.1))


@pytest.mark.parametrize("kind", ["wav", "wav of stale size", "rf64", "aiff", "flac"])
def test_a_trusted_length_needs_no_decoding(saved, monkeypatch, kind):
    monkeypatch.delattr(AudioFile, "blocks")
    assert read_info(saved(made(kind))).samples == len(SOUND)


@pytest.mark.parametrize("loud_start", [True, False])
def test_a_vbr_mp3_without_a_length_frame(saved, loud_start):
    start = np.random.default_rng(0).normal(0, 0.1 * loud_start, (RATE // 2, 1))
    sound = np.vstack([start, SOUND])
    content = with_soundfile(sound, "MP3", bitrate_mode="VARIABLE", compression_level=0.2)
    content = content[content.index(content[:2], 100) :]
    assert b"Xing" not in content
    assert_holds(read(saved(content)), sound, 2304)


@pytest.mark.parametrize("container", ["WAV", "RAW"])
def test_gsm(saved, container):
    sound = sweep(2, rate=8000)
    assert_holds(read(saved(with_soundfile(sound, container, "GSM610", 8000))), sound, 320)


@pytest.mark.parametrize("pause_frames", [0, 100])
@pytest.mark.parametrize("container", ["amr", "3gp"])
def test_amr_keeps_its_pauses(saved, container, pause_frames):
    path = saved(encoding.remuxed(encoding.amr(50, pause_frames), container))
    waveform = read(path)
    assert read_info(path)[:3] == (160 * (50 + pause_frames), 8000, 1)
    assert waveform[:4000].std() > 0.001 and waveform[-4000:].std() > 0.001


def test_he_aac_has_the_rate_of_its_frames(saved):
    path = saved(encoding.as_he_aac(with_ffmpeg(sweep(3, rate=RATE // 2), "adts", "aac", RATE // 2)))
    assert read_info(path).sample_rate == RATE
    assert_holds(read(path), SOUND, 4096)


@pytest.mark.parametrize(("rate", "channels"), [(RATE, 1), (32_000, 2)])
@pytest.mark.parametrize(
    ("make", "extra"),
    [
        (lambda sound, rate: with_soundfile(sound, "OGG", rate=rate), 0),
        (lambda sound, rate: with_soundfile(sound, "WAV", rate=rate) + chunk(b"LIST", b"INFO"), 0),
        (lambda sound, rate: id3_tag(50_000) + with_soundfile(sound, "MP3", rate=rate) + ID3V1, 0),
        (lambda sound, rate: with_soundfile(sound, "MP3", rate=rate) + ID3V1, 6000),
        (lambda sound, rate: with_ffmpeg(sound, "adts", "aac", rate) + ID3V1, 6000),
        (lambda sound, rate: with_ffmpeg(sound, "ipod", "aac", rate), 2048),
        (lambda sound, rate: with_ffmpeg(sound, "matroska", "flac", rate), 0),
    ],
    ids=["ogg", "wav", "mp3 with cover art", "mp3", "adts", "m4a", "mka"],
)
def test_joined_files_take_the_format_of_the_first(saved, make, extra, rate, channels):
    path = saved(make(SOUND, RATE) + make(sweep(3, rate=rate).repeat(channels, axis=1), rate))
    waveform = read(path)
    assert read_info(path)[1:3] == (RATE, 1)
    assert_holds(waveform[: len(SOUND)], SOUND, extra)
    assert_holds(waveform[len(SOUND) :], SOUND, extra)


@pytest.mark.parametrize("subtype", ["PCM_24", "IMA_ADPCM"])
@pytest.mark.parametrize(
    "tail",
    [
        chunk(b"LIST", b"INFO" + chunk(b"INAM", b"title" * 99)),
        chunk(b"id3 ", id3_tag(5000)),
        chunk(b"bext", bytes(602)) + chunk(b"iXML", b"<BWFXML/>" * 99),
        chunk(b"LIST", b"INFO" * 500)[:-100],
        id3_tag(5000),
        ID3V1,
        bytes(70_000),
        bytes(512) + chunk(b"iXML", b"<BWFXML/>" * 99),
    ],
    ids=["LIST", "id3", "bext", "cut chunk", "ID3v2", "ID3v1", "padding", "padded chunk"],
)
def test_what_follows_the_audio_of_a_wav_is_not_audio(saved, tail, subtype):
    for sound in (SOUND[:5000], SOUND[:5001]):
        content = with_soundfile(sound, "WAV", subtype)
        np.testing.assert_array_equal(read(saved(content + tail)), read(saved(content)))


def test_a_stale_wav_is_read_past_a_silence(saved):
    sound = np.vstack([SOUND, 0 * SOUND, SOUND])
    assert_holds(read(saved(wav_stating(sound, SIZE))), sound)


@pytest.mark.parametrize("kind", ["mp3", "adts", "spdif"])
def test_pcm_that_looks_like_another_codec_stays_pcm(saved, kind):
    content = with_ffmpeg(SOUND, "spdif", "ac3") if kind == "spdif" else made(kind)
    samples = np.frombuffer(content, "<i2", len(content) // 4 * 2).reshape(-1, 2)
    np.testing.assert_array_equal(read(saved(with_soundfile(samples))), samples / 32768)


@pytest.mark.parametrize(
    ("channels", "make"),
    [(count, lambda sound: with_soundfile(sound, "WAVEX")) for count in (4, 6, 16, 70)]
    + [(count, lambda sound: with_soundfile(sound, "OGG")) for count in (3, 4, 5, 6, 7, 8, 9, 16)]
    + [(count, lambda sound: with_soundfile(sound, "OGG", "OPUS")) for count in (6, 8, 16)]
    + [(count, lambda sound: with_soundfile(sound, "FLAC")) for count in (6, 8)]
    + [(count, lambda sound: with_ffmpeg(sound, "wv", "wavpack")) for count in (8, 16)]
    + [(16, lambda sound: with_soundfile(sound, "CAF"))]
    + [(4, lambda sound: with_ffmpeg(sound, "mov", "pcm_s16le", layout="FR+FL+BR+BL"))],
)
def test_all_channels_keep_their_order(saved, channels, make):
    sound = sweep(0.3, channels)
    waveform = read(saved(make(sound)))
    assert waveform.shape[1] == channels and len(sound) - len(waveform) in (0, 128)  # Vorbis of one page loses 128
    best_matches = (sound[: len(waveform)].T @ waveform).argmax(axis=1)
    np.testing.assert_array_equal(best_matches[:-1], range(channels - 1))  # a codec may keep only the bass of the last


@pytest.mark.parametrize("kind", STATING_THEIR_LENGTH)
def test_a_truncated_file_is_named(saved, kind):
    content = made(kind)
    with pytest.raises(AscError, match=r"cut\.wav is truncated"):
        read(saved(content[: len(content) * 6 // 10], "cut.wav"))


@pytest.mark.parametrize("kind", ["adts", "piped mp3", "piped flac", "piped webm", "piped wav"])
def test_a_recording_that_promises_no_length_may_stop_anywhere(saved, kind):
    waveform = read(saved(made(kind)[:-51]))
    assert_holds(waveform, SOUND, 6000)


@pytest.mark.parametrize("fill", [bytes, np.random.default_rng(0).bytes], ids=["zeros", "noise"])
@pytest.mark.parametrize(
    ("container", "codec"),
    [("mp3", "mp3"), ("adts", "aac"), ("ipod", "aac"), ("flac", "flac"), ("ogg", "libopus"), ("webm", "libopus")],
)
def test_a_file_with_a_large_hole_is_named(saved, container, codec, fill):
    noise = np.random.default_rng(0).normal(0, 0.1, (6 * 16_000, 1)).astype(np.float32)
    for piped in (False,) if container == "ipod" else (False, True):
        content = with_ffmpeg(noise, container, codec, 16_000, piped=piped)
        third = len(content) // 3
        with pytest.raises(AscError, match=r"clip\.wav is damaged"):
            read(saved(content[:third] + fill(third) + content[2 * third :]))


@pytest.mark.parametrize("change", [-100, 100])
def test_a_trusted_length_is_met_exactly_or_named(saved, change):
    content = bytearray(made("flac"))
    content[22:26] = (len(SOUND) + change).to_bytes(4)
    with AudioFile(saved(content)) as file, pytest.raises(AscError, match="than its header states"):
        list(file.blocks())


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "cannot be read: No such file"),
        (lambda path: path.mkdir(), "not a regular file"),
        (lambda path: os.mkfifo(path), "not a regular file"),
        (lambda path: path.symlink_to(os.devnull), "not a regular file"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: soundfile.write(path, np.zeros(0), RATE), "is empty"),
        (lambda path: path.write_bytes(wav_stating(SOUND[:0], 0) + chunk(b"LIST", b"INFO")), "is empty"),
        (lambda path: path.write_text("notes " * 50), "is not audio"),
        (lambda path: path.write_bytes(with_ffmpeg(None, "mp4", None, video_seconds=1)), "no sound track"),
        (lambda path: path.write_bytes(made("wav")[:20] + b"\x34\x12" + made("wav")[22:]), "not supported"),
        (lambda path: soundfile.write(path, [0, np.nan], RATE, "FLOAT"), "NaN"),
        (lambda path: soundfile.write(path, [0, -np.inf], RATE, "FLOAT"), "infinite"),
        (lambda path: soundfile.write(path, [0, 1e300], RATE, "DOUBLE"), "infinite"),
        (lambda path: soundfile.write(path, [0, 1e30], RATE, "FLOAT"), "damaged"),
        (lambda path: soundfile.write(path, [0, 0.1], 1), "sample rate of 1 Hz"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, make, cause):
    make(tmp_path / "a.wav")
    with pytest.raises(AscError, match=rf"a\.wav .*{cause}"):
        read(tmp_path / "a.wav")


def test_a_failing_disk_is_not_taken_for_the_end(saved, monkeypatch):
    class Failing(io.FileIO):
        def read(self, size):
            if 100_000 < self.tell() < 200_000:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    monkeypatch.setattr(decoder, "open", Failing, raising=False)
    with pytest.raises(AscError, match="cannot be read: Input/output error"):
        read(saved(made("wav")))


@pytest.mark.parametrize("name", ["concat:a.wav", "http:x.wav", "%d.wav", "-", os.fsdecode(b"caf\xe9.wav")])
def test_a_name_is_only_a_name(saved, monkeypatch, name):
    monkeypatch.chdir(saved(made("flac"), name).parent)
    assert_holds(read(name), SOUND)


@pytest.mark.parametrize("container", ["flac", "matroska"])
def test_tags_need_not_be_utf_8(saved, container):
    content = with_ffmpeg(SOUND, container, "flac")
    assert b"Lavf" in content
    assert_holds(read(saved(content.replace(b"Lavf", b"L\xe9\xff\xfe"))), SOUND)


@pytest.mark.parametrize("name", ["list.mp3", "list.m3u8"])
@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nhttp://127.0.0.1:{port}/a.mp3\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{other}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile other.mp3\n",
        "v=0\no=- 0 0 IN IP4 127.0.0.1\ns=a\nc=IN IP4 127.0.0.1\nt=0 0\nm=audio {port} RTP/AVP 0\n",
    ],
    ids=["hls url", "hls file", "concat", "sdp"],
)
def test_a_playlist_opens_nothing_else(saved, monkeypatch, text, name):
    other = saved(made("mp3"), "other.mp3")
    monkeypatch.chdir(other.parent)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        with pytest.raises(AscError, match="is not audio"):
            read(saved(text.format(port=server.getsockname()[1], other=other).encode(), name))
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_mov_that_refers_to_another_file_does_not_open_it(saved, monkeypatch):
    content = with_ffmpeg(SOUND, "mov", "pcm_s16le")
    other = saved(content, "other.mov")
    monkeypatch.chdir(other.parent)
    with pytest.raises(AscError):
        read(saved(encoding.referring_to(content, other), "reference.mov"))


def test_memory_is_flat(saved):
    path = saved(with_ffmpeg(SOUND, "mp3", "mp3", piped=True, id3v2_version="0") * 40)  # two minutes: 23 MB of samples
    tracemalloc.start()
    samples = read_info(path).samples
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert samples > 119 * RATE and peak < 4e6


def test_corrupted_files_give_audio_or_an_error(saved):
    random = np.random.default_rng(0)
    for kind in [*STATING_THEIR_LENGTH, "adts", "piped webm", "piped flac"]:
        for _ in range(6):
            content = np.frombuffer(made(kind), np.uint8).copy()
            reach = random.choice([64, 1000, len(content)])
            content[random.integers(-reach // 2, reach, 6)] = random.integers(0, 256, 6)
            path = saved(content.tobytes())
            try:
                assert np.isfinite(read(path)).all()
            except AscError as error:
                assert str(path) in str(error)


def test_importing_is_light_and_changes_nothing():
    script = "import av, sys, asc.audio.decoder; assert av.logging.get_level() is None and 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_stale_aiff_header_is_named(tmp_path):
    path = tmp_path / "stale.aiff"
    soundfile.write(path, np.zeros(8000), 8000)
    path.write_bytes(path.read_bytes() + b"\x01\x02" * 80_000)
    with pytest.raises(AscError, match="states less audio than it holds"):
        read_info(path)
