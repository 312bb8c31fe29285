"""Where the audio lies in a file, and how much of it the headers promise.

FFmpeg reads what it finds and stops without a word: it believes a stale header, and does not notice that a file
was cut short. The few header fields that settle this are read here.
"""

import re
import struct
from collections.abc import Iterator
from typing import BinaryIO, Literal, NamedTuple

_READ_SIZE = 1 << 20
_ID3_TAG = re.compile(rb"ID3[\x02-\x04]\x00.[\x00-\x7f]{4}", re.DOTALL)
_MP3_FRAME = re.compile(rb"\xff([\xe2-\xe7\xf2-\xf7\xfa-\xff])")
_MP3_FRAME_COUNT = re.compile(rb"(?:(?:Xing|Info)\x00\x00\x00[\x01\x03\x07\x0b\x0f]|VBRI.{10})(.{4})", re.DOTALL)
_OGG_FIRST_PAGE = re.compile(rb"OggS\x00\x02")
_CHUNK_NAME = re.compile(rb"[\w ]{4}")
# Chunks and tags that are known by their start, whatever size they state. The last two are Wave64's.
_NOT_AUDIO = re.compile(rb"LIST|RIFF|id3 |ID3|TAG|APETAGEX|list\x2f\x91|.{10}\x00\xc0\x4f\x8e\xdb\x8a", re.DOTALL)
_MATROSKA, _ASF = b"\x1a\x45\xdf\xa3", b"\x30\x26\xb2\x75"
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_WAV_NAMES = {b"RIFF": "WAV", b"RIFX": "WAV", b"RF64": "RF64", b"BW64": "RF64", b"riff": "W64"}
# FFmpeg's raw format for each WAV format tag and bytes per sample.
_WAV_PCM = {(1, 1): "u8", (1, 2): "s16{}", (1, 3): "s24{}", (1, 4): "s32{}", (3, 4): "f32{}", (3, 8): "f64{}"}
_WAV_PCM |= {(6, 1): "alaw", (7, 1): "mulaw"}


class Part(NamedTuple):
    """Bytes `start` to `stop` of a file, which FFmpeg can open as one recording."""

    start: int
    stop: int
    truncated: bool = False
    samples: int = 0  # the exact length, or 0 if it is not known
    least_samples: int = 0  # the length that a header promises roughly
    container: str | None = None  # these three are given where FFmpeg is not left to probe
    demuxer: str | None = None
    options: dict[str, str] | None = None


class WavFormat(NamedTuple):
    """What a WAV file's `fmt ` chunk says."""

    sample_rate: int
    channels: int
    bytes_per_second: int
    frame_bytes: int  # of one sample of each channel, if it is PCM
    pcm: str | None  # FFmpeg's name for its bare samples, or None if they are compressed


def wav_format(fields: bytes, big_endian: bool) -> WavFormat:
    """From the chunk's content."""
    order, endian = (">", "be") if big_endian else ("<", "le")
    fields = fields[:26].ljust(26, b"\x00")
    tag, channels, rate, byte_rate, block_size, bits, subformat = struct.unpack(order + "HHIIHH8xH", fields)
    width = 4 if (bits, block_size) == (24, 4 * channels) else (bits + 7) // 8
    pcm = _WAV_PCM.get((subformat if tag == 0xFFFE else tag, width))
    return WavFormat(
        rate, channels, byte_rate, width * channels, pcm.format(endian) if pcm and channels and rate else None
    )


def is_placeholder(stated: int) -> bool:
    """Whether a WAV file's stated size is one that is left by a writer that cannot seek."""
    return stated == 2**31 or stated % 2**31 >= 0x7FFF0000


def is_tag_or_chunk(head: bytes, most_bytes: int) -> bool:
    """Whether these bytes, past a WAV file's stated end, begin a tag, or a chunk of at most this size."""
    for header in (head, head[1:]):  # the byte that pads a chunk of odd size is not always zero
        if _NOT_AUDIO.match(header):
            return True
        if _CHUNK_NAME.match(header) and int.from_bytes(header[4:8], "little") <= most_bytes:
            return True
    return False


def find_parts(file: BinaryIO, size: int) -> list[Part]:
    """The recordings in an open file of `size` bytes: one, unless several files were joined end to end."""
    start = _skip_id3(file, 0)
    head = _read(file, start, 4096)
    if head[:4] in _WAV_NAMES:
        return list(_wav_parts(file, start, size)) or [Part(start, size)]
    if head.startswith(b"OggS"):
        return _ogg_parts(file, start, size)
    if _MP3_FRAME.match(head.lstrip(b"\x00")):
        return _mp3_parts(file, start, size)
    if head.startswith(b"FORM") and size - start - int.from_bytes(head[4:8]) > 1 << 16:
        raise ValueError("its AIFF header states less audio than it holds")
    parts: list[Part] = []
    while True:
        stop = start + _stated_size(file, start, size)
        following = _read(file, stop, 8)
        if stop == start or not (following[4:] == b"ftyp" or following[:4] in (_MATROSKA, _ASF)):
            return [*parts, Part(start, size, truncated=stop > size)]
        parts.append(Part(start, stop))
        start = stop


def is_much(missing: float, whole: float) -> bool:
    """Whether `missing` seconds of `whole` are more than a sloppy header or a few joins explain."""
    return missing > min(0.5 + whole / 1000, whole / 4)


def _wav_parts(file: BinaryIO, start: int, size: int) -> Iterator[Part]:
    while (magic := _read(file, start, 4)) in _WAV_NAMES:
        chunks = _wav_chunks(file, start, magic)
        if b"data" not in chunks or b"fmt " not in chunks:
            return
        rate, channels, byte_rate, frame_bytes, pcm = wav_format(_read(file, chunks[b"fmt "][0], 26), magic == b"RIFX")
        first, stated = chunks[b"data"]
        if b"ds64" in chunks:
            stated = int.from_bytes(_read(file, chunks[b"ds64"][0] + 8, 8), "little")

        stop, truncated = min(first + stated, size), False
        if first + stated > size and not is_placeholder(stated):
            truncated = is_much((first + stated - size) / max(byte_rate, 1), stated / max(byte_rate, 1))
        elif _is_audio(file, stop, size, after_audio=stated > 0):
            stop = size

        if pcm:
            # As bare samples, because FFmpeg's WAV demuxer searches PCM for other codecs, and sometimes finds one.
            samples = (stop - first) // frame_bytes
            end = first + samples * frame_bytes
            options = {"sample_rate": str(rate), "ch_layout": f"{channels}C"}
            yield Part(first, end, truncated, samples, 0, _WAV_NAMES[magic], pcm, options)
        elif magic == b"riff":
            yield Part(start, stop, truncated)
        else:
            yield Part(start, stop, truncated, 0, 0, _WAV_NAMES[magic], "wav", {"ignore_length": "1"})
        joined = re.search(rb"RIFF....WAVE", _read(file, stop, 1 << 16), re.DOTALL)
        if not joined:
            return
        start = stop + joined.start()


def _wav_chunks(file: BinaryIO, start: int, magic: bytes) -> dict[bytes, tuple[int, int]]:
    """The position and stated size of each chunk's content, up to the audio."""
    order: Literal["big", "little"] = "big" if magic == b"RIFX" else "little"
    chunks: dict[bytes, tuple[int, int]] = {}
    position = start + (40 if magic == b"riff" else 12)
    while b"data" not in chunks and any((header := _read(file, position, 24))[:4]):
        if magic == b"riff":  # Wave64 has longer names, and sizes that count the header
            content, length, alignment = position + 24, max(int.from_bytes(header[16:], order) - 24, 0), 8
        else:
            content, length, alignment = position + 8, int.from_bytes(header[4:8], order), 2
        chunks[header[:4]] = content, length
        position = content + length + -length % alignment
    return chunks


def _is_audio(file: BinaryIO, position: int, size: int, after_audio: bool) -> bool:
    """Whether the bytes past a WAV file's stated end are more audio, and not padding, chunks or tags."""
    if after_audio:
        position = _skip_zeros(file, position)
        if size - position <= 256:
            return False
    return not is_tag_or_chunk(_read(file, position, 32), min(size - position, 1 << 26))


def _ogg_parts(file: BinaryIO, start: int, size: int) -> list[Part]:
    starts, next_page = [start], start
    for position in _find_all(file, _OGG_FIRST_PAGE, start, size):
        if position != next_page:  # first pages in a row are the streams of one recording, such as video and sound
            starts.append(position)
        next_page = _ogg_page_end(file, position)
    parts = []
    for first, stop in zip(starts, [*starts[1:], size], strict=True):
        tail = max(first, stop - (1 << 17))  # a page is at most 64 kB long
        pages = list(_find_all(file, re.compile(rb"OggS\x00"), tail, stop))
        parts.append(Part(first, stop, truncated=not pages or _ogg_page_end(file, pages[-1]) > stop))
    return parts


def _ogg_page_end(file: BinaryIO, position: int) -> int:
    header = _read(file, position, 27 + 255).ljust(27, b"\x00")
    return position + 27 + header[26] + sum(header[27 : 27 + header[26]])


def _mp3_parts(file: BinaryIO, start: int, size: int) -> list[Part]:
    """Tags are left out, because FFmpeg would try to decode the cover art of all but the first."""
    parts = []
    for tag in [*_find_all(file, _ID3_TAG, start, size), size]:
        start, stop = _skip_zeros(file, start), _before_ape_tag(file, tag)
        if stop - start > 128:  # more than an ID3v1 tag
            parts.append(Part(start, stop, least_samples=_mp3_samples(_read(file, start, 64)), demuxer="mp3"))
        start = max(start, _skip_id3(file, tag))
    return parts


def _mp3_samples(head: bytes) -> int:
    frame, count = _MP3_FRAME.match(head), _MP3_FRAME_COUNT.search(head)
    if not frame or not count:
        return 0
    is_mpeg_1 = frame[1][0] & 0x08
    return max(int.from_bytes(count[1]) - 4, 0) * (1152 if is_mpeg_1 else 576)  # less the encoder's delay and padding


def _skip_zeros(file: BinaryIO, position: int) -> int:
    while (block := _read(file, position, 4096)).startswith(b"\x00"):
        position += len(block) - len(block.lstrip(b"\x00"))
    return position


def _skip_id3(file: BinaryIO, position: int) -> int:
    while _ID3_TAG.match(header := _read(file, position, 10)):
        footer = 10 if header[5] & 0x10 else 0
        position += 10 + (header[6] << 21 | header[7] << 14 | header[8] << 7 | header[9]) + footer
    return position


def _before_ape_tag(file: BinaryIO, stop: int) -> int:
    for footer in (stop - 32, stop - 32 - 128):  # an ID3v1 tag may follow it
        if (fields := _read(file, footer, 16)).startswith(b"APETAGEX"):
            return footer - int.from_bytes(fields[12:], "little")
    return stop


def _stated_size(file: BinaryIO, start: int, size: int) -> int:
    """The bytes that an MP4, Matroska or WMA file should have, or 0. A duration would not do: it may be the video's."""
    head = _read(file, start, 4096)
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
        position = stated = 0
        while start + position + 16 <= size:
            length, name, long_length = struct.unpack(">I4sQ", _read(file, start + position, 16))
            if name == b"ftyp" and stated:  # the start of another file
                return position
            length = long_length if length == 1 else length
            if length < 8:
                break
            position += length
            if name in (b"mdat", b"moov", b"moof"):  # phones append other data that only looks like a box
                stated = position
        return stated
    if head.startswith(_MATROSKA) and (segment := re.search(rb"\x18\x53\x80\x67([^\x00])", head)):
        width = 9 - segment[1][0].bit_length()
        content, unknown = segment.start(1) + width, 2 ** (7 * width) - 1
        length = int.from_bytes(head[segment.start(1) : content]) & unknown
        return 0 if length == unknown else content + length
    if head.startswith(_ASF) and (properties := head.partition(_ASF_FILE_PROPERTIES)[2]):
        return int.from_bytes(properties[24:32], "little")
    return 0


def _find_all(file: BinaryIO, pattern: re.Pattern[bytes], start: int, stop: int) -> Iterator[int]:
    for position in range(start, stop, _READ_SIZE):
        block = _read(file, position, min(_READ_SIZE + 16, stop - position))  # a match may cross into the next block
        yield from (position + match.start() for match in pattern.finditer(block) if match.start() < _READ_SIZE)


def _read(file: BinaryIO, position: int, length: int) -> bytes:
    if not 0 <= position < 2**43:  # a damaged header can point further than a file system can seek
        return b""
    file.seek(position)
    return file.read(length)
