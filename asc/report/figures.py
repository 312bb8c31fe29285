"""The report's pictures, as PNG bytes. Users' labels never pass through here: the page sets those as text."""

import io
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter, PercentFormatter
from matplotlib.transforms import Bbox

from asc.features.frontend import MelFrontEnd
from asc.study.members import StoredMember, StudyPredictions
from asc.text import printable

BLUE, ORANGE, GREY = "#2563a8", "#d9730d", "#8a919c"
SPECTROGRAM_RATE = 44_100
_SPECTROGRAM_FRAMES = 320  # at most
_LABEL_DIRECTIONS = np.exp(1j * np.radians([0, 180, 30, 150, -30, -150, 60, 120, -60, -120]))
_CHANNEL_NAMES = {
    1: ["mono"],
    2: ["left", "right"],
    4: ["primary, left", "primary, right", "ambient, left", "ambient, right"],
}


def calibration_plot(calibration: dict[str, Any]) -> bytes:
    """A reliability diagram of the bins from `Sample.calibration`."""
    figure = Figure((4.2, 3.6), layout="constrained")
    axes = _plain(figure.subplots())
    confidence, accuracy, clips = (
        np.array([one[key] for one in calibration["bins"]]) for key in ("confidence", "accuracy", "clips")
    )
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    axes.plot(confidence, accuracy, color=BLUE, linewidth=1)
    axes.scatter(confidence, accuracy, 12 + 300 * clips / clips.sum(), BLUE, clip_on=False, zorder=3)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="confidence", ylabel="accuracy")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return _png(figure)


def cost_plots(costs: list[dict[str, Any]]) -> list[tuple[str, bytes]]:
    """Accuracy against each cost. The points are numbered like the rows of the table beside them."""
    known = [(number, row) for number, row in enumerate(costs, 1) if row["multiply_adds"]]
    pictures = []
    for key, title, unit in [("multiply_adds", "MACs per second of audio", ""), ("weight_bytes", "weights", "B")]:
        figure = Figure((5, 3.4), dpi=72)  # so that its coordinates are points, like the labels' offsets
        figure.subplots_adjust(0.14, 0.14, 0.98, 0.9)
        axes = _plain(figure.subplots())
        for kind, colour, marker in [("system", BLUE, "s"), ("model", GREY, "o"), ("student", ORANGE, "D")]:
            for place, row in enumerate(row for _, row in known if row["kind"] == kind):
                point = row[key], row["accuracy"]
                axes.vlines(row[key], *row["interval"], color=colour, linewidth=1, alpha=0.35)
                axes.scatter(*point, 24, colour, marker=marker, label=None if place else kind, zorder=3)
        if known:
            values = [row[key] for _, row in known]
            axes.set(xscale="log", xlim=(min(values) / 3.2, max(values) * 3.2), xlabel=title, ylabel="accuracy")
            axes.xaxis.set(major_formatter=EngFormatter(unit), minor_formatter=NullFormatter())
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            _label_points(axes, [(str(number), (row[key], row["accuracy"])) for number, row in known])
            figure.legend(loc="upper center", ncols=3, fontsize=8, frameon=False)
            pictures.append((title, _png(figure)))
    return pictures


def hours_plot(curves: Mapping[str, Sequence[dict[str, Any]]], synthetic: bool) -> bytes:
    """Accuracy, with its interval, against the hours of training audio. A curve is some rows of a comparison."""
    figure = Figure((5.5, 3.6), layout="constrained")
    axes = _plain(figure.subplots())
    for name, rows in curves.items():
        hours, accuracy, low, high = ([row[key] for row in rows] for key in ("hours", "accuracy", "low", "high"))
        [line] = axes.plot(hours, accuracy, "o-", label=printable(name), markersize=4, linewidth=1.2)
        axes.fill_between(hours, low, high, color=line.get_color(), alpha=0.12, linewidth=0)
    axes.set(xscale="log", xlabel="hours of training audio", ylabel="accuracy")
    axes.set_title("synthetic audio" if synthetic else "", fontsize=9)
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 3, 5, 7)), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if len(curves) > 1:
        for text in axes.legend(fontsize=8, frameon=False).get_texts():
            text.set_parse_math(False)
    return _png(figure)


def _label_points(axes: Axes, points: Sequence[tuple[str, tuple[float, float]]]) -> None:
    """Put each label in the nearest place that is free of markers and other labels. A line leads to a far one."""
    axes.autoscale_view()
    centres = axes.transData.transform([point for _, point in points])
    taken = [Bbox([centre - 3.5, centre + 3.5]) for centre in centres]
    steps = (np.arange(10, 110, 7)[:, None] * _LABEL_DIRECTIONS).ravel()
    offsets = np.c_[steps.real, steps.imag]
    for (label, point), centre in zip(points, centres, strict=True):
        half = np.array([2.6 * len(label) + 1, 4.5])
        for offset in offsets:
            box = Bbox([centre + offset - half, centre + offset + half])
            if axes.bbox.contains(*(centre + offset)) and not box.count_overlaps(taken):
                break
        taken.append(box)
        line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.4, "shrinkA": 0} if np.hypot(*offset) > 11 else None
        text = axes.annotate(label, point, tuple(offset), textcoords="offset points", arrowprops=line, fontsize=8)
        text.set(ha="center", va="center", bbox={"pad": 0, "facecolor": "none", "edgecolor": "none"})


def curves_plot(member: StoredMember) -> bytes | None:
    """A line per fold: the losses, and beside them the validation accuracy. None if it was fitted in one step."""
    by_fold = [run.read_curves() for run in member.runs.values()]
    if max(map(len, by_fold)) < 2:
        return None
    figure = Figure((5, 2))
    figure.subplots_adjust(0.1, 0.22, 0.98, 0.87, wspace=0.35)
    losses, accuracies = map(_plain, figure.subplots(1, 2))
    lines = [(losses, "train/loss", BLUE), (losses, "val/loss", ORANGE), (accuracies, "val/accuracy", ORANGE)]
    for curves in by_fold:
        for axes, key, colour in lines:
            epochs, values = ([row[column] for row in curves if key in row] for column in ("epoch", key))
            axes.plot(epochs, values, ".-" if len(epochs) < 3 else "-", color=colour, linewidth=1, alpha=0.8)
    losses.set_ylim(0, min(losses.get_ylim()[1], 2 * by_fold[0][0]["train/loss"]))  # a spike would flatten the rest
    accuracies.set(ylim=(0, 1), visible=not member.on_all)
    accuracies.yaxis.set_major_formatter(PercentFormatter(1))
    for axes, title in [(losses, "loss"), (accuracies, "validation accuracy")]:
        axes.set_title(title, fontsize=9)
        axes.set_xlabel("epoch", fontsize=8)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    return _png(figure)


def feature_images(ensemble: StudyPredictions) -> list[tuple[str, bytes]]:
    """The first clip's features in each channel mode of the members, with one colour scale per experiment."""
    examples: dict[str, dict[str, np.ndarray]] = {}
    for run in (member.first_run for member in ensemble.members):
        if run.example_file.exists():
            features = np.load(run.example_file).astype(np.float32)
            uses_pae = len(features) == 4 and "features.pae" in run.settings
            method = f" ({run.settings['features.pae']})" if uses_pae else ""
            named = {name + method: one for name, one in zip(_CHANNEL_NAMES[len(features)], features, strict=True)}
            examples.setdefault(run.settings["experiment.name"], {}).update(named)
    pictures = []
    for experiment, named in examples.items():
        low, high = np.percentile(np.concatenate([one.ravel() for one in named.values()]), [1, 99.9])
        for name, one in named.items():
            pictures.append((f"{experiment}: {name}" if len(examples) > 1 else name, _image(one, low, high)))
    return pictures


def spectrogram(waveform: np.ndarray) -> bytes:
    """The log-mel spectrogram of mono audio at `SPECTROGRAM_RATE`, on a colour scale of its own."""
    front_end = _front_end(max(len(waveform) // _SPECTROGRAM_FRAMES, 256))
    with torch.inference_mode():
        [features] = front_end(front_end.to_input(waveform[:, None], SPECTROGRAM_RATE), [1])
    low, high = np.percentile(features.numpy(), [1, 99.9])
    return _image(features[0].numpy(), low, high)


@cache
def _front_end(hop: int) -> MelFrontEnd:
    return MelFrontEnd(
        sample_rate=SPECTROGRAM_RATE,
        n_fft=2048,
        window="hann",
        hop=hop,
        bands=96,
        mel_scale="slaney",
        scale="log",
        floor=1e-6,
    )


def _image(features: np.ndarray, low: float, high: float) -> bytes:
    """(frames, bands), a pixel for each value."""
    buffer = io.BytesIO()
    imsave(buffer, features.T, vmin=low, vmax=high, cmap="magma", origin="lower", format="png")
    return buffer.getvalue()


def _plain(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    return axes


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=170)
    return buffer.getvalue()
