"""`report.html`: the results as one page that loads nothing from the network."""

import base64
from collections.abc import Mapping
from typing import Any

import jinja2

from asc import text
from asc.report import figures, wording
from asc.report.papers import WANG
from asc.report.players import Player
from asc.study.members import StudyPredictions

MOST_CLASSES_IN_MATRIX = 60
CONFUSIONS_SHOWN = 10


def render_report(
    name: str, results: dict[str, Any], players: Mapping[str, Player], ensemble: StudyPredictions | None = None
) -> str:
    """The HTML of the report called `name`. An evaluation has no `ensemble`, and so no sections on training."""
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
        opening=wording.headline(results, plain=True) if scored else None,
        guessing=wording.guessing(results) if scored else None,
        cautions=wording.cautions(results) if scored else [],
        unit=results["groups"]["kind"] if scored else None,
        synthetic=wording.SYNTHETIC,
        show_matrix=len(results["labels"]) <= MOST_CLASSES_IN_MATRIX,
        findings=wording.findings(results) if scored else [],
        confusions=wording.confusions(results)[:CONFUSIONS_SHOWN] if scored else [],
        players=players,
        kernels=_kernel_members(results),
        calibration=figures.calibration_plot(results["calibration"]) if scored else None,
        study=_study_figures(results, ensemble) if ensemble else None,
    )


def _study_figures(results: dict[str, Any], ensemble: StudyPredictions) -> dict[str, Any]:
    return {
        "costs": figures.cost_plots(results["costs"]),
        "curves": [(member.name, png) for member in ensemble.members if (png := figures.curves_plot(member))],
        "example": ensemble.manifest.clips[0],
        "features": figures.feature_images(ensemble),
    }


def _kernel_members(results: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The members that differ in kernel, in the order of the second paper's Table I."""
    order = {kernel: place for place, kernel in enumerate(WANG["kernels"])}
    members = {name: member for name, member in results["members"].items() if "network.kernel" in member["axes"]}
    return dict(sorted(members.items(), key=lambda item: order.get(item[1]["axes"]["network.kernel"], len(order))))
