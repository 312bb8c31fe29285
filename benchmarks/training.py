"""Epochs of `asc.train` with default settings, timed by when their curves reach the disk."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from asc import hardware
from benchmarks.harness import Bench, Row, Timing, row


class Network(NamedTuple):
    title: str
    settings: list[str]
    windows_per_clip: int
    multiply_adds: float  # per window, forwards
    cpu_clips: int
    peer_steps: int  # on a CPU


NETWORKS = {
    "full": Network("full-length CNN", ["channels=4", "cropping=false"], 1, 4.74e9, 32, 2),
    "crop": Network("cropped CNN", ["channels=4", "cropping=true"], 8, 0.656e9, 24, 6),
    "akcnn": Network("AKCNN", ["experiment=akcnn"], 20, 50.4e6, 128, 20),
}
GPU_CLIPS = 2048
TAU_TRAIN, TAU_TEST, PAPER_EPOCHS = 9185, 4185, 100


class Epochs(NamedTuple):
    each: float
    first_ends: float  # seconds after the run wrote its settings
    timing: Timing


def time_epochs(bench: Bench, study: str, epochs: int, *settings: str) -> Epochs:
    """Starts a run of the recipe's full length and times its first epochs after the very first."""
    ends: dict[int, float] = {}

    def watch() -> bool:
        for run in (bench.folder / study).glob("runs/*/"):
            if (run / "curves.csv").exists():
                ends.setdefault(len((run / "curves.csv").read_text().splitlines()) - 1, time.perf_counter())
        return max(ends, default=0) > epochs

    timing = bench.asc("train", *settings, f"study={study}", until=watch)
    first, last = min(ends.keys() - {0}), max(ends)
    return Epochs((ends[last] - ends[first]) / (last - first), ends[first] - ends[min(ends)], timing)


def beside_peers(bench: Bench) -> Iterator[Row]:
    ceiling = bench.peer("matmul_flops", bench.device.type, hardware.has_bf16(bench.device))
    yield row("a large matrix product", f"{ceiling / 1e9:,.0f} GFLOP/s")
    shared = bench.corpus("clips", GPU_CLIPS) if bench.on_gpu else None
    for kind, network in NETWORKS.items():
        clips = GPU_CLIPS if shared else network.cpu_clips
        epochs = time_epochs(
            bench, kind, 3, *(shared or bench.corpus(f"{kind}-clips", clips)), *network.settings, "fold=all"
        )
        ours = clips * network.windows_per_clip / epochs.each
        name, steps = ("Lightning", 40 if kind == "full" else 100) if bench.on_gpu else ("PyTorch", network.peer_steps)
        theirs = bench.peer(f"{name.lower()}_windows_per_second", kind, steps)
        share = 6 * network.multiply_adds * ours / ceiling  # forwards and twice that backwards, two operations each
        peer = f"default {name}: {theirs:,.1f}/s"
        yield row(network.title, f"{ours:,.1f}/s, {share:.0%} of that", epochs.timing, peer, ours / theirs)


def paper_sweep(bench: Bench) -> Iterator[Row]:
    """On a GPU only: TAU 2019's size, and the paper's sweep extrapolated from its slowest two members."""
    if not bench.on_gpu:
        return
    data = bench.corpus("tau", TAU_TRAIN, 14_400 - TAU_TRAIN)
    prepared = bench.asc("prepare", *data)
    yield row("features of 14,400 clips", f"{prepared.seconds:.1f} s", prepared)
    total = prepared.seconds
    for kind in ("full", "crop"):
        epochs = time_epochs(bench, kind, 3, *data, *NETWORKS[kind].settings)
        yield row(
            f"{NETWORKS[kind].title}, an epoch",
            f"{epochs.each:.2f} s; the first {epochs.first_ends:.1f} s",
            epochs.timing,
        )
        total += 3 * (epochs.first_ends - epochs.each) + 12 * (PAPER_EPOCHS + 1) * epochs.each
    yield row("24 models of 100 epochs, extrapolated", f"{total / 60:.0f} min")
