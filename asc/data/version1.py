"""Reading audio for studies of format version 1, so that they can still be resumed.

Their clips are known by digests of what libsndfile decoded, and no two decoders round lossy audio alike.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import soundfile

from asc.audio.decoder import AudioInfo
from asc.audio.windows import Span
from asc.errors import AscError


def read_info(path: str) -> AudioInfo:
    """A file's length and format, according to libsndfile."""
    with _opened(path) as file:
        if not 0 < file.frames < 2**62:
            raise _not_in_study(path)
        return AudioInfo(file.frames, file.samplerate, file.channels, f"{file.format} {file.subtype}")


def read_spans(path: str, spans: Sequence[Span]) -> Iterator[np.ndarray]:
    """Each span of a file, as float32 (samples, channels)."""
    with _opened(path) as file:
        for start, end in spans:
            lead_in = min(start, file.samplerate // 2) if file.format == "MP3" else 0  # a frame draws on those before
            if file.tell() != start - lead_in:
                file.seek(start - lead_in)
            yield file.read(lead_in + end - start, dtype="float32", always_2d=True)[lead_in:]


def _not_in_study(path: str) -> AscError:
    return AscError(f"{path} is not among the audio that this study was started on. Start a new one with study=DIR.")


@contextmanager
def _opened(path: str) -> Iterator[soundfile.SoundFile]:
    try:
        with soundfile.SoundFile(path) as file:
            yield file
    except soundfile.LibsndfileError as error:
        raise _not_in_study(path) from error
