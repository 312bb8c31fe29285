"""A summary as a table, CSV or JSON."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import TextIO

from asc.files import print_csv
from asc.inference.clock import elapsed
from asc.inference.summary import SceneTime, Summary
from asc.text import table


def write(file: TextIO, form: str, summary: Summary) -> None:
    """`form` is table, csv or json."""
    if form == "table":
        _table(file, summary)
        return
    rows = [row | {"share": round(row["share"], 6)} for row in summary.rows()]
    if form == "csv":
        print_csv(file, [list(rows[0]), *(list(row.values()) for row in rows)])
    else:
        print(json.dumps(rows, indent=2, ensure_ascii=False, default=datetime.isoformat), file=file)


def _table(file: TextIO, summary: Summary) -> None:
    """The overall times come last, where they stay on the screen."""
    header, rows = ["scene", "time", "share"], []
    for period in summary.periods():
        start = (
            str(period.start) if isinstance(period.start, datetime) else f"{period.filename} {elapsed(period.start)}"
        )
        rows += [[start, *_cells(scene)] for scene in period.scenes]
    if rows:
        print(table(["period", *header], rows, text_columns=2), end="\n\n", file=file)
    print(table(header, _with_total(summary.overall())), file=file)


def _with_total(scenes: Sequence[SceneTime]) -> list[list[str]]:
    total = SceneTime("(all)", sum(scene.seconds for scene in scenes), 1)
    return [_cells(scene) for scene in (*scenes, total)]


def _cells(scene: SceneTime) -> list[str]:
    return [scene.label, elapsed(scene.seconds, tenths=True), f"{scene.share:.1%}"]
