"""The synthetic corpus that the released studies were trained on, and the clip that they were asked about."""

import shutil
from pathlib import Path

from tests.support import sound, write_audio

LABELS = ("bus", "park", "tram")


def write_recordings(folder):
    """Pieces of recordings in class folders. One class has a lower sample rate, and two files are lossy."""
    for number, label in enumerate(LABELS):
        rate = 16_000 if label == "tram" else 44_100
        for recording in range(4):
            for piece in range(2):
                waveform = sound([number, recording, piece], hertz=300 * 3**number, rate=rate)
                write_audio(folder / label / f"rec{number}{recording}_{piece:03}.wav", waveform, rate)
    for path in Path(__file__).with_name("lossy").iterdir():  # kept, since encoders differ between releases
        shutil.copy(path, folder / "tram")
    return folder


def write_clip(path):
    """Between two classes, so that no model is sure. It is long enough for three windows."""
    return write_audio(path, (sound(7, 1.7, 300, rate=48_000) + sound(8, 1.7, 900, rate=48_000)) / 2, 48_000)
