"""`asc.predict`: find the recordings, classify them, and write what was asked for."""

import argparse
import io
import logging
import re
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from asc import hardware
from asc.audio.search import find_audio
from asc.commands import formats
from asc.errors import AscError, some_of
from asc.inference.predictor import Prediction
from asc.outputs import Outputs
from asc.progress import progress
from asc.text import counted
from asc.workflows.load import load

logger = logging.getLogger(__name__)

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_SUBMISSIONS = ("dcase", "kaggle")


def predict(options: argparse.Namespace) -> int:
    """Returns the exit status: 1 if any recording could not be classified."""
    hardware.keep_freed_memory()
    form = options.format or {".csv": "csv", ".json": "json"}.get(
        options.output and options.output.suffix.lower(), "table"
    )
    options.timeline = bool(options.timeline or options.audacity or options.plot)
    paths, failures = _find(options.audio)
    _check(options, form, paths)
    model = load(options.model, device=options.device, trust=options.trust)
    systems = model.systems if options.system == "all" else [options.system]
    targets = [options.output]
    if options.system == "all":
        suffix = {"table": "txt", "json": "json"}.get(form, "csv")
        targets = [options.output / f"{_file_name(system)}.{suffix}" for system in model.systems]
    named = [path for path in (*targets, options.audacity, options.plot) if path]
    outputs = Outputs("predict", named, [*paths, model.path], options.force)
    if model.synthetic:
        logger.info("This model was trained on synthetic audio; its answers say nothing about real recordings.")

    predictions: dict[Path, Prediction] = {}
    with progress("Classifying", len(paths)) as advance:
        for prediction, path in zip(model.stream(paths, systems=systems, advance=advance), paths, strict=True):
            if isinstance(prediction, AscError):
                logger.info(f"Error: {prediction}")
                failures += 1
            else:
                predictions[path] = prediction

    if predictions:
        for number, target in enumerate(targets):
            text = io.StringIO()
            formats.write(text, form, formats.Predictions(model.labels, predictions, number, options.timeline))
            _put(outputs, target, text.getvalue())
        path, prediction = next(iter(predictions.items()))  # the only one, for the next two
        if options.audacity:
            _put(outputs, options.audacity, formats.audacity_labels(prediction.segments(model.labels)))
        if options.plot:
            from asc.report.timeline import timeline_plot

            outputs.write(
                options.plot, timeline_plot(path.name, model.labels, prediction, options.plot.suffix[1:].lower())
            )
    if failures and predictions:
        logger.info(f"{counted(len(predictions), 'file')} classified, {failures:,} not.")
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
        logger.info(f"Error: {problem}")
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
    names = Counter(path.stem if form == "kaggle" else path.name for path in paths)
    if form in _SUBMISSIONS and (twice := [name for name, count in names.items() if count > 1]):
        raise AscError(f"--format {form} names clips without their folders, and these occur twice: {some_of(twice)}.")


def _file_name(system: str) -> str:
    """A model file's names must not lead out of the folder."""
    return re.sub(r"[/\\]", "_", system)


def _put(outputs: Outputs, path: Path | None, text: str) -> None:
    content = text.encode(errors="surrogateescape")  # a file's name need not be valid Unicode
    if path is None:
        sys.stdout.buffer.write(content)
    else:
        outputs.write(path, content)
        logger.info(f"Wrote {path}")
