"""A table of text for a terminal, Markdown or LaTeX. Whatever a cell holds stays text."""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from asc.text import printable, table

WIDTH = 100
_WIDEST_CELL = 90
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$@]")
_LATEX = {character: "\\" + character for character in "#$%&_{}"}
_LATEX |= {
    character: "{" + character + "}" for character in "[]*"
}  # a rule or a line break would take these as its own
_LATEX |= {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", "±": r"$\pm$"}


class Table(NamedTuple):
    """The first `text_columns` hold text, and the others numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int

    def terminal(self) -> str:
        """Within `WIDTH`. Columns that do not fit continue below, and the rows are then numbered."""
        columns = [[_clipped(cell) for cell in column] for column in zip(self.header, *self.rows, strict=True)]
        widths = [max(map(cell_len, column)) + 2 for column in columns]
        if sum(widths) - 2 <= WIDTH:
            return _side_by_side(columns, self.text_columns)
        numbers = ["#", *(str(number) for number in range(1, len(self.rows) + 1))]
        blocks: list[list[int]] = [[]]
        for place, width in enumerate(widths):
            if len(numbers[-1]) + sum(widths[other] for other in blocks[-1]) + width > WIDTH:
                blocks.append([])
            blocks[-1].append(place)
        parts = []
        for block in blocks:
            text_columns = 1 + sum(place < self.text_columns for place in block)
            parts.append(_side_by_side([numbers, *(columns[place] for place in block)], text_columns))
        return "\n\n".join(parts)

    def markdown(self) -> str:
        """A pipe table."""
        header, *rows = ([escape_markdown(cell) for cell in row] for row in (self.header, *self.rows))
        rule = ["---"] * self.text_columns + ["---:"] * (len(header) - self.text_columns)
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))

    def latex(self, footnote: str = "") -> str:
        """A `tabular`, which needs the booktabs package."""
        header = " & ".join(map(_latex_text, self.header))
        rows = [
            " & ".join([*map(_latex_text, row[: self.text_columns]), *map(_latex_number, row[self.text_columns :])])
            for row in self.rows
        ]
        alignment = "l" * self.text_columns + "r" * (len(self.header) - self.text_columns)
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", rf"{header} \\", r"\midrule"]
        lines += [*(rf"{row} \\" for row in rows), r"\bottomrule"]
        if footnote:
            lines.append(rf"\multicolumn{{{len(self.header)}}}{{l}}{{\footnotesize {_latex_text(footnote)}}} \\")
        return "\n".join([*lines, r"\end{tabular}"])


def wrapped(sentences: Sequence[str], prefix: str = "") -> str:
    """Each starts a line, and is broken to fit `WIDTH`."""
    wrapper = textwrap.TextWrapper(WIDTH, initial_indent=prefix, subsequent_indent=prefix, break_on_hyphens=False)
    return "\n".join(wrapper.fill(printable(sentence)) for sentence in sentences)


def escape_markdown(text: str) -> str:
    """So that it makes no link, markup, formula or further cell."""
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def _side_by_side(columns: Sequence[Sequence[str]], text_columns: int) -> str:
    header, *rows = zip(*columns, strict=True)
    return table(header, rows, text_columns)


def _clipped(cell: str) -> str:
    cell = printable(cell)
    return cell if cell_len(cell) <= _WIDEST_CELL else set_cell_size(cell, _WIDEST_CELL - 3) + "..."


def _latex_text(text: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in printable(text))
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens would join to a dash


def _latex_number(text: str) -> str:
    return _latex_text(text).replace("-", "$-$")
