"""`asc predict MODEL -`: a line of JSON for each clip of standard input, as soon as the clip has arrived."""

import argparse
import json
import logging
import sys
from contextlib import suppress
from io import BufferedIOBase
from typing import cast

from asc.audio.pipe import AudioPipe
from asc.errors import AscError
from asc.workflows.load import load

logger = logging.getLogger(__name__)

_NAME = "Standard input"
_PIPE_BYTES = 1 << 20  # the most that Linux grants by default
_ONLY_FOR_FILES = ("output", "every", "smooth", "audacity", "plot", "embeddings")


def listen(options: argparse.Namespace) -> int:
    """Runs until the input ends."""
    _check(options)
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # so that a recorder loses nothing while the model loads or works
            fcntl.fcntl(sys.stdin, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    model = load(options.model, device=options.device, trust=options.trust)
    if model.synthetic:
        logger.info("This model was trained on synthetic audio; its answers say nothing about real recordings.")
    pipe = AudioPipe(cast(BufferedIOBase, sys.stdin.buffer), _NAME)
    wishes = {"system": options.system, "hop": options.hop, "unknown": options.unknown}
    for clip in model.follow(pipe.blocks(), pipe.sample_rate, _NAME, **wishes):
        probabilities = None
        if clip.probabilities is not None:
            probabilities = dict(zip(model.labels, clip.probabilities.round(6).tolist(), strict=True))
        times = {"start": round(clip.start, 3), "end": round(clip.end, 3)}
        line = json.dumps({**times, "label": clip.label, "probabilities": probabilities}, ensure_ascii=False)
        sys.stdout.buffer.write(f"{line}\n".encode())
        sys.stdout.buffer.flush()
    return 0


def _check(options: argparse.Namespace) -> None:
    if len(options.audio) > 1:
        raise AscError("- stands for standard input, and cannot be combined with files.")
    refused = [f"--{name}" for name in _ONLY_FOR_FILES if getattr(options, name) is not None]
    if options.summary:
        refused.append("--summary")
    if options.format not in (None, "json"):
        refused.append(f"--format {options.format}")
    if options.system == "all":
        refused.append("--system all")
    if refused:
        raise AscError(
            f"{_NAME} gives a line of JSON for each clip, on standard output. Leave out {', '.join(refused)}."
        )
    if sys.stdin is None or sys.stdin.isatty():
        raise AscError("- reads WAV from a pipe, as in: arecord -f S16_LE -r 48000 | asc predict MODEL -")
