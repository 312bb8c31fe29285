"""Timing commands, and generating audio for them."""

import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import torch

ROOT = Path(__file__).parent.parent
RATE = 48_000
SWEEP = ["-m", "channels=1,2,4", "fold=0,1,2,3"]

# A child's peak memory starts at its parent's, so a small process in between starts it and does the measuring.
_MEASURE = """
import os, signal, subprocess, sys, time
start, child = time.perf_counter(), subprocess.Popen(sys.argv[1:])
stopped = []
signal.signal(signal.SIGTERM, lambda *_: stopped.append(os.kill(child.pid, signal.SIGKILL)))
_, status, usage = os.wait4(child.pid, 0)
print()
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status != 0 and not stopped)
"""


class Timing(NamedTuple):
    seconds: float
    peak_bytes: int
    out: str


class Row(NamedTuple):
    work: str
    ours: str
    peer: str = ""
    ratio: str = ""
    memory: str = ""


def row(work: str, ours: str, timing: Timing | None = None, peer: str = "", ratio: float | None = None) -> Row:
    memory = f"{timing.peak_bytes / 1e9:.2f} GB" if timing else ""
    return Row(work, ours, peer, f"{ratio:.2f}x" if ratio else "", memory)


@dataclass
class Bench:
    folder: Path
    device: torch.device
    checkout: Path = ROOT  # whose asc the commands run

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def environment(self) -> dict[str, str]:
        paths = os.pathsep.join([str(self.checkout), *filter(None, [os.environ.get("PYTHONPATH")])])
        return os.environ | {"ASC_CACHE": str(self.folder / "cache"), "WANDB_MODE": "offline", "PYTHONPATH": paths}

    def run(self, *command: object, until: Callable[[], bool] = lambda: False) -> Timing:
        """Run a command to its end, or `until` it has done enough."""
        with tempfile.TemporaryFile("w+") as log:
            arguments = [sys.executable, "-c", _MEASURE, *map(str, command)]
            process = subprocess.Popen(arguments, cwd=self.folder, env=self.environment, stdout=log, stderr=log)
            while process.poll() is None and not until():
                time.sleep(0.01)
            process.terminate()
            process.wait()
            log.seek(0)
            out = log.read()
        if process.returncode:
            sys.exit(f"{command} failed:\n{out}")
        out, _, figures = out.strip().rpartition("\n")
        return Timing(float(figures.split()[0]), int(figures.split()[1]), out)

    def asc(self, verb: str, *arguments: object, until: Callable[[], bool] = lambda: False) -> Timing:
        return self.run(sys.executable, "-m", f"asc.{verb}", *arguments, until=until)

    def peer(self, function: str, *arguments: object, python: str = sys.executable, module: str = "peers") -> float:
        """What a peer's function, run in a fresh process, measured for itself."""
        call = f"from benchmarks.{module} import {function}; print({function}(*{arguments!r}))"
        return float(self.run(python, "-c", call).out.split()[-1])

    def corpus(self, name: str, train: int, test: int = 0, seconds: float = 10) -> list[str]:
        """Distinct clips in TAU 2019's format: stereo, 48 kHz, 24 bits. Returns the settings that name them."""
        folder = self.folder / name
        folder.mkdir()
        buffer = io.BytesIO()
        soundfile.write(buffer, noise(seconds), RATE, "PCM_24", format="WAV")
        template = buffer.getbuffer()

        def write(number: int) -> str:
            with (folder / f"{number}.wav").open("wb") as file:
                file.write(template[:-6])
                file.write(number.to_bytes(6, "little"))
            split, per_location = "train" if number < train else "test", 30 if train > 3000 else 1
            return f"{number}.wav,scene{number % 10},{split}-{number % 10}-{number // (10 * per_location)},{split}\n"

        with ThreadPoolExecutor(8) as pool:
            (folder / "list.csv").write_text(
                "filename,label,group,split\n" + "".join(pool.map(write, range(train + test)))
            )
        return ["data=custom", f"data.manifest={folder / 'list.csv'}"]

    def long_file(self, name: str, minutes: int) -> Path:
        """Stereo, 48 kHz, 16 bits."""
        minute = (noise(60) * 2**15).astype(np.int16)
        with soundfile.SoundFile(self.folder / name, "w", RATE, 2, "PCM_16") as file:
            for _ in range(minutes):
                file.write(minute)
        return self.folder / name


def noise(seconds: float) -> np.ndarray:
    """Stereo, with a source that the two channels share."""
    source, *ambient = np.random.default_rng(0).normal(0, 0.05, (3, round(seconds * RATE)))
    return (np.array([source, 0.6 * source]) + ambient).T
