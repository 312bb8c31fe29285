"""From audio files to a scored ensemble: `probe` beside `pretrained`."""

import csv
import json
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.harness import Bench, Row, Timing, row

CLIPS, ADDED, RATE = 456, 10, 44_100


def beside_pretrained(bench: Bench) -> Iterator[Row]:
    """Four folds of the real scenes in ASC_TEST_DATA, or else of as much noise. The weights are fetched beforehand."""
    rows = _real_scenes() or [_noise(bench, number) for number in range(CLIPS)]
    data = ["data=custom", f"data.manifest={bench.folder / 'list.csv'}"]
    few = bench.corpus("few", 4, seconds=1)
    for experiment in ("probe", "pretrained"):
        bench.asc("prepare", *few, f"experiment={experiment}")

    def train(experiment: str) -> tuple[Timing, Timing]:
        return bench.asc("train", "-m", *data, f"experiment={experiment}", "fold=0,1,2,3"), bench.asc("ensemble")

    def from_nothing(experiment: str) -> tuple[float, str, Timing]:
        bench.asc("cache", "clear")
        (bench.folder / "cache/features/audio-2.sqlite").unlink(missing_ok=True)
        training, ensembling = train(experiment)
        [path] = bench.folder.glob(f"outputs/custom-{experiment}-*/ensemble/results.json")
        results, seconds = json.loads(path.read_text()), training.seconds + ensembling.seconds
        return seconds, f"{seconds:.0f} s, {results['systems'][results['default_system']]['accuracy']:.1%}", training

    _write_list(bench, rows)
    their_seconds, theirs, _ = from_nothing("pretrained")
    seconds, ours, timing = from_nothing("probe")
    yield row(f"{len(rows)} clips to the ensemble", ours, timing, f"pretrained: {theirs}", their_seconds / seconds)

    added = [_noise(bench, CLIPS + number) | {"label": rows[0]["label"]} for number in range(ADDED)]
    _write_list(bench, rows + added)
    training, ensembling = train("probe")
    yield row(f"{ADDED} more clips: training again", f"{training.seconds:.1f} s", training)
    yield row("and the ensemble again", f"{ensembling.seconds:.1f} s", ensembling)


def _real_scenes() -> list[dict[str, object]]:
    if "ASC_TEST_DATA" not in os.environ:
        return []
    folder = Path(os.environ["ASC_TEST_DATA"], "tut-scenes").resolve()
    with (folder / "manifest.csv").open() as file:
        return [one | {"filename": folder / one["filename"]} for one in csv.DictReader(file)]


def _noise(bench: Bench, number: int) -> dict[str, object]:
    path = bench.folder / f"noise{number}.flac"
    soundfile.write(path, np.random.default_rng(number).normal(0, 0.05, 10 * RATE), RATE)
    return {"filename": path, "label": f"scene{number % 15}", "group": f"noise{number}", "fold": number % 4}


def _write_list(bench: Bench, rows: list[dict[str, object]]) -> None:
    with (bench.folder / "list.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["filename", "label", "group", "fold"])
        writer.writeheader()
        writer.writerows(rows)
