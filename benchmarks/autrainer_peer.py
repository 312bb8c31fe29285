"""Runs in autrainer's own environment, through the classes that `autrainer preprocess` uses."""

import time
from pathlib import Path

from autrainer.core.structs import DataItem
from autrainer.datasets.utils import AudioFileHandler, NumpyFileHandler
from autrainer.transforms import PannMel


def seconds_per_clip(folder: str, most: int) -> float:
    """Left and right maps at the first paper's resolution."""
    audio, features = AudioFileHandler(44100), NumpyFileHandler()
    mel = PannMel(2048, 1024, 44100, fmin=0, fmax=22050, mel_bins=128, ref=1.0, amin=1e-10, top_db=80)
    times = []
    for path in sorted(Path(folder).glob("*.wav"))[:most]:
        features.save(str(path.with_suffix(".npy")), mel(DataItem(audio.load(str(path)), 0, 0)).features)
        times.append(time.perf_counter())
    return (times[-1] - times[0]) / (len(times) - 1)
