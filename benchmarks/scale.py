"""What grows with a corpus or a sweep, and what every command costs. These have no peer."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.special import softmax

from asc.data.corpora.custom import Custom
from asc.data.folds import assign_folds
from asc.data.index import list_recordings
from asc.study.folder import Study
from benchmarks.harness import SWEEP, Bench, Row, row
from benchmarks.training import TAU_TEST, TAU_TRAIN

TINY = ["network.widths=[8,8,8,8]", "crop.frames=20", "trainer.max_epochs=1", "+trainer.limit_train_batches=1"]


def cost_per_clip(bench: Bench) -> Iterator[Row]:
    """One-second clips, so that any cost beside the audio's own would show."""
    start_up = bench.asc("prepare", *bench.corpus("few", 4, seconds=1)).seconds
    for clips in (1000, 10_000):
        bench.asc("cache", "clear")
        timing = bench.asc("prepare", *bench.corpus(str(clips), clips, seconds=1))
        yield row(
            f"prepare {clips:,} clips of 1 s", f"{1000 * (timing.seconds - start_up) / clips:.2f} ms a clip", timing
        )

    path = bench.folder / "long.csv"
    path.write_text("filename,label,group\n" + "".join(f"{n}.wav,c{n % 10},g{n}\n" for n in range(250_000)))
    start = time.perf_counter()
    assign_folds(list_recordings(Custom(name="custom", manifest=path), [])[0], 4)
    yield row("read and split a list of 250,000", f"{time.perf_counter() - start:.1f} s")


def commands(bench: Bench) -> Iterator[Row]:
    few = [*bench.corpus("few", 8, 2, seconds=0.5), *TINY]
    bench.asc("prepare", *few)
    one, sweep = bench.asc("train", *few, "study=one"), bench.asc("train", *SWEEP, *few, "study=s")
    yield row("one more job in a sweep", f"{(sweep.seconds - one.seconds) / 23:.2f} s", sweep)
    bench.asc("ensemble")
    for title, command in {
        "a finished sweep of 24, again": ["train", *SWEEP, *few, "study=s"],
        "train --help": ["train", "--help"],
        "predict --help": ["predict", "--help"],
        "status": ["status"],
        "cache": ["cache"],
        "export": ["export", "one", "--onnx", "one.onnx"],
    }.items():
        timing = bench.asc(*command)
        yield row(title, f"{timing.seconds:.2f} s", timing)

    tau = [*bench.corpus("tau", TAU_TRAIN, TAU_TEST, seconds=0.5), *TINY]
    bench.asc("prepare", *tau)
    imports = bench.run(sys.executable, "-c", "import asc.workflows.job, asc.commands.launcher, os; os._exit(0)")
    warm = bench.asc("train", *tau, "study=warm", until=lambda: any(bench.folder.glob("warm/runs/*/curves.csv")))
    yield row("the imports of training", f"{imports.seconds:.1f} s", imports)
    yield row("13,370 cached short clips: to the first step", f"{warm.seconds:.1f} s", warm)

    _grow(bench.folder / "s", Study(bench.folder / "warm"))
    timing = bench.asc("ensemble", "study=s")
    yield row("ensemble and report, 24 models, 13,370 clips", f"{timing.seconds:.1f} s", timing)


def _grow(folder: Path, large: Study) -> None:
    """Give a small study the large one's clips, with simulated members that are right about 70% of the time."""
    for name in ("study.json", "clips.csv"):
        (folder / name).write_bytes((large.folder / name).read_bytes())
    manifest, random = large.manifest, np.random.default_rng(0)
    evidence = 2.3 * np.eye(10)[manifest.targets] + random.normal(size=(len(manifest.clips), 10))
    for run in Study(folder).runs():
        clips = np.concatenate([manifest.val(run.record.fold), manifest.test])
        run.write_predictions(manifest, clips, softmax(2 * evidence[clips] + random.normal(size=(len(clips), 10)), 1))
