"""WAV from a pipe, as `arecord` and `ffmpeg` write it: without a true length, and read as soon as it arrives."""

import math
from collections.abc import Iterator
from io import BufferedIOBase

import av
import numpy as np

from asc.audio.containers import WavFormat, is_placeholder, is_tag_or_chunk, wav_format
from asc.audio.decoder import to_block
from asc.audio.waveform import check_rate
from asc.errors import AscError

_READ_SIZE = 1 << 16
_LONGEST_CHUNK = 1 << 24  # that is not audio
_ADVICE = "Send it through `ffmpeg -i SOURCE -f wav -`, or record with `arecord -t wav`."


class AudioPipe:
    """One recording, whose header is read at once.

    Args:
        file: Open for reading bytes.
        name: For messages.
    """

    def __init__(self, file: BufferedIOBase, name: str) -> None:
        self._file, self._name = file, name
        start = file.read(12)
        if not start:
            raise AscError(f"{name} is empty.")
        if not _is_wav(start):
            raise AscError(f"{name} is not WAV. {_ADVICE}")
        self._format, self._stated = self._read_header()
        self.sample_rate, self.channels = self._format.sample_rate, self._format.channels
        check_rate(self.sample_rate, name)

    def blocks(self) -> Iterator[np.ndarray]:
        """Float32 arrays of shape (samples, channels), until the pipe is closed."""
        decoder = av.CodecContext.create(f"pcm_{self._format.pcm}", "r")
        assert isinstance(decoder, av.AudioCodecContext)
        decoder.sample_rate, decoder.layout = self.sample_rate, av.AudioLayout(f"{self.channels}C")
        pending = b""
        for content in self._audio_bytes():
            pending += content
            if whole := len(pending) - len(pending) % self._format.frame_bytes:
                yield to_block(decoder.decode(av.Packet(pending[:whole])), self._name)
                pending = pending[whole:]

    def _audio_bytes(self) -> Iterator[bytes]:
        """What follows the stated length is another header, as a recorder starts at 2 GB; or tags; or more audio."""
        stated = self._stated
        while True:
            rest = stated % self._format.frame_bytes  # which a recorder may or may not write
            yield from self._read(stated - rest)
            unread = self._file.read(12)
            if not _is_wav(unread):
                unread += self._file.read(rest)
            following = unread[-12:]
            if _is_wav(following):
                other, stated = self._read_header()
                if other != self._format:
                    raise AscError(f"{self._name} changes its format. {_ADVICE}")
            elif stated and not is_placeholder(stated) and is_tag_or_chunk(following, _LONGEST_CHUNK):
                if b"WAVEfmt " in following + self._file.read(_LONGEST_CHUNK) or self._file.read(1):
                    raise AscError(f"{self._name} goes on after the end of its WAV file. {_ADVICE}")
                return
            else:
                yield unread
                yield from self._read(math.inf)
                return

    def _read(self, most: float) -> Iterator[bytes]:
        """Each piece is what has arrived, without waiting for more."""
        while most and (content := self._file.read1(int(min(most, _READ_SIZE)))):
            most -= len(content)
            yield content

    def _read_header(self) -> tuple[WavFormat, int]:
        """The format, and the stated bytes of audio."""
        chunks: dict[bytes, bytes] = {}
        while len(header := self._file.read(8)) == 8:
            name, size = header[:4], int.from_bytes(header[4:], "little")
            if name == b"data" and b"fmt " in chunks:
                found = wav_format(chunks[b"fmt "], big_endian=False)
                if not found.pcm:
                    raise AscError(f"{self._name} is WAV in a compressed format. {_ADVICE}")
                return found, int.from_bytes(chunks[b"ds64"][8:16], "little") if b"ds64" in chunks else size
            if size > _LONGEST_CHUNK:
                break
            chunks[name] = self._file.read(size + size % 2)[:64]
        raise AscError(f"{self._name} has a WAV header that is damaged or cut short.")


def _is_wav(start: bytes) -> bool:
    return start[:4] in (b"RIFF", b"RF64", b"BW64") and start[8:] == b"WAVE"
