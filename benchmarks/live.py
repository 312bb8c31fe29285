"""`asc predict MODEL -`: the wait for a line, and the memory over hours. It reads /proc, so it needs Linux."""

import io
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import IO

import soundfile

from benchmarks.harness import RATE, Bench, noise

_CLIP_SECONDS, _REPEATS = 10, 25
_LAST_BLOCK = RATE // 100 * 4  # bytes: 10 ms


def wait_for_lines(bench: Bench, model: Path) -> str:
    """From writing a clip's last samples to reading its line."""
    waits = []
    with _start(bench, model, subprocess.PIPE) as process:
        clip = _send_header(process)
        for number in range(_REPEATS):
            process.stdin.write(clip[:-_LAST_BLOCK])
            process.stdin.flush()
            time.sleep(0.2 if number else _CLIP_SECONDS)  # as in real time, where the model loads during the first clip
            start = time.perf_counter()
            process.stdin.write(clip[-_LAST_BLOCK:])
            process.stdin.flush()
            if not process.stdout.readline():
                sys.exit("asc predict gave no line.")
            waits.append(1000 * (time.perf_counter() - start))
    return f"{statistics.median(waits):.1f} ms, at most {max(waits):.1f} ms"


def memory_over_hours(bench: Bench, model: Path, hours: int = 10) -> str:
    """The peak after the first hour and after the last, with the audio sent as fast as it is taken."""
    peaks, start = [], time.perf_counter()
    with tempfile.TemporaryFile() as lines:
        with _start(bench, model, lines) as process:
            clip = _send_header(process)
            for _ in range(hours):
                for _ in range(3600 // _CLIP_SECONDS):
                    process.stdin.write(clip)
                status = Path(f"/proc/{process.pid}/status").read_text()
                peaks.append(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6)
        lines.seek(0)
        if (count := sum(1 for _ in lines)) != hours * 3600 // _CLIP_SECONDS:
            sys.exit(f"{hours} hours gave {count} lines.")
    return f"{peaks[0]:.0f} MB after 1 h, {peaks[-1]:.0f} MB after {hours} h, in {time.perf_counter() - start:.0f} s"


def _start(bench: Bench, model: Path, output: int | IO[bytes]) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "asc.predict", model, "-", "--device", "cpu"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, cwd=bench.folder, env=bench.environment)


def _send_header(process: subprocess.Popen[bytes]) -> bytes:
    """With an unknown length, as ffmpeg writes it. Returns a clip's samples: stereo, 48 kHz, 16 bits."""
    file = io.BytesIO()
    soundfile.write(file, noise(_CLIP_SECONDS), RATE, "PCM_16", format="WAV")
    header, _, rest = file.getvalue().partition(b"data")
    process.stdin.write(header + b"data\xff\xff\xff\xff")
    return rest[4:]
