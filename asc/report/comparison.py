"""A comparison of settings, and its table in each format."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from asc.files import print_csv
from asc.report.tables import Table, escape_markdown, wrapped
from asc.report.wording import SYNTHETIC, cost_cells, points, points_interval, share_interval
from asc.text import duration

Format = Literal["table", "csv", "markdown", "latex"]
Row = dict[str, Any]

FILES: dict[str, Format] = {"comparison.csv": "csv", "comparison.md": "markdown", "comparison.tex": "latex"}
PLOT_FILE = "hours.png"
AMOUNTS = ("data.share", "data.subset")  # the settings that say how much is trained on


@dataclass(frozen=True)
class Comparison:
    """Several settings side by side. Printing it shows the table.

    Attributes:
        settings: The names of the settings that differ.
        rows: The values of those, the scores and the costs. `pandas.DataFrame` takes this list as it is.
        notes: What was scored, and how to read the table.
        path: The folder with the table in every format.
    """

    settings: list[str]
    rows: list[Row]
    notes: list[str]
    path: Path = field(repr=False)

    def __str__(self) -> str:
        return self.text("table")

    @property
    def varies_amount(self) -> bool:
        """Whether the rows were given different amounts of the training clips."""
        return any(name in self.settings for name in AMOUNTS) and len({*map(_hours, self.rows)}) > 1

    @property
    def files(self) -> list[str]:
        """The names of the files in `path`."""
        return [*FILES, PLOT_FILE] if self.varies_amount else list(FILES)

    def text(self, form: Format) -> str:
        """The table as `asc compare format=...` prints it. Only CSV has every column, unrounded."""
        if form == "csv":
            text = io.StringIO()
            print_csv(text, [list(self.rows[0]), *(list(row.values()) for row in self.rows)])
            return text.getvalue()
        table, notes = self._table()
        if form == "markdown":
            return "\n\n".join([table.markdown(), *map(escape_markdown, notes)]) + "\n"
        if form == "latex":
            comments = wrapped([r"Needs \usepackage{booktabs}.", *notes], "% ")
            return f"{comments}\n{table.latex(SYNTHETIC if SYNTHETIC in notes else '')}\n"
        return f"\n{table.terminal()}\n\n{wrapped(notes)}\n"

    def _table(self) -> tuple[Table, list[str]]:
        """A column that would say the same in every row becomes a note, or is left out."""
        rows, notes = self.rows, self.notes
        columns = {name: [row[name] for row in rows] for name in self.settings}
        if len({row["clips"] for row in rows}) > 1:
            columns["clips"] = [row["clips"] for row in rows]
        if any(row["verdict"] for row in rows):
            columns["verdict"] = [row["verdict"] for row in rows]
        text_columns = len(columns)
        if self.varies_amount:
            columns["hours"] = [_hours(row) for row in rows]
        columns["seeds"] = [str(row["seeds"]) for row in rows]
        columns["accuracy %"] = [_accuracy(row) for row in rows]
        columns["95% interval"] = [share_interval([row["low"], row["high"]]).rstrip("%") for row in rows]
        if "verdict" in columns:
            columns["points from the best"] = [_difference(row) for row in rows]
        columns["time"] = [duration(row["seconds"]) for row in rows]
        macs, weights = map(list, zip(*map(cost_cells, rows), strict=True))
        if len({*zip(macs, weights, strict=True)}) > 1:
            columns |= {"MACs per second": macs, "weights": weights}
        elif weights[0]:
            notes = [f"Each model has {weights[0]} of weights and {macs[0]} MACs per second of audio.", *notes]
        return Table(list(columns), list(zip(*columns.values(), strict=True)), text_columns), notes


def _hours(row: Row) -> str:
    return f"{row['hours']:.3g}"


def _accuracy(row: Row) -> str:
    deviation = "" if row["deviation"] is None else f" ± {100 * row['deviation']:.1f}"
    return f"{100 * row['accuracy']:.1f}{deviation}"


def _difference(row: Row) -> str:
    if row["difference"] is None:
        return ""
    return f"{points(row['difference'])} ({points_interval([row['difference_low'], row['difference_high']])})"
