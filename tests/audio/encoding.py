"""Making audio files of every kind, as bytes."""

import io
import os
import struct

import av
import numpy as np
import soundfile
from av.audio.plane import AudioPlane

RATE = 48_000


def sweep(seconds=2.0, channels=1, rate=RATE):
    """Rising tones, (samples, channels). No two channels or moments are alike, and lossy codecs keep them."""
    time = np.arange(round(seconds * rate))[:, None] / rate
    hertz = 200 + 90 * np.arange(channels) + 40 * time
    return (0.3 * np.sin(2 * np.pi * hertz * time)).astype(np.float32)


def with_soundfile(waveform, container="WAV", subtype=None, rate=RATE, **settings):
    file = io.BytesIO()
    soundfile.write(file, waveform, rate, subtype, format=container, **settings)
    return file.getvalue()


class Pipe:
    """Without `seek`, so that FFmpeg cannot go back to fill in the length."""

    def __init__(self, file):
        self.write = file.write


def with_ffmpeg(waveform, container, codec, rate=RATE, *, piped=False, video_seconds=0, layout=None, **options):
    """`waveform` may be None for a video with no sound. `options` are the muxer's."""
    file = io.BytesIO()
    with av.open(Pipe(file) if piped else file, "w", container, container_options=options) as output:
        if video_seconds:
            video = output.add_stream("mpeg4", rate=5, width=32, height=32)
        if waveform is not None:
            layout = layout or f"{waveform.shape[1]}c"
            audio = output.add_stream(codec, rate=rate, layout=layout)
            audio.codec_context.bit_rate = min(64_000, 3 * rate) * waveform.shape[1]
            for start in range(0, len(waveform), 4800):
                piece = waveform[start : start + 4800]
                frame = av.AudioFrame("flt", layout, len(piece))
                AudioPlane(frame, 0).update(piece.tobytes())
                frame.sample_rate, frame.pts = rate, start
                output.mux(audio.encode(frame))
            output.mux(audio.encode(None))
        if video_seconds:
            for _ in range(5 * video_seconds):
                output.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
            output.mux(video.encode(None))
    return file.getvalue()


def remuxed(content, container):
    file = io.BytesIO()
    with av.open(io.BytesIO(content)) as source, av.open(file, "w", container) as output:
        stream = output.add_stream_from_template(source.streams.audio[0], opaque=True)
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    return file.getvalue()


def wav_stating(waveform, size, subtype="PCM_16"):
    """A WAV file whose header gives `size` as the bytes of audio."""
    content = bytearray(with_soundfile(waveform, "WAV", subtype))
    first = content.index(b"data") + 8
    content[4:8] = struct.pack("<I", min(size + first - 8, 0xFFFFFFFF))
    content[first - 4 : first] = struct.pack("<I", size)
    return bytes(content)


def chunk(name, content):
    return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def id3_tag(picture_bytes):
    picture = b"\x00image/jpeg\x00\x03\x00" + np.random.default_rng(0).bytes(picture_bytes)
    frame = b"APIC" + struct.pack(">IH", len(picture), 0) + picture
    return b"ID3\x03\x00\x00" + bytes(len(frame) >> shift & 0x7F for shift in (21, 14, 7, 0)) + frame


def ape_tag(picture_bytes):
    item = (
        struct.pack("<II", picture_bytes, 2) + b"Cover Art (Front)\x00" + np.random.default_rng(0).bytes(picture_bytes)
    )
    return item + b"APETAGEX" + struct.pack("<IIII8x", 2000, len(item) + 32, 1, 0)


def without_end_mark(ogg):
    start = ogg.rindex(b"OggS")
    page = bytearray(ogg[start:])
    page[5] &= ~4
    return ogg[:start] + _with_checksum(page)


def starting_at(ogg, samples):
    """As recorded from a live stream that began `samples` earlier."""
    pages = [bytearray(b"OggS" + page) for page in ogg.split(b"OggS")[1:]]
    for page in pages:
        if granule := int.from_bytes(page[6:14], "little"):
            page[6:14] = struct.pack("<Q", granule + samples)
    return b"".join(map(_with_checksum, pages))


def _with_checksum(page):
    page[22:26] = bytes(4)
    checksum = 0
    for byte in page:
        checksum ^= byte << 24
        for _ in range(8):
            checksum = checksum << 1 ^ (0x104C11DB7 if checksum >> 31 else 0)
    page[22:26] = struct.pack("<I", checksum)
    return bytes(page)


def as_he_aac(adts):
    """Each frame with an empty SBR extension, which doubles the rate that the header states."""
    frames = []
    while adts:
        length = int.from_bytes(adts[3:6]) >> 5 & 0x1FFF
        bits = "".join(f"{byte:08b}" for byte in adts[7:length]).rstrip("0").removesuffix("111")
        bits += "110" + "0010" + "1101" + "0" * 12 + "111"  # a fill element of two bytes, of type SBR; the end
        bits += "0" * (-len(bits) % 8)
        header = int.from_bytes(adts[:7]) & ~(0x1FFF << 13) | (7 + len(bits) // 8) << 13
        frames.append(header.to_bytes(7) + int(bits, 2).to_bytes(len(bits) // 8))
        adts = adts[length:]
    return b"".join(frames)


def amr(speech_frames, pause_frames=0):
    """Frames of 20 ms: random speech parameters, with a pause in the middle as phones mark one."""
    random = np.random.default_rng(0)
    speech = [b"\x3c" + random.bytes(31) for _ in range(speech_frames)]
    pause = [b"\x7c" if number % 8 else b"\x44" + bytes(5) for number in range(pause_frames)]
    return b"".join([b"#!AMR\n", *speech[: speech_frames // 2], *pause, *speech[speech_frames // 2 :]])


def referring_to(mov, path):
    """A QuickTime file whose track says that its samples are in the file at `path`."""
    target = os.fsencode(path).replace(b"/", b":").ljust(600, b"\x00")
    record = bytes(10) + bytes(28) + bytes(12) + bytes([len(path.name)]) + path.name.encode().ljust(63, b"\x00")
    record += bytes(16) + struct.pack(">HH", 1, 1) + bytes(16) + struct.pack(">HH", 2, len(target)) + target
    record += b"\xff\xff\x00\x00"
    entry = mov.rindex(b"dref") + 12
    content = bytearray(mov[:entry] + struct.pack(">I4sI", 12 + len(record), b"alis", 0) + record + mov[entry + 12 :])
    for name in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        size = mov.rindex(name) - 4
        content[size : size + 4] = (int.from_bytes(mov[size : size + 4]) + len(record)).to_bytes(4)
    return bytes(content)
