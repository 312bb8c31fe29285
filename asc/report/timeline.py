"""A recording's timeline as a picture."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from asc.inference.prediction import UNKNOWN, Prediction

MOST_ROWS = 20


def timeline_plot(title: str, labels: Sequence[str], prediction: Prediction, file_format: str) -> bytes:
    """A row for each likely class, shaded by its probability over time. Silence is left blank."""
    probabilities = prediction.probabilities[:, 0]
    if prediction.label_unknown:  # such a clip is shaded in a row of its own, and in no other
        unlike = prediction.novelty[:, :1] > 1
        probabilities = np.hstack([probabilities * ~unlike, unlike + 0 * probabilities[:, :1]])
        labels = [*labels, UNKNOWN]
    shown = np.sort(np.argsort(-np.nanmax(probabilities, 0))[:MOST_ROWS])
    unit, seconds = time_unit(prediction.bounds[-1])
    figure = Figure((10, 1.4 + 0.28 * len(shown)), layout="constrained")
    axes = figure.subplots()
    times, rows = np.array(prediction.bounds) / seconds, np.arange(len(shown) + 1) - 0.5
    mesh = axes.pcolormesh(times, rows, probabilities[:, shown].T, vmin=0, vmax=1, cmap="Blues", rasterized=True)
    axes.set_yticks(range(len(shown)), [labels[number] for number in shown], parse_math=False)
    set_title(axes, title)
    axes.set(xlabel=unit, ylim=(rows[-1], rows[0]))
    figure.colorbar(mesh, label="probability", pad=0.01)
    return render(figure, file_format)


def time_unit(seconds: float) -> tuple[str, int]:
    """The name and the length of the unit for an axis this long."""
    if seconds > 5 * 3600:
        return "hours", 3600
    return ("minutes", 60) if seconds > 600 else ("seconds", 1)


def set_title(axes: Axes, title: str) -> None:
    """A file's name is not a formula, and need not be valid Unicode."""
    axes.set_title(title.encode(errors="replace").decode(), parse_math=False)


def render(figure: Figure, file_format: str) -> bytes:
    """The contents of a PNG, SVG or PDF file."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # a glyph that the font lacks shows as a box
        figure.savefig(buffer, format=file_format, dpi=130)
    return buffer.getvalue()
