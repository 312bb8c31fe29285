"""`asc.predict`: find the recordings, classify them, and write what was asked for."""

import argparse
import io
import logging
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from asc.commands import formats, summaries
from asc.commands.tracks_and_plots import TracksAndPlots
from asc.errors import AscError, some_of
from asc.inference.prediction import Prediction
from asc.inference.recording import find_recordings
from asc.inference.summary import Summary
from asc.outputs import Outputs
from asc.progress import progress
from asc.text import counted
from asc.workflows.load import load

logger = logging.getLogger(__name__)

_SUBMISSIONS = ("dcase", "dcase2024", "kaggle")


def predict(options: argparse.Namespace) -> int:
    """Returns the exit status: 1 if any recording could not be classified."""
    form = options.format or {".csv": "csv", ".json": "json"}.get(
        options.output and options.output.suffix.lower(), "table"
    )
    options.summary = options.summary or options.every is not None
    if not options.summary and (options.audacity or options.plot):
        options.timeline = True
    problems: list[str] = []
    paths: list[Path] = find_recordings(map(Path, options.audio), problems)
    for problem in problems:
        logger.info(f"Error: {problem}")
    _check(options, form, paths)
    files = TracksAndPlots(options.audacity, options.plot, paths, options.summary)
    model = load(options.model, device=options.device, trust=options.trust)
    if options.system == "all" and model.contents.not_exported:
        raise AscError(
            f"{model.path} was exported without {some_of(model.contents.not_exported)}. "
            "For --system all, give the model file."
        )
    systems = model.systems if options.system == "all" else [options.system]
    targets = [options.output]
    if options.system == "all":
        suffix = {"table": "txt", "json": "json"}.get(form, "csv")
        targets = [options.output / f"{_file_name(system)}.{suffix}" for system in model.systems]
    outputs = Outputs(
        "predict", [*filter(None, [*targets, options.embeddings]), *files.paths()], [*paths, model.path], options.force
    )
    sums = [Summary(options.every) for _ in systems]
    if model.synthetic:
        logger.info("This model was trained on synthetic audio; its answers say nothing about real recordings.")

    predictions: dict[Path, Prediction] = {}
    classified = 0
    with progress("Classifying", len(paths)) as advance:
        wishes = {"hop": options.hop, "smooth": options.smooth, "unknown": options.unknown}
        wishes |= {"embeddings": bool(options.embeddings), "allow_silent": options.summary}
        results = model.stream(paths, None, systems, advance, **wishes)
        for prediction, path in zip(results, paths, strict=True):
            if isinstance(prediction, AscError):
                logger.info(f"Error: {prediction}")
                continue
            classified += 1
            files.write_timeline(outputs, path, prediction, model.labels)
            if options.summary:
                for number, summary in enumerate(sums):
                    summary.add(str(path), prediction.segments(model.labels, number))
            if options.embeddings or not options.summary:  # a summary keeps nothing, so its memory stays flat
                predictions[path] = prediction

    failures = len(problems) + len(paths) - classified
    if classified:
        if options.summary:
            _write_summaries(outputs, targets, form, sums)
        else:
            _write_predictions(outputs, targets, form, model.labels, predictions, options.timeline)
        if options.embeddings:
            outputs.write(options.embeddings, formats.embeddings_file(predictions))
            logger.info(f"Wrote {options.embeddings}")
        files.finish(outputs, sums[0])
        if failures:
            logger.info(f"{counted(classified, 'file')} classified, {failures:,} not.")
    return int(failures > 0)


def _check(options: argparse.Namespace, form: str, paths: Sequence[Path]) -> None:
    """Before the work, not after it."""
    if options.timeline and options.summary:
        raise AscError("Choose --timeline or --summary. With --summary, --audacity still writes the timelines.")
    if (options.timeline or options.summary) and form in _SUBMISSIONS:
        kind = "summary" if options.summary else "timeline"
        raise AscError(f"--format {form} has one label for each file, so it cannot hold a {kind}.")
    if options.smooth is not None and not (options.timeline or options.summary):
        raise AscError("--smooth needs --timeline or --summary. A file's one label is already a mean over its clips.")
    if (options.audacity or options.plot or options.embeddings) and options.system == "all":
        raise AscError("--audacity, --plot and --embeddings take one system.")
    if options.system == "all" and (options.output is None or options.output.is_file()):
        raise AscError("--system all writes a file for each system, so it needs --output FOLDER.")
    names = Counter(path.stem if form == "kaggle" else path.name for path in paths)
    if form in _SUBMISSIONS and (twice := [name for name, count in names.items() if count > 1]):
        raise AscError(f"--format {form} names clips without their folders, and these occur twice: {some_of(twice)}.")


def _write_summaries(outputs: Outputs, targets: Sequence[Path | None], form: str, sums: Sequence[Summary]) -> None:
    for target, summary in zip(targets, sums, strict=True):
        text = io.StringIO()
        summaries.write(text, form, summary)
        _put(outputs, target, text.getvalue())
    sums[0].warn_about_times()


def _write_predictions(
    outputs: Outputs,
    targets: Sequence[Path | None],
    form: str,
    labels: Sequence[str],
    by_file: Mapping[Path, Prediction],
    timeline: bool,
) -> None:
    mixed: dict[Path, dict[str, float]] = {}
    for number, target in enumerate(targets):
        text, predictions = io.StringIO(), formats.Predictions(labels, by_file, number, timeline)
        formats.write(text, form, predictions)
        _put(outputs, target, text.getvalue())
        mixed |= predictions.mixtures()
    if mixed:  # only the table has room for this: programs rely on the other formats' columns
        logger.info(
            f"Mixed scenes in {counted(len(mixed), 'file')}: {some_of(mixed, 3)}. "
            "One label hides that; use --timeline or --summary."
        )


def _file_name(system: str) -> str:
    """A model file's names must not lead out of the folder."""
    return re.sub(r"[/\\]", "_", system)


def _put(outputs: Outputs, path: Path | None, text: str) -> None:
    content = text.encode(errors="surrogateescape")  # a file's name need not be valid Unicode
    if path is None:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()  # so that notes come after it
    else:
        outputs.write(path, content)
        logger.info(f"Wrote {path}")
