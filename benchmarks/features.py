"""All seven feature channels of 10 s clips, through `asc.prepare`, checks included."""

import os
from collections.abc import Iterator

from asc import hardware
from benchmarks.harness import Bench, Row, Timing, row

SMALL, LARGE = 20, 1020
ROUNDS = 3  # asc and librosa take turns, and each keeps its best: a shared machine is only ever slower


def beside_peers(bench: Bench) -> Iterator[Row]:
    corpora = {clips: bench.corpus(str(clips), clips) for clips in (SMALL, LARGE)}
    folder, cores = str(bench.folder / str(LARGE)), hardware.cores()
    rounds: dict[int, list[Timing]] = {clips: [] for clips in corpora}
    librosa = []
    for _ in range(ROUNDS):
        for clips, settings in corpora.items():
            rounds[clips].append(bench.asc("prepare", *settings))
            bench.asc("cache", "clear")
        librosa.append(bench.peer("librosa_seconds_per_clip", folder, cores, 150 * cores))
    timings = {clips: min(rounds[clips]) for clips in corpora}
    for clips, timing in timings.items():
        yield row(f"{clips:,} clips, whole command", f"{timing.seconds:.1f} s", timing)

    ours = (timings[LARGE].seconds - timings[SMALL].seconds) / (LARGE - SMALL)
    peers = {"librosa": min(librosa)}
    if python := os.environ.get("AUTRAINER_PYTHON"):
        peers["autrainer, two channels"] = bench.peer(
            "seconds_per_clip", folder, 100, python=python, module="autrainer_peer"
        )
    for name, theirs in peers.items():
        yield row("one more clip", f"{1000 * ours:.1f} ms", None, f"{name}: {1000 * theirs:.1f} ms", theirs / ours)
