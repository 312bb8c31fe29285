"""A summary of a day of recordings, a minute in each file.

usage: python -m benchmarks.day MODEL [FILES]
"""

import csv
import os
import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import soundfile

from asc import hardware
from asc.text import table
from benchmarks.harness import RATE, Bench, Row, noise, row

FILES_IN_A_DAY = 1440


def summary(bench: Bench, model: Path | None = None, files: int = FILES_IN_A_DAY) -> Iterator[Row]:
    """A tenth of the files and then all of them, to compare the peak memory. By default, with one full-length CNN."""
    if model is None:
        corpus = bench.corpus("clips", 4)
        bench.asc("train", *corpus, "channels=4", "cropping=false", "trainer.max_epochs=1", "study=s")
        model = bench.folder / "s"
    soundfile.write(bench.folder / "minute.wav", noise(60), RATE, "PCM_16")
    for count in sorted({max(files // 10, 1), files}):
        folder = bench.folder / f"day{count}"
        folder.mkdir()
        for minute in range(count):  # links, because a day of this audio is 17 GB
            began = datetime(2027, 1, 1) + timedelta(minutes=minute)
            os.link(bench.folder / "minute.wav", folder / f"{began:%Y%m%d_%H%M%S}.WAV")
        timing = bench.asc("predict", model, folder, "--summary", "--every", "1h", "--output", "day.csv")
        with (bench.folder / "day.csv").open() as file:
            seconds = sum(float(line["seconds"]) for line in csv.DictReader(file))
        if abs(seconds - 60 * count) > 1e-6:
            sys.exit(f"The summary holds {seconds} s, and the files {60 * count} s.")
        speed = f"{timing.seconds:.1f} s, {seconds / timing.seconds:,.0f} times real time"
        yield row(f"a summary of {count:,} min, a file each", speed, timing)


def main(arguments: list[str]) -> None:
    if len(arguments) not in (1, 2) or not all(argument.isdecimal() for argument in arguments[1:]):
        sys.exit(__doc__)
    model, files = Path(arguments[0]).resolve(), int(arguments[1]) if arguments[1:] else FILES_IN_A_DAY
    device = hardware.choose_device()
    print(hardware.describe(device))
    with tempfile.TemporaryDirectory() as folder:
        rows = [(one.work, one.ours, one.memory) for one in summary(Bench(Path(folder), device), model, files)]
    print(table(["day", "asc", "peak memory"], rows, text_columns=2))


if __name__ == "__main__":
    main(sys.argv[1:])
