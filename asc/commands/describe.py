"""What the commands print about runs, results and costs."""

from collections.abc import Sequence
from statistics import mean
from typing import TYPE_CHECKING, Any

from asc.data.group_facts import group_facts
from asc.errors import AscError
from asc.report.tables import Table, wrapped
from asc.report.wording import (
    SYNTHETIC,
    cautions,
    cost_cells,
    findings,
    group_cautions,
    guessing,
    headline,
    points,
    points_interval,
    scored_on,
    share_interval,
)
from asc.study.differing import Configured, differing_settings
from asc.study.folder import Study
from asc.text import duration, printable, table

if TYPE_CHECKING:  # it imports torch, which `asc status` should not wait for
    from asc.workflows.train import Trained


def print_training(trained: "Trained") -> None:
    """A table of the runs, or for several studies a row for each. Failures end the command."""
    if len(trained.jobs) > 1:
        _print_studies(trained)
    else:
        print_runs(trained.studies[0], [job.settings.name for job in trained.jobs[0]])
    if trained.failures:
        raise AscError(trained.describe_failures())


def _print_studies(trained: "Trained") -> None:
    shared = [Configured(jobs[0].settings.shared, jobs[0].shared_overrides) for jobs in trained.jobs]
    labels, rows = differing_settings(shared), []
    for label, jobs in zip(labels, trained.jobs, strict=True):
        records = [job.run.record for job in jobs if job.run.finished]
        val, test = [one.val_accuracy for one in records], [one.test_accuracy for one in records]
        done, seconds = f"{len(records)} of {len(jobs)}", sum(record.seconds for record in records)
        rows.append([*label.values(), done, _mean_share(val), _mean_share(test), duration(seconds)])
    header = [*labels[0], "runs done", "val accuracy", "test accuracy", "time"]
    print(f"\n{len(rows)} studies, with the mean accuracy and the total time of their runs\n")
    print(Table(header, rows, len(labels[0])).terminal())
    for line in dict.fromkeys(line for study in trained.studies for line in _cautions(study)):
        print(f"\n{wrapped([line])}")


def _mean_share(scores: Sequence[float | None]) -> str:
    known = [score for score in scores if score is not None]
    return f"{mean(known):.1%}" if known else ""


def print_runs(study: Study, names: Sequence[str]) -> None:
    """The state, accuracy and time of each."""
    rows = []
    for run in map(study.run, names):
        cells = ["", "", ""]
        if run.finished:
            scores = run.record.val_accuracy, run.record.test_accuracy
            cells = [*("" if score is None else f"{score:.1%}" for score in scores), duration(run.record.seconds)]
        rows.append([run.name, run.state, *cells])
    print(f"\nRuns of {study}\n")
    print(table(["run", "state", "val accuracy", "test accuracy", "time"], rows, text_columns=2))
    for line in _cautions(study):
        print(f"\n{line}")


def _cautions(study: Study) -> list[str]:
    manifest = study.manifest
    scored = manifest.test if manifest.has_test_labels else manifest.training_split
    lines = group_cautions(group_facts(manifest, scored), manifest.has_test_labels)
    return [*lines, SYNTHETIC] if manifest.synthetic else lines


def print_costs(costs: Sequence[dict[str, Any]], synthetic: bool) -> None:
    """Rows of `costs` in results.json."""
    rows = [
        [one["name"], one["kind"], f"{one['accuracy']:.1%}", share_interval(one["interval"]), *cost_cells(one)]
        for one in costs
    ]
    print()
    print(table(["name", "kind", "accuracy", "95% interval", "MACs per second", "weights"], rows, text_columns=2))
    if synthetic:
        print(f"\n{SYNTHETIC}")


def print_results(results: dict[str, Any]) -> None:
    """The headline and the tables of `results.json`."""
    print(f"\n{scored_on(results)}")
    if results["scored_on"]:
        for line in [" ".join(headline(results)), guessing(results), *findings(results), *cautions(results)]:
            print(printable(line))
    for kind in ("system", "member"):
        rows = [
            [
                name,
                f"{score['accuracy']:.1%}",
                share_interval(score["interval"]),
                f"{score['class_averaged_accuracy']:.1%}",
                f"{score['log_loss']:.3f}",
            ]
            for name, score in results[f"{kind}s"].items()
        ]
        if rows:
            print()
            print(table([kind, "accuracy", "95% interval", "class-averaged", "log loss"], rows))
    if results["scored_on"] and results["unscored_systems"]:
        print(
            f"\nAlso in the model file, with no held-out clips to score them: {', '.join(results['unscored_systems'])}."
        )
    if results["comparisons"]:
        print()
        rows = [
            [one["question"], one["verdict"], points(one["difference"]), points_interval(one["interval"])]
            for one in results["comparisons"]
        ]
        print(table(["question", "answer", "points", "95% interval"], rows, text_columns=2))
        if all(one["seeds"] == 1 for one in results["comparisons"]):
            print("\nThese intervals leave out the spread between seeds. To include it, train with seed=0,1,2.")
    if paper := results.get("paper"):
        print(f"\nTheirs, not measured here: {paper['source']}, on {paper['split']}.\n")
        print(
            table(
                ["their system", "their accuracy"], [[key, f"{value:.1%}"] for key, value in paper["systems"].items()]
            )
        )
    if results["synthetic"]:
        print(f"\n{SYNTHETIC}")
