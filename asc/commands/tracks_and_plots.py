"""The files of `--audacity` and `--plot`: where they go, and writing them."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from asc.commands.formats import audacity_labels
from asc.errors import AscError
from asc.files import is_stream
from asc.inference.prediction import Prediction
from asc.inference.summary import Summary
from asc.outputs import Outputs

logger = logging.getLogger(__name__)

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


class TracksAndPlots:
    """A label track and a plot for each recording, or one plot for a summary. Matplotlib is imported only for a plot.

    Args:
        audacity, plot: The options as they were typed, or None.
    """

    def __init__(self, audacity: str | None, plot: str | None, recordings: Sequence[Path], summary: bool) -> None:
        self._typed = [typed for typed in (audacity, plot) if typed]
        self._tracks = _destinations("--audacity", audacity, recordings, [".txt"]) if audacity else {}
        self._timelines: dict[Path, Path] = {}
        self._summary: Path | None = None
        if plot and summary:
            self._summary = Path(plot)
        elif plot:
            self._timelines = _destinations("--plot", plot, recordings, _PLOT_SUFFIXES)
        if any(path.suffix.lower() not in _PLOT_SUFFIXES for path in self._plots()):
            raise AscError(f"--plot {plot} should end in {', '.join(_PLOT_SUFFIXES)}.")

    def paths(self) -> list[Path]:
        """Every file that may be written."""
        return [*self._tracks.values(), *self._plots()]

    def write_timeline(self, outputs: Outputs, recording: Path, prediction: Prediction, labels: Sequence[str]) -> None:
        """Write one recording's files, as soon as it is classified."""
        if path := self._tracks.get(recording):
            outputs.write(path, audacity_labels(prediction.segments(labels)).encode(errors="surrogateescape"))
        if path := self._timelines.get(recording):
            from asc.report.timeline import timeline_plot

            outputs.write(path, timeline_plot(recording.name, labels, prediction, path.suffix[1:].lower()))

    def finish(self, outputs: Outputs, summary: Summary) -> None:
        """Draw the summary if that was asked for, and say where everything is."""
        if self._summary:
            from asc.report.summary import summary_plot

            outputs.write(self._summary, summary_plot(summary, self._summary.suffix[1:].lower()))
        for typed in self._typed:
            logger.info(f"Wrote {typed}")

    def _plots(self) -> list[Path]:
        return [self._summary] if self._summary else list(self._timelines.values())


def _destinations(option: str, typed: str, recordings: Sequence[Path], suffixes: Sequence[str]) -> dict[Path, Path]:
    """The file to write for each recording: the one that was named, or one in the folder that was named.

    Args:
        option: Its name, for the message.
        typed: Its value. A closing slash makes it a folder, even for one recording.
        suffixes: Those of the option's files. Files in a folder get the first.
    """
    target = Path(typed)
    if not (typed.endswith(("/", os.sep)) or target.is_dir()):
        if len(recordings) <= 1:
            return dict.fromkeys(recordings, target)
        if target.suffix.lower() in suffixes or is_stream(target):
            raise AscError(f"{option} writes a file for each of {len(recordings):,} recordings, so name a folder.")
    if not recordings:
        return {}
    # Subfolders are kept, because two recorders give their files the same names.
    absolute = [Path(os.path.abspath(path)) for path in recordings]
    root = os.path.commonpath([path.parent for path in absolute])
    names = [path.relative_to(root) for path in absolute]
    stems = Counter(str(name.parent / name.stem).casefold() for name in names)
    files = {}
    for recording, name in zip(recordings, names, strict=True):
        shared = stems[str(name.parent / name.stem).casefold()] > 1  # walk.wav and walk.flac
        files[recording] = target / name.parent / f"{name.name if shared else name.stem}{suffixes[0]}"
    return files
