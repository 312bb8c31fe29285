"""Prediction on the CPU by every route, for every recipe, beside plain PyTorch and an older checkout."""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from asc import hardware
from asc.files import file_checksum
from asc.study.sources import find_model_file
from asc.text import table
from benchmarks import live
from benchmarks.harness import SWEEP, Bench, Row, Timing, row


class Recipe(NamedTuple):
    settings: list[str]
    files: int
    minutes: int  # of the long file


_SHORT = ["excerpts.least_per_epoch=0"]
RECIPES = {
    "yang2019": Recipe(SWEEP, 22, 3),
    "akcnn": Recipe([], 202, 20),
    "modern": Recipe(_SHORT, 202, 20),
    "pretrained": Recipe(_SHORT, 102, 20),
    "probe": Recipe([], 32, 5),
    "student": Recipe(_SHORT, 502, 60),
}
ROUTES = ["plain", "old", "torch", "onnx", "int8"]  # the two peers come first
WORK = ["cold", "files", "long", "live", "hours"]
_FEW_FILES, _COLD_STARTS = 2, 5


def every_recipe(
    bench: Bench,
    recipes: Sequence[str] = tuple(RECIPES),
    routes: Sequence[str] = ROUTES,
    work: Sequence[str] = WORK,
    old: str | None = os.environ.get("ASC_OLD_CHECKOUT"),
    model: Path | None = None,
) -> Iterator[Row]:
    """Whatever is in the bench's folder already is used again. `model` takes the place of the one that is trained."""
    for recipe in recipes:
        benches = {route: bench for route in ROUTES if route in routes and route != "old"}
        if "old" in routes and old and Path(old, "conf/experiment", f"{recipe}.yaml").exists():
            benches["old"] = replace(bench, folder=bench.folder / "old", checkout=Path(old).resolve())
        models = {route: _model(benches[route], recipe, route, model) for route in ROUTES if route in benches}
        for kind in work:
            seconds: dict[str, float] = {}
            for route, path in models.items():
                print(f"{recipe}, {route}, {kind} ...", file=sys.stderr)
                if kind in ("cold", "files", "long"):
                    title, timing = _time(bench, benches[route], recipe, route, kind, path)
                    peers = [f"{peer} {seconds[peer] / timing.seconds:.2f}x" for peer in ROUTES[:2] if peer in seconds]
                    seconds[route] = timing.seconds
                    shown = f"{1000 * timing.seconds:,.1f} ms" if kind == "files" else f"{timing.seconds:.2f} s"
                    yield row(f"{recipe}, {route}: {title}", shown, timing, ", ".join(peers))
                elif kind == "live" and route not in ROUTES[:2]:
                    yield row(f"{recipe}, {route}: the wait for a live line", live.wait_for_lines(bench, path))
                elif kind == "hours" and route not in ROUTES[:2] and recipe == "student":
                    yield row(f"{recipe}, {route}: through a pipe", live.memory_over_hours(bench, path))


def _model(bench: Bench, recipe: str, route: str, given: Path | None) -> Path:
    """Full-size networks after one epoch on noise. An older checkout trains its own, as it reads no newer files."""
    if given and route != "old":
        path = find_model_file(given.resolve())
    else:
        study = bench.folder / recipe
        if not (study / "done").exists():
            bench.folder.mkdir(exist_ok=True)
            shutil.rmtree(bench.folder / f"{recipe}-clips", ignore_errors=True)
            settings = [f"experiment={recipe}", *RECIPES[recipe].settings, *bench.corpus(f"{recipe}-clips", 4)]
            bench.asc("train", *settings, "trainer.max_epochs=1", f"study={study}")
            if RECIPES[recipe].settings == SWEEP:
                bench.asc("ensemble", f"study={study}")
            (study / "done").touch()
        path = next(study.glob("ensemble/model.safetensors"), None) or next(study.glob("runs/*/model.safetensors"))
    if route not in ("onnx", "int8"):
        return path
    exported = bench.folder / f"{recipe}-{route}-{file_checksum(path)}.onnx"
    if not exported.exists():
        bench.asc("export", path, "--onnx", exported, *(["--int8"] if route == "int8" else []))
    return exported


def _time(audio: Bench, bench: Bench, recipe: str, route: str, kind: str, model: Path) -> tuple[str, Timing]:
    """`audio` is the bench that keeps the recordings, and `bench` the one that runs the route."""
    files, minutes = RECIPES[recipe].files, RECIPES[recipe].minutes

    def predict(*paths: Path) -> Timing:
        if route == "plain":
            return bench.run(
                sys.executable, "-m", "benchmarks.plain", "paper" if recipe == "yang2019" else model, *paths
            )
        return bench.asc("predict", model, *paths, "--device", "cpu", *(["--timeline"] if kind == "long" else []))

    if kind == "long":
        path = audio.folder / f"{minutes}min.wav"
        return f"a file of {minutes} min", predict(path if path.exists() else audio.long_file(path.name, minutes))
    count = files if kind == "files" else 1
    if not (audio.folder / str(count)).exists():
        audio.corpus(str(count), count)
    clips = sorted((audio.folder / str(count)).glob("*.wav"))
    if kind == "cold":
        return "one clip, from a cold start", statistics.median_low(predict(*clips) for _ in range(_COLD_STARTS))
    few, many = min(predict(*clips[:_FEW_FILES]) for _ in range(2)), predict(*clips)
    return f"one more of {files} files", many._replace(seconds=(many.seconds - few.seconds) / (files - _FEW_FILES))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.routes", description=__doc__)
    parser.add_argument("--recipes", nargs="+", choices=list(RECIPES), default=list(RECIPES))
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=ROUTES)
    parser.add_argument("--work", nargs="*", choices=WORK, default=WORK, help="with none, only the models are made")
    parser.add_argument("--old", default=os.environ.get("ASC_OLD_CHECKOUT"), metavar="DIR", help="an older checkout")
    parser.add_argument("--model", type=Path, help="a trained model of the one recipe, for clips of 10 s")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the models and the audio here for the next run")
    options = parser.parse_args()
    if options.model and len(options.recipes) > 1:
        parser.error("--model needs its one recipe in --recipes")
    if options.old and not Path(options.old, "asc").is_dir():
        parser.error(f"{options.old} is no checkout of asc")
    device = torch.device("cpu")
    print(
        hardware.describe(device),
        torch.backends.cpu.get_cpu_capability(),
        "bf16" if hardware.has_bf16(device) else "no bf16",
        sep=", ",
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        found = every_recipe(
            Bench(folder, device), options.recipes, options.routes, options.work, options.old, options.model
        )
        rows = [(one.work, one.ours, one.peer, one.memory) for one in found]
    print(table(["routes", "time", "times as fast as", "peak memory"], rows, text_columns=3))


if __name__ == "__main__":
    main()
