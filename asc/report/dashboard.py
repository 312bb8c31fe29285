"""What an ensemble and a comparison log to W&B, and the saved workspace that shows a study."""

import io
from pathlib import Path
from typing import Any

from asc.errors import require_extra
from asc.report import figures
from asc.report.comparison import Comparison
from asc.study.settings import Tracking
from asc.study.tracking import tracked

_CONFUSION_CHART = "wandb/confusion_matrix/v1"
_CONFUSION_FIELDS = {name: name for name in ("Actual", "Predicted", "nPredictions")}


def log_ensemble(tracking: Tracking, folder: Path, study: str, results: dict[str, Any]) -> None:
    """Log the tables and plots of `results` as one W&B run in the study's group, with its files in `folder`."""
    config = {key: results[key] for key in ("data", "synthetic", "scored_on", "default_system")}
    tags = ["synthetic"] if results["synthetic"] else []
    with tracked(tracking, folder, name="ensemble", group=study, job_type="ensemble", tags=tags, config=config) as run:
        if results["scored_on"]:
            run.log(_tables(results) | _plots(results))
            run.summary.update({f"accuracy/{name}": score["accuracy"] for name, score in results["systems"].items()})


def log_comparison(tracking: Tracking, comparison: Comparison, plot: bytes | None) -> None:
    """Log its table, and the plot of accuracy against hours, as one W&B run with its files in its folder."""
    import PIL.Image
    import wandb

    rows = comparison.rows
    config = {"settings": comparison.settings, "studies": list(dict.fromkeys(row["study"] for row in rows))}
    tags = ["synthetic"] if any(row["synthetic"] for row in rows) else []
    with tracked(tracking, comparison.path, name="compare", job_type="compare", tags=tags, config=config) as run:
        logged: dict[str, Any] = {"comparison": wandb.Table(list(rows[0]), [list(row.values()) for row in rows])}
        if plot:
            logged["hours"] = wandb.Image(PIL.Image.open(io.BytesIO(plot)))
        run.log(logged)


def _tables(results: dict[str, Any]) -> dict[str, Any]:
    import wandb

    scores = [
        [name, kind, score["accuracy"], *score["interval"], score["class_averaged_accuracy"], score["log_loss"]]
        for kind in ("system", "member")
        for name, score in results[f"{kind}s"].items()
    ]
    answers = [[one["question"], one["verdict"], one["difference"], *one["interval"]] for one in results["comparisons"]]
    parts = [
        [column, value, part["clips"], part["accuracy"], *part["interval"]]
        for column, table in [("class", results["classes"]), *results["breakdowns"].items()]
        for value, part in table.items()
    ]
    return {
        "scores": wandb.Table(["name", "kind", "accuracy", "low", "high", "class_averaged", "log_loss"], scores),
        "comparisons": wandb.Table(["question", "answer", "difference", "low", "high"], answers),
        "breakdowns": wandb.Table(["by", "value", "clips", "accuracy", "low", "high"], parts),
    }


def _plots(results: dict[str, Any]) -> dict[str, Any]:
    import PIL.Image
    import wandb

    labels = results["labels"]
    cells = [
        [labels[true], labels[predicted], count]
        for true, row in enumerate(results["confusion"])
        for predicted, count in enumerate(row)
        if count or true == predicted
    ]
    table = wandb.Table(list(_CONFUSION_FIELDS), cells)
    return {
        "confusion": wandb.plot_table(_CONFUSION_CHART, table, _CONFUSION_FIELDS, {"title": results["default_system"]}),
        "calibration": wandb.Image(PIL.Image.open(io.BytesIO(figures.calibration_plot(results["calibration"])))),
    }


def build_workspace(entity: str, project: str, study: str) -> Any:
    """A workspace that shows one study's runs. Nothing is sent until its `save` is called."""
    require_extra("dashboard", "The dashboard", "wandb_workspaces")
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as workspaces

    curves = [
        panels.LinePlot(
            title=f"{metric}: mean and range over folds",
            x="epoch",
            y=[metric],
            groupby=panels.Config("member"),
            groupby_aggfunc="mean",
            groupby_rangefunc="minmax",
        )
        for metric in ("train/loss", "val/loss", "val/accuracy")
    ]
    bars = [
        panels.BarPlot(
            title=f"Validation accuracy by {setting}",
            metrics=["final/val_accuracy"],
            groupby=panels.Config(setting),
            groupby_aggfunc="mean",
            groupby_rangefunc="minmax",
        )
        for setting in ("channels", "cropping", "member")
    ]
    ensemble = [
        *(panels.WeavePanelSummaryTable(table_name=name) for name in ("scores", "comparisons", "breakdowns")),
        panels.CustomChart(
            query={"summaryTable": {"tableKey": "confusion_table"}},
            chart_name=_CONFUSION_CHART,
            chart_fields=_CONFUSION_FIELDS,
            chart_strings={"title": "Confusion matrix"},
        ),
        panels.MediaBrowser(media_keys=["calibration"]),
    ]
    sections: dict[str, Any] = {"Ensemble": ensemble, "Accuracy": bars, "Curves": curves}
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=study,
        sections=[workspaces.Section(name=name, panels=content, is_open=True) for name, content in sections.items()],
        settings=workspaces.WorkspaceSettings(max_runs=100),
        runset_settings=workspaces.RunsetSettings(filters=workspaces.And(workspaces.Metric("Group") == study)),
    )
