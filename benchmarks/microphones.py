"""Each run's accuracy on its own fold, as recorded and through filters that no augmentation draws.

usage: python -m benchmarks.microphones AUDIO_FOLDER STUDY [STUDY ...]
"""

import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

import asc
from asc.study.folder import Study
from asc.text import table


def shelf(side: int, hertz: float, decibels: float, rate: int) -> np.ndarray:
    """The low (1) or high (-1) shelf of Bristow-Johnson's cookbook, as one second-order section."""
    gain, angle = 10 ** (decibels / 40), 2 * np.pi * hertz / rate
    cosine, slope = side * np.cos(angle), np.sqrt(2 * gain) * np.sin(angle)

    def polynomial(sign: int) -> np.ndarray:
        outer, middle = gain + 1 - sign * (gain - 1) * cosine, sign * (gain - 1) - (gain + 1) * cosine
        return np.array([outer + slope, 2 * side * middle, outer - slope])

    return np.concatenate([gain * polynomial(1), polynomial(-1)])[None] / polynomial(-1)[0]


@cache
def filters(rate: int) -> dict[str, np.ndarray]:
    return {
        "clean": np.array([[1.0, 0, 0, 1, 0, 0]]),
        "telephone": signal.butter(4, [300, 3400], "bandpass", fs=rate, output="sos"),
        "low-pass": signal.butter(4, 4000, fs=rate, output="sos"),
        "bass -12": shelf(1, 250, -12, rate),
        "bass +12": shelf(1, 250, 12, rate),
        "treble -12": shelf(-1, 2000, -12, rate),
        "treble +12": shelf(-1, 2000, 12, rate),
    }


def main(audio: str, *folders: str) -> None:
    studies, models = [Study.open(Path(folder)) for folder in folders], defaultdict(list)
    for study in studies:
        for run in (run for run in study.runs() if run.finished):
            models[run.record.fold].append((f"{study.name}/{run.record.member}", asc.load(run.model_file)))
    hits = defaultdict(list)
    for clip in studies[0].manifest.clips:
        waveform, rate = soundfile.read(Path(audio, clip.filename))
        heard = [signal.sosfilt(sections, waveform, axis=0).astype(np.float32) for sections in filters(rate).values()]
        for name, model in models[clip.fold]:
            hits[name].append([label == clip.label for label in model.predict(heard, rate)])
    rows = [[name, *(f"{share:.1%}" for share in np.mean(own, 0))] for name, own in sorted(hits.items())]
    print(table(["member", *filters(rate)], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
