"""Predictions as a table, CSV, JSON, a challenge submission or an Audacity label track."""

import csv
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from asc.console import print_table
from asc.files import class_columns, print_csv
from asc.inference.predictor import Segment, Verdict

SILENT = "(silent)"


class Answers(NamedTuple):
    labels: Sequence[str]
    verdicts: Mapping[Path, Verdict]
    system: int
    timeline: bool

    def rows(self, merge: bool = False) -> Iterator[tuple[Path, Segment]]:
        """Without a timeline, a recording is one segment."""
        for path, verdict in self.verdicts.items():
            if not self.timeline:
                verdict = Verdict([0, verdict.bounds[-1]], verdict.overall[None])
            segments = verdict.segments(self.labels, self.system)
            yield from ((path, segment) for segment in (merged(segments) if merge else segments))

    def times(self, segment: Segment) -> dict[str, float]:
        return {"start": round(segment.start, 3), "end": round(segment.end, 3)} if self.timeline else {}


def write(file: TextIO, form: str, answers: Answers) -> None:
    {"table": _table, "csv": _csv, "json": _json, "dcase": _dcase, "kaggle": _kaggle}[form](file, answers)


def merged(segments: Sequence[Segment]) -> Iterator[Segment]:
    """Neighbours with one label become one segment."""
    for label, group in groupby(segments, key=lambda segment: segment.label):
        same = list(group)
        heard = [segment.probabilities for segment in same if segment.probabilities is not None]
        yield Segment(same[0].start, same[-1].end, label, np.mean(heard, 0) if heard else None)


def audacity_labels(segments: Sequence[Segment]) -> str:
    return "".join(f"{one.start:.6f}\t{one.end:.6f}\t{one.label or SILENT}\n" for one in merged(segments))


def _table(file: TextIO, answers: Answers) -> None:
    rows = []
    for path, segment in answers.rows(merge=True):
        cells = [SILENT, "", "", ""]
        if segment.probabilities is not None:
            best = np.argsort(-segment.probabilities, kind="stable")[:2]
            cells = [text for one in best for text in (answers.labels[one], f"{segment.probabilities[one]:.0%}")]
        rows.append([str(path), *(f"{time:.1f}" for time in answers.times(segment).values()), *cells])
    header = ["file", *["start (s)", "end (s)"] * answers.timeline, "scene", "probability", "runner-up", "probability"]
    print_table(header, rows, text_columns=len(header), file=file)


def _csv(file: TextIO, answers: Answers) -> None:
    blanks = [""] * len(answers.labels)
    columns = ["filename", "start", "end", "label"] if answers.timeline else ["filename", "label"]
    print_csv(file, [columns + class_columns(answers.labels, columns)])
    print_csv(
        file,
        (
            [str(path), *answers.times(one).values(), one.label, *(_rounded(one) or blanks)]
            for path, one in answers.rows()
        ),
    )


def _json(file: TextIO, answers: Answers) -> None:
    rows = [
        {"filename": str(path), **answers.times(one), "label": one.label}
        | {"probabilities": dict(zip(answers.labels, _rounded(one), strict=False)) or None}
        for path, one in answers.rows()
    ]
    print(json.dumps(rows, indent=2, ensure_ascii=False), file=file)


# A scorer matches submissions letter for letter, so these two are not escaped for spreadsheets.
def _dcase(file: TextIO, answers: Answers) -> None:
    file.writelines(f"audio/{path.name}\t{segment.label}\n" for path, segment in answers.rows())


def _kaggle(file: TextIO, answers: Answers) -> None:
    rows = ([path.stem, segment.label] for path, segment in answers.rows())
    csv.writer(file, lineterminator="\n").writerows([["Id", "Scene_label"], *rows])


def _rounded(segment: Segment) -> list[float]:
    return [] if segment.probabilities is None else segment.probabilities.round(6).tolist()
