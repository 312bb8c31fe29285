"""Decoding of audio and video files, with FFmpeg through PyAV."""

import os
import stat
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, count, groupby
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import av
import numpy as np
import soxr
from av.audio.plane import AudioPlane
from av.container import InputContainer
from av.stream import Discard, Disposition

from asc.audio.completeness import Tally, demuxer_of, exact_samples, stated_samples
from asc.audio.containers import Part, find_parts, is_much
from asc.audio.waveform import check_rate, check_samples
from asc.errors import AscError

SUFFIXES = {".wav", ".wave", ".rf64", ".w64", ".bwf", ".flac", ".aif", ".aiff", ".aifc", ".caf", ".au", ".wv", ".ape"}
SUFFIXES |= {".ogg", ".oga", ".opus", ".mp3", ".mp2", ".m4a", ".m4b", ".aac", ".wma", ".mka", ".weba", ".gsm"}
SUFFIXES |= {".amr", ".awb", ".3ga", ".3gp", ".3g2", ".mp4", ".m4v", ".mov", ".mkv", ".webm"}

# The only demuxers that may run, with the name of each one's container. None of them reads a playlist.
_CONTAINERS = {name: name.upper() for name in ("wav", "w64", "aiff", "caf", "au", "flac", "wv", "ape", "ogg")}
_CONTAINERS |= {name: name.upper() for name in ("mp3", "aac", "amr", "gsm", "asf")}
_CONTAINERS |= {"mov": "MP4", "matroska": "MKV", "nistsphere": "NIST"}
_OPTIONS = {
    "protocol_whitelist": "none",
    # The decoded frames tell the format, so FFmpeg need not read ahead, nor decode anything (video least of all).
    "probesize": "4096",
    "analyzeduration": "1",
    "codec_whitelist": "none",
}
_BLOCK_SAMPLES = 1 << 15
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
# FFmpeg moves the channels of Vorbis and Opus into WAV's order of loudspeakers. These put them back.
_VORBIS_ORDER = {3: [0, 2, 1], 5: [0, 2, 1, 3, 4], 6: [0, 2, 1, 4, 5, 3], 7: [0, 2, 1, 5, 6, 4, 3]}
_VORBIS_ORDER[8] = [0, 2, 1, 6, 7, 4, 5, 3]


class AudioInfo(NamedTuple):
    """A file's length in samples per channel, and its format."""

    samples: int
    sample_rate: int
    channels: int
    encoding: str


def read_info(path: str | Path) -> AudioInfo:
    """The format of a file, and exactly the number of samples per channel that `AudioFile.blocks` gives.

    Only the start of PCM and FLAC files is read, if their length is known. Other files are decoded to count them.
    """
    with AudioFile(path) as file:
        samples = file._exact_samples or sum(len(block) for block in file.blocks())
        return AudioInfo(samples, file.sample_rate, file.channels, file.encoding)


class AudioFile:
    """The sound of a local file, decoded once from start to end. The content decides the format, not the suffix.

    Args:
        path: An audio or video file. Whatever is wrong with it is raised as `AscError`, here or by `blocks`.

    Attributes:
        sample_rate: In Hz.
        channels: The number of channels.
        encoding: The container and the codec, such as "WAV pcm_s24le".
        estimated_seconds: A guess of the length for progress bars, or None.

    Example:
        >>> with AudioFile("walk.m4a") as file:
        ...     peak = max(abs(block).max() for block in file.blocks())
    """

    def __init__(self, path: str | Path) -> None:
        self.path = path
        self.encoding = ""
        self.estimated_seconds: float | None = None
        self._exact_samples = 0  # 0 where no header can be trusted
        self._in_vorbis_order = False
        with ExitStack() as stack, self._named_errors():
            frames = stack.enter_context(closing(self._decode_file()))
            first = next(frames, None)
            if first is None:
                raise AscError(f"{path} is empty: it holds no samples.")
            # Not from the header, which for HE-AAC states half the rate and may state one channel for two.
            self.sample_rate, self.channels, _ = _format_of(first)
            check_rate(self.sample_rate, str(path))
            self._frames = chain([first], frames)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def blocks(self) -> Iterator[np.ndarray]:
        """The whole recording, as C-contiguous float32 arrays of shape (samples, channels).

        Where joined recordings differ in sample rate or channels, all are converted to those of the first.
        A truncated or damaged file may raise `AscError` only after its last block.
        """
        with self._named_errors():
            for (rate, channels, _), frames in groupby(self._frames, _format_of):
                check_rate(rate, str(self.path))
                blocks: Iterable[np.ndarray] = map(self._to_block, _batches(frames))
                if channels != self.channels:
                    blocks = (block.mean(axis=1, keepdims=True).repeat(self.channels, axis=1) for block in blocks)
                if rate != self.sample_rate:
                    blocks = _resampled(blocks, rate, self.sample_rate, self.channels)
                yield from filter(len, blocks)

    def _to_block(self, frames: list[av.AudioFrame]) -> np.ndarray:
        block, channels = to_block(frames, str(self.path)), frames[0].layout.nb_channels
        if self._in_vorbis_order and channels in _VORBIS_ORDER:
            return block.take(_VORBIS_ORDER[channels], axis=1)
        return block

    def _decode_file(self) -> Generator[av.AudioFrame, None, None]:
        status = os.stat(self.path)
        if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
            raise AscError(f"{self.path} cannot be read: it is a folder, pipe or device, not a regular file.")
        if status.st_size == 0:
            raise AscError(f"{self.path} is empty: it has 0 bytes.")
        with open(self.path, "rb") as file:
            parts = find_parts(file, status.st_size)
            if any(part.truncated for part in parts):
                raise self._truncated()
            for part in parts:
                whitelist = part.demuxer or ",".join(_CONTAINERS)
                options = _OPTIONS | {"format_whitelist": whitelist} | (part.options or {})
                with (
                    closing(_ByteRange(file, part.start, part.stop)) as source,
                    av.open(source, "r", part.demuxer, container_options=options, buffer_size=1 << 16) as container,
                ):
                    stream = self._choose_stream(container)
                    if part is parts[0]:
                        self._describe(container, stream, parts)
                    yield from self._decode_part(container, stream, part, source)

    def _choose_stream(self, container: InputContainer) -> av.AudioStream:
        if not container.streams.audio:
            raise AscError(f"{self.path} is not audio: it has no sound track.")
        streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
        if not streams:
            raise AscError(f"{self.path} is in a codec that is not supported. Convert it to WAV or FLAC.")
        chosen = max(streams, key=lambda stream: Disposition.default in stream.disposition)
        for stream in container.streams:
            if stream is not chosen:
                stream.discard = Discard.all
        return chosen

    def _describe(self, container: InputContainer, stream: av.AudioStream, parts: list[Part]) -> None:
        first, codec = parts[0], stream.codec_context.codec.canonical_name
        self.encoding = f"{first.container or _CONTAINERS[demuxer_of(container)]} {codec}"
        opus_mapping = (stream.codec_context.extradata or b"")[18:19]
        self._in_vorbis_order = codec == "vorbis" or (codec == "opus" and opus_mapping == b"\x01")
        if container.duration and container.duration > 0:
            share = (first.stop - first.start) / max(parts[-1].stop - first.start, 1)
            self.estimated_seconds = container.duration / av.time_base / (share or 1)
        if len(parts) == 1:
            self._exact_samples = exact_samples(container, stream, first)

    def _decode_part(
        self, container: InputContainer, stream: av.AudioStream, part: Part, source: "_ByteRange"
    ) -> Iterator[av.AudioFrame]:
        """The frames of one part. Bad packets are skipped, and what they cost is judged at the end."""
        decoder, tally = stream.codec_context, Tally(container, part)
        decoder.thread_count = 1  # callers run one file per thread
        if decoder.name == "flac":
            decoder.options = {"err_detect": "crccheck+explode"}
        packets = _bare_packets(source, part) if part.samples else _packets(container, stream)
        for packet in chain(packets, [None]):  # None drains the decoder
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError:
                frames = None
            tally.add(packet, frames)
            if self._exact_samples and tally.samples > self._exact_samples:
                raise self._damaged("it holds more audio than its header states")
            yield from frames or []

        samples, lost = tally.samples, tally.lost_seconds()
        if tally.bad_bytes and not samples:
            raise self._damaged("none of its audio can be decoded")
        if is_much(lost, tally.seconds + lost):
            raise self._damaged(f"about {lost:,.1f} s of its audio cannot be decoded")
        stated = part.least_samples or stated_samples(container, stream)
        if samples < stated and is_much((stated - samples) / decoder.sample_rate, stated / decoder.sample_rate):
            raise self._truncated()
        if self._exact_samples and samples < self._exact_samples:
            raise AscError(f"{self.path} is truncated or damaged: it holds less audio than its header states.")

    def _truncated(self) -> AscError:
        return AscError(f"{self.path} is truncated: it ends before its audio does. Copy or export it again.")

    def _damaged(self, reason: str) -> AscError:
        return AscError(f"{self.path} is damaged: {reason}. Copy or export it again.")

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except AscError:
            raise
        except Exception as error:  # PyAV raises many types, and one bad file must not end a batch
            if isinstance(error, OSError) and not isinstance(error, av.FFmpegError):
                raise AscError(f"{self.path} cannot be read: {error.strerror}.") from error
            reason = error.strerror if isinstance(error, av.FFmpegError) else error
            raise AscError(f"{self.path} is not audio, or is damaged or truncated ({reason}).") from error


def to_block(frames: list[av.AudioFrame], name: str) -> np.ndarray:
    """Decoded frames of one format as float32, (samples, channels). `name` is the audio's, for messages."""
    channels, sample_format = frames[0].layout.nb_channels, frames[0].format
    dtype = np.dtype(_SAMPLE_TYPES[sample_format.packed.name])
    planes, width = (channels, 1) if sample_format.is_planar else (1, channels)
    block = np.empty((sum(frame.samples for frame in frames), channels), np.float32)
    with np.errstate(over="ignore", invalid="ignore"):  # check_samples names these
        for plane in range(planes):
            pieces = [np.frombuffer(_plane(frame, plane), dtype, frame.samples * width) for frame in frames]
            np.concatenate(pieces, out=block.reshape(-1)[plane::planes])
    if dtype.kind == "f":
        check_samples(block, name)
    else:
        if dtype.kind == "u":
            block -= 128
        block *= 2.0 ** (1 - 8 * dtype.itemsize)
    return block


class _ByteRange:
    """Part of an open file, as a file for FFmpeg. It has no name, so that no name can be taken for a URL."""

    def __init__(self, file: BinaryIO, start: int, stop: int) -> None:
        self._file, self._start, self._size, self._position = file, start, stop - start, 0
        self._error: OSError | None = None

    def read(self, size: int) -> bytes:
        if self._position >= self._size:
            return b""
        try:
            self._file.seek(self._start + self._position)
            data = self._file.read(min(size, self._size - self._position))
        except OSError as error:  # kept for `close`, because PyAV prints or drops what is raised inside FFmpeg
            self._error, data = error, b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if not 0 <= position < 2**63:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def close(self) -> None:
        if self._error:
            raise self._error


def _packets(container: InputContainer, stream: av.AudioStream) -> Iterator[av.Packet]:
    for errors in count():
        try:
            yield from (packet for packet in container.demux(stream) if packet.size)  # an empty one drains the decoder
            return
        except av.FFmpegError:
            if errors == 20:  # a few are to be expected at joins, and where a recording was stopped
                raise


def _bare_packets(source: _ByteRange, part: Part) -> Iterator[av.Packet]:
    """A WAV file's samples, a block at a time. With FFmpeg's own small packets, most of the time would go to Python."""
    source.seek(0, os.SEEK_SET)
    frame_bytes = (part.stop - part.start) // part.samples
    while len(content := source.read(_BLOCK_SAMPLES * frame_bytes)) >= frame_bytes:
        yield av.Packet(content)


def _format_of(frame: av.AudioFrame) -> tuple[int, int, str]:
    return frame.sample_rate, frame.layout.nb_channels, frame.format.name


def _plane(frame: av.AudioFrame, index: int) -> memoryview:
    return memoryview(AudioPlane(frame, index))  # `frame.planes` has crashed on 8 or more planes


def _batches(frames: Iterable[av.AudioFrame]) -> Iterator[list[av.AudioFrame]]:
    batch, samples = [], 0
    for frame in frames:
        batch.append(frame)
        samples += frame.samples
        if samples >= _BLOCK_SAMPLES:
            yield batch
            batch, samples = [], 0
    if batch:
        yield batch


def _resampled(blocks: Iterable[np.ndarray], rate: int, new_rate: int, channels: int) -> Iterator[np.ndarray]:
    resampler = soxr.ResampleStream(rate, new_rate, channels)
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.zeros((0, channels), np.float32), last=True)
