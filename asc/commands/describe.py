"""What several commands say about runs."""

from collections.abc import Sequence
from typing import Any

from asc.console import duration, print_table
from asc.scoring.groups import group_facts
from asc.scoring.wording import SYNTHETIC, cost_cells, group_cautions, share_interval
from asc.study.folder import Study


def print_runs(study: Study, names: Sequence[str]) -> None:
    rows = []
    for run in map(study.run, names):
        record = run.record if run.finished else {"accuracy": {}}
        scores = [
            f"{record['accuracy'][split]:.1%}" if split in record["accuracy"] else "" for split in ("val", "test")
        ]
        rows.append([run.name, run.state, *scores, duration(record["seconds"]) if run.finished else ""])
    print(f"\nRuns of {study}\n")
    print_table(["run", "state", "val accuracy", "test accuracy", "time"], rows, text_columns=2)
    manifest = study.manifest
    scored = manifest.test if manifest.has_test_labels else manifest.train("all")
    for line in group_cautions(group_facts(manifest, scored), manifest.has_test_labels):
        print(f"\n{line}")
    if manifest.synthetic:
        print(f"\n{SYNTHETIC}")


def print_costs(costs: Sequence[dict[str, Any]], synthetic: bool) -> None:
    rows = [
        [one["name"], one["kind"], f"{one['accuracy']:.1%}", share_interval(one["interval"]), *cost_cells(one)]
        for one in costs
    ]
    print()
    print_table(["name", "kind", "accuracy", "95% interval", "multiply-adds a second", "weights"], rows, text_columns=2)
    if synthetic:
        print(f"\n{SYNTHETIC}")
