"""All seven maps of 10 s clips, through `asc.prepare`, checks included."""

import os
from collections.abc import Iterator

from asc import hardware
from benchmarks.harness import Bench, Row, row

SMALL, LARGE = 20, 1020


def beside_peers(bench: Bench) -> Iterator[Row]:
    corpora = {clips: bench.corpus(str(clips), clips) for clips in (SMALL, LARGE)}
    timings = {}
    for clips, settings in corpora.items():
        timings[clips] = bench.asc("prepare", *settings)
        bench.asc("cache", "clear")
        yield row(f"{clips:,} clips, whole command", f"{timings[clips].seconds:.1f} s", timings[clips])

    ours = (timings[LARGE].seconds - timings[SMALL].seconds) / (LARGE - SMALL)
    folder, cores = str(bench.folder / str(LARGE)), hardware.cores()
    peers = {"librosa": bench.peer("librosa_seconds_per_clip", folder, cores, 60 * cores)}
    if python := os.environ.get("AUTRAINER_PYTHON"):
        peers["autrainer, two maps"] = bench.peer(
            "seconds_per_clip", folder, 100, python=python, module="autrainer_peer"
        )
    for name, theirs in peers.items():
        yield row("one more clip", f"{1000 * ours:.1f} ms", None, f"{name}: {1000 * theirs:.1f} ms", theirs / ours)
