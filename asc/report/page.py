"""`report.html`: the results as one page that loads nothing from anywhere."""

import base64
from typing import Any

import jinja2

from asc import text
from asc.report import figures, wording
from asc.report.papers import WANG
from asc.study.members import StudyPredictions

MOST_CLASSES_IN_MATRIX = 60
CONFUSIONS_SHOWN = 10


def render_report(name: str, results: dict[str, Any], ensemble: StudyPredictions) -> str:
    """The HTML of the report on the study called `name`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("asc.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "share": lambda value: "" if value is None else f"{value:.1%}",
        "share_interval": wording.share_interval,
        "points": wording.points,
        "points_interval": wording.points_interval,
        "cost_cells": wording.cost_cells,
        "counted": text.counted,
        "duration": text.duration,
        "image": lambda png: "data:image/png;base64," + base64.b64encode(png).decode(),
    }
    scored = results["scored_on"] is not None
    return environment.get_template("report.html").render(
        name=name,
        results=results,
        scored_on=wording.scored_on(results),
        headline=wording.headline(results) if scored else None,
        guessing=wording.guessing(results) if scored else None,
        cautions=wording.cautions(results) if scored else [],
        unit=results["groups"]["kind"] if scored else None,
        synthetic=wording.SYNTHETIC,
        show_matrix=len(results["labels"]) <= MOST_CLASSES_IN_MATRIX,
        confusions=_commonest_confusions(results) if scored else [],
        kernels=_kernel_members(results),
        calibration=figures.calibration_plot(results["calibration"]) if scored else None,
        costs=figures.cost_plots(results["costs"]),
        curves=[(member.name, figures.curves_plot(member)) for member in ensemble.members],
        example=ensemble.manifest.clips[0],
        features=figures.feature_images(ensemble),
    )


def _commonest_confusions(results: dict[str, Any]) -> list[tuple[str, str, int, float]]:
    labels = results["labels"]
    cells = [
        (labels[true], labels[predicted], count, count / sum(row))
        for true, row in enumerate(results["confusion"])
        for predicted, count in enumerate(row)
        if count and true != predicted
    ]
    return sorted(cells, key=lambda cell: -cell[2])[:CONFUSIONS_SHOWN]


def _kernel_members(results: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The members that differ in kernel, in the order of the second paper's Table I."""
    order = {kernel: place for place, kernel in enumerate(WANG["kernels"])}
    members = {name: member for name, member in results["members"].items() if "network.kernel" in member["axes"]}
    return dict(sorted(members.items(), key=lambda item: order.get(item[1]["axes"]["network.kernel"], len(order))))
