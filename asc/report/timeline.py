"""A recording's timeline as a picture."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from asc.inference.predictor import Prediction

MOST_ROWS = 20


def timeline_plot(title: str, labels: Sequence[str], prediction: Prediction, file_format: str) -> bytes:
    """A row for each likely class, shaded by its probability over time. Silence is left blank."""
    probabilities = prediction.probabilities[:, 0]
    shown = np.sort(np.argsort(-np.nanmax(probabilities, 0))[:MOST_ROWS])
    unit, seconds = ("minutes", 60) if prediction.bounds[-1] > 600 else ("seconds", 1)
    figure = Figure((10, 1.4 + 0.28 * len(shown)), layout="constrained")
    axes = figure.subplots()
    times, rows = np.array(prediction.bounds) / seconds, np.arange(len(shown) + 1) - 0.5
    mesh = axes.pcolormesh(times, rows, probabilities[:, shown].T, vmin=0, vmax=1, cmap="Blues", rasterized=True)
    axes.set_yticks(range(len(shown)), [labels[number] for number in shown], parse_math=False)
    axes.set_title(title.encode(errors="replace").decode(), parse_math=False)
    axes.set(xlabel=unit, ylim=(rows[-1], rows[0]))
    figure.colorbar(mesh, label="probability", pad=0.01)
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # a glyph that the font lacks shows as a box
        figure.savefig(buffer, format=file_format, dpi=130)
    return buffer.getvalue()
