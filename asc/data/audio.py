"""Decoding and resampling. Waveforms here are float32 arrays of shape (samples, channels)."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from asc.errors import AscError

SUFFIXES = {".wav", ".wave", ".rf64", ".w64", ".bwf", ".flac", ".aif", ".aiff", ".aifc", ".caf", ".au"}
SUFFIXES |= {".ogg", ".oga", ".opus", ".mp3"}
# Searches return these too, so that they are named as unreadable and not passed over in silence.
UNSUPPORTED_SUFFIXES = {".m4a", ".aac", ".wma", ".amr", ".3gp", ".mp4", ".webm", ".wv", ".ape"}
LOWEST_RATE, HIGHEST_RATE = 4_000, 768_000
LOUDEST_SAMPLE = 2.0**32  # float files are sometimes scaled like integers; far beyond that, powers overflow

_STREAMED_SIZE = 0x7FFF0000  # a header written to a pipe holds a placeholder at least this large
_CUT_CHUNK = re.compile(r"^ ?(?:data|SSND|riff) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_CUT_STREAM = re.compile(r"does not match value from 'ds64'|lacks an end-of-stream bit")


class Header(NamedTuple):
    samples: int
    sample_rate: int
    channels: int
    encoding: str


def find_audio(folder: Path, problems: list[str] | None = None) -> list[Path]:
    """The audio files under a folder, sorted. Hidden files and other kinds of file are passed over.

    A folder that cannot be read is an error, or with `problems` is added to them.
    """

    def unreadable(error: OSError) -> None:
        problem = f"The folder {error.filename} cannot be read: {error.strerror}."
        if problems is None:
            raise AscError(problem)
        problems.append(problem)

    found, visited = [], set()
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if not is_hidden(name) and os.path.realpath(os.path.join(parent, name)) not in visited
        ]
        for name in names:
            suffix = os.path.splitext(name)[1].lower()
            if not is_hidden(name) and (suffix in SUFFIXES or suffix in UNSUPPORTED_SUFFIXES):
                found.append(Path(parent, name))
    return sorted(found)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in (
        "__MACOSX",
        "@eaDir",
        "lost+found",
        "System Volume Information",
        "$RECYCLE.BIN",
    )


def read_header(path: str | Path) -> Header:
    with _opened(path) as file:
        log = file.extra_info
        cut_chunk = any(int(has) + 1 < int(says) < _STREAMED_SIZE for says, has in _CUT_CHUNK.findall(log))
        if cut_chunk or _CUT_STREAM.search(log):
            raise _truncated(path)
        if file.frames == 0:
            raise AscError(f"{path} is empty: it holds no samples.")
        check_rate(file.samplerate, str(path))
        return Header(file.frames, file.samplerate, file.channels, f"{file.format} {file.subtype}")


def read_spans(path: str | Path, spans: Iterable[tuple[int, int]]) -> Iterator[np.ndarray]:
    """The samples of each span in turn, through one open file."""
    with _opened(path) as file:
        # An MP3 frame draws on the frames before it, and the file's stated length may be an estimate.
        slack = file.samplerate // 2 if file.format == "MP3" else 0
        for start, stop in spans:
            lead_in = min(start, slack)
            if file.tell() != start - lead_in:
                file.seek(start - lead_in)
            waveform = file.read(lead_in + stop - start, dtype="float32", always_2d=True)[lead_in:]
            if len(waveform) < max(stop - start - slack, 1):
                raise _truncated(path)
            check_samples(waveform, str(path))
            yield waveform


def check_rate(sample_rate: float, name: str) -> None:
    if not LOWEST_RATE <= sample_rate <= HIGHEST_RATE:
        raise AscError(
            f"{name} has a sample rate of {sample_rate:g} Hz; {LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz is supported."
        )


def check_samples(waveform: np.ndarray, name: str) -> None:
    peak = max(waveform.max(), -waveform.min())
    if not np.isfinite(peak):
        raise AscError(f"{name} holds NaN or infinite samples.")
    if peak > LOUDEST_SAMPLE:
        raise AscError(f"{name} is damaged: it holds samples as large as {peak:.1e}.")


def resample(waveform: np.ndarray, rate: float, new_rate: int) -> np.ndarray:
    if rate == new_rate:
        return waveform
    resampled = soxr.resample(np.asfortranarray(waveform), rate, new_rate, quality="HQ")  # faster channel by channel
    # Rounding the length up, as librosa does, keeps the last frame equal to the papers' features.
    missing = int(-(-len(waveform) * new_rate // rate)) - len(resampled)
    return np.hstack([resampled.T, np.zeros((waveform.shape[1], missing), np.float32)]).T if missing > 0 else resampled


def fit_length(waveform: np.ndarray, samples: int) -> np.ndarray:
    """Trim or loop. Padding with silence would shift the statistics that the networks pool."""
    if len(waveform) >= samples:
        return waveform[:samples]
    return np.resize(waveform, (samples, waveform.shape[1]))


def is_silent(waveform: np.ndarray) -> bool:
    return not (waveform[::1000].any() or waveform.any())  # the sparse look settles nearly every clip


def is_dual_mono(waveform: np.ndarray) -> bool:
    return waveform.shape[1] == 2 and np.array_equal(waveform[:, 0], waveform[:, 1])


def _truncated(path: str | Path) -> AscError:
    return AscError(f"{path} is truncated: it ends before its audio does. Copy or export it again.")


@contextmanager
def _opened(path: str | Path) -> Iterator[soundfile.SoundFile]:
    try:
        with open(path, "rb") as raw:
            if os.fstat(raw.fileno()).st_size == 0:
                raise AscError(f"{path} is empty: it has 0 bytes.")
            # libsndfile closes the descriptor that it is given, even when it fails to open it.
            with soundfile.SoundFile(os.dup(raw.fileno())) as file:
                yield file
    except OSError as error:
        raise AscError(f"{path} cannot be read: {error.strerror}.") from error
    except soundfile.LibsndfileError as error:
        if Path(path).suffix.lower() in UNSUPPORTED_SUFFIXES:
            raise AscError(f"{path} is in a format that is not supported. Convert it to WAV or FLAC.") from error
        reason = error.error_string.removeprefix("Error : ").rstrip(".")
        raise AscError(f"{path} is not audio, or is damaged or truncated ({reason}).") from error
