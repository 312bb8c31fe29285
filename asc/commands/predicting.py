"""`asc.predict`: find the recordings, classify them, and write what was asked for."""

import argparse
import io
import re
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from asc import hardware
from asc.audio.decoder import SUFFIXES
from asc.audio.search import find_audio
from asc.console import counted, note, progress
from asc.errors import AscError, some_of
from asc.files import write_bytes
from asc.inference import formats
from asc.inference.predictor import Verdict, load

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_SUBMISSIONS = ("dcase", "kaggle")


def predict(options: argparse.Namespace) -> int:
    hardware.keep_freed_memory()
    form = options.format or {".csv": "csv", ".json": "json"}.get(
        options.output and options.output.suffix.lower(), "table"
    )
    options.timeline = bool(options.timeline or options.audacity or options.plot)
    paths, failures = _find(options.audio)
    _check(options, form, paths)
    model = load(options.model, device=options.device, trust=options.trust)
    systems = model.systems if options.system == "all" else [options.system]
    if model.synthetic:
        note("This model was trained on synthetic audio; its answers say nothing about real recordings.")

    verdicts: dict[Path, Verdict] = {}
    with progress("Classifying", len(paths)) as advance:
        for verdict, path in zip(model.stream(paths, systems=systems, advance=advance), paths, strict=True):
            if isinstance(verdict, AscError):
                note(f"Error: {verdict}")
                failures += 1
            else:
                verdicts[path] = verdict

    for number, system in enumerate(systems if verdicts else []):
        text = io.StringIO()
        formats.write(text, form, formats.Answers(model.labels, verdicts, number, options.timeline))
        suffix = {"table": "txt", "json": "json"}.get(form, "csv")
        _put(options.output / f"{system}.{suffix}" if options.system == "all" else options.output, text.getvalue())
    for verdict in verdicts.values() if options.audacity else []:
        _put(options.audacity, formats.audacity_labels(verdict.segments(model.labels)))
    for path, verdict in verdicts.items() if options.plot else []:
        from asc.inference.plot import timeline_plot

        write_bytes(options.plot, timeline_plot(path.name, model.labels, verdict, options.plot.suffix[1:].lower()))
    if failures and verdicts:
        note(f"{counted(len(verdicts), 'file')} classified, {failures:,} not.")
    return int(failures > 0)


def _find(arguments: Sequence[Path]) -> tuple[list[Path], int]:
    """The files, and the number of folders that cannot be read or hold none."""
    paths: list[Path] = []
    problems: list[str] = []
    for argument in arguments:
        known = len(problems)
        found = sorted(find_audio(argument, problems), key=_by_number) if argument.is_dir() else [argument]
        if not found and len(problems) == known:
            problems.append(f"{argument} holds no audio files.")
        paths += found
    for problem in problems:
        note(f"Error: {problem}")
    return list(dict.fromkeys(paths)), len(problems)


def _by_number(path: Path) -> list[str | int]:
    """2.wav comes before 10.wav."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", str(path)))]


def _check(options: argparse.Namespace, form: str, paths: Sequence[Path]) -> None:
    """Before the work, not after it."""
    if options.timeline and form in _SUBMISSIONS:
        raise AscError(f"--format {form} has one label for each file, so it cannot hold a timeline.")
    if (options.audacity or options.plot) and (len(paths) > 1 or options.system == "all"):
        raise AscError("--audacity and --plot take one recording and one system.")
    if options.plot and options.plot.suffix.lower() not in _PLOT_SUFFIXES:
        raise AscError(f"--plot {options.plot} should end in {', '.join(_PLOT_SUFFIXES)}.")
    if options.system == "all" and (options.output is None or options.output.is_file()):
        raise AscError("--system all writes a file for each system, so it needs --output FOLDER.")
    if options.output and options.output in (options.audacity, options.plot):
        raise AscError(f"{options.output} is named for two results.")
    for output in filter(None, [options.output if options.system != "all" else None, options.audacity]):
        if output.is_dir():
            raise AscError(f"{output} is a folder; name a file to write.")
        if output.suffix.lower() in (*SUFFIXES, ".safetensors"):
            raise AscError(f"{output} is the name of audio or of a model, which is never overwritten with results.")
    names = Counter(path.stem if form == "kaggle" else path.name for path in paths)
    if form in _SUBMISSIONS and (twice := [name for name, count in names.items() if count > 1]):
        raise AscError(f"--format {form} names clips without their folders, and these occur twice: {some_of(twice)}.")


def _put(path: Path | None, text: str) -> None:
    content = text.encode(errors="surrogateescape")  # a file's name need not be valid Unicode
    if path is None:
        sys.stdout.buffer.write(content)
    else:
        write_bytes(path, content)
        note(f"Wrote {path}")
