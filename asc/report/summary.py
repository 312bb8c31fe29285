"""A summary as a picture."""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from matplotlib.typing import ColorType

from asc.inference.clock import elapsed
from asc.inference.prediction import SILENT
from asc.inference.summary import Period, SceneTime, Summary
from asc.report.timeline import render, set_title, time_unit

logger = logging.getLogger(__name__)

MOST_PANELS = 8
LONGEST_GAP = 200  # periods; a longer one would leave the bars too thin to see
_OTHER = "(other)"
# The strong colours and then the pale ones, without the two greys, which stand for silence and the other scenes.
_PALETTE = [colormaps["tab20"](number) for number in (*range(0, 20, 2), *range(1, 20, 2)) if number not in (14, 15)]


def summary_plot(summary: Summary, file_format: str) -> bytes:
    """A bar for each scene's overall share, which is the legend too. Below it, the shares of each period, stacked."""
    overall = summary.overall()
    scenes = [scene.label for scene in overall if scene.label != SILENT]
    colours: dict[str, ColorType] = dict(zip(scenes, _PALETTE, strict=False))
    if len(scenes) > len(colours):
        colours[_OTHER] = "#666666"
    if any(scene.label == SILENT for scene in overall):
        colours[SILENT] = "#cccccc"

    panels = _panels(summary.periods(), summary.every) if summary.every else []
    heights = [0.9 + 0.26 * len(colours), *[2.6] * len(panels)]
    figure = Figure((10, sum(heights)), layout="constrained")
    top, *others = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    _draw_overall(top, overall, colours)
    for axes, periods in zip(others, panels, strict=True):
        _draw_periods(axes, periods, colours)
    return render(figure, file_format)


def _panels(periods: Sequence[Period], every: timedelta) -> list[list[Period]]:
    """The periods that can share a time axis."""
    panels = [[periods[0]]]
    for period in periods[1:]:
        last = panels[-1][-1]
        gap = timedelta()
        if isinstance(period.start, datetime) and isinstance(last.end, datetime):
            gap = period.start - last.end
        if period.filename != last.filename or gap > LONGEST_GAP * every:
            panels.append([])
        panels[-1].append(period)
    if len(panels) > MOST_PANELS:
        logger.warning(f"The plot shows the {MOST_PANELS} longest of {len(panels):,} separate stretches of time.")
    longest = sorted(range(len(panels)), key=lambda number: -len(panels[number]))[:MOST_PANELS]
    return [panels[number] for number in sorted(longest)]


def _seconds(scenes: Sequence[SceneTime], labels: Sequence[str]) -> np.ndarray:
    """In the order of `labels`. Scenes without a colour of their own are added together."""
    seconds = np.zeros(len(labels))
    for scene in scenes:
        seconds[labels.index(scene.label if scene.label in labels else _OTHER)] += scene.seconds
    return seconds


def _draw_overall(axes: Axes, scenes: Sequence[SceneTime], colours: dict[str, ColorType]) -> None:
    seconds = _seconds(scenes, list(colours))
    shares = seconds / seconds.sum()
    bars = axes.barh(range(len(colours)), shares, color=list(colours.values()))
    axes.bar_label(
        bars, [f"{share:.1%}  ({elapsed(time)})" for share, time in zip(shares, seconds, strict=True)], padding=4
    )
    # A rare scene's bar is too short to show its colour.
    margin = 0.04 * shares.max()
    axes.scatter([-margin / 2] * len(colours), range(len(colours)), 90, list(colours.values()), marker="s")
    axes.set_yticks(range(len(colours)), list(colours), parse_math=False)
    axes.set(xlim=(-margin, 1.25 * shares.max()), ylim=(len(colours) - 0.4, -0.6), xticks=[])
    axes.spines[:].set_visible(False)
    axes.tick_params(left=False)
    set_title(axes, f"Scenes in {elapsed(seconds.sum())} of audio")


def _draw_periods(axes: Axes, periods: Sequence[Period], colours: dict[str, ColorType]) -> None:
    times = np.array([time for period in periods for time in (period.start, period.end)])
    if periods[0].filename is None:
        edges, locator = date2num(times), AutoDateLocator()
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
        title = f"{periods[0].start} to {periods[-1].end}"
    else:
        unit, length = time_unit(times[-1])
        edges = times / length
        axes.set_xlabel(unit)
        title = periods[0].filename
    seconds = np.array([_seconds(period.scenes, list(colours)) for period in periods])
    shares = np.zeros((len(edges), len(colours)))  # zero from each end to the next start, which leaves gaps blank
    shares[::2] = seconds / seconds.sum(1, keepdims=True)
    axes.stackplot(edges, shares.T, colors=list(colours.values()), step="post", linewidth=0)
    axes.set(xlim=(edges[0], edges[-1]), ylim=(0, 1), ylabel="share of the period's audio")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    set_title(axes, f"{title} ({elapsed(seconds.sum())} of audio)")
