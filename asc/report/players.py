"""A spectrogram and a player for each mistake in the report."""

import base64
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote

import numpy as np
import soundfile

from asc.audio.waveform import resample
from asc.data.index import CorpusIndex
from asc.data.manifest import Clip, range_name
from asc.hardware import map_on_cores
from asc.progress import progress
from asc.report.figures import SPECTROGRAM_RATE, spectrogram
from asc.report.recordings import read_clip

AudioMode = Literal["link", "embed", "none"]


class Player(NamedTuple):
    """What the page has of one clip."""

    spectrogram: bytes  # PNG
    source: str  # a URL relative to the page, or a data URL


def make_players(index: CorpusIndex, digests: Mapping[str, str], folder: Path, mode: AudioMode) -> dict[str, Player]:
    """By clip name, for a page in `folder`. A clip has none unless its audio still has its digest in `digests`."""

    def make(clip: Clip) -> Player | None:
        waveform = read_clip(index, clip, digests[clip.filename])
        if waveform is None:
            return None
        rate = index.files[clip.path].sample_rate
        resampled = resample(waveform, rate, SPECTROGRAM_RATE)
        source = _embedded(resampled) if mode == "embed" else _link(clip, len(waveform), rate, folder)
        return Player(spectrogram(resampled.mean(1)), source)

    clips, players = [clip for clip in index.clips if clip.filename in digests], {}
    with progress("Reading the mistakes", len(clips)) as advance:
        for player, clip in zip(map_on_cores(make, clips), clips, strict=True):
            if player:
                players[clip.filename] = player
            advance(1)
    return players


def _link(clip: Clip, samples: int, rate: int, folder: Path) -> str:
    """Relative, so that it survives when the report moves with the recordings. It plays only what was scored."""
    url = quote(os.fsencode(Path(os.path.relpath(clip.path, folder)).as_posix()))
    return range_name(url, clip.span[0] / rate, (clip.span[0] + samples) / rate)


def _embedded(waveform: np.ndarray) -> str:
    if waveform.shape[1] > 2:
        waveform = waveform.mean(1, keepdims=True)
    peak = max(float(np.abs(waveform).max()), 1)  # float files may go beyond full scale
    buffer = io.BytesIO()
    soundfile.write(buffer, waveform / peak, SPECTROGRAM_RATE, "PCM_16", format="FLAC")
    return "data:audio/flac;base64," + base64.b64encode(buffer.getvalue()).decode()
