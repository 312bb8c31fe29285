"""Predictions as a table, CSV, JSON, a challenge submission or an Audacity label track."""

import csv
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from asc.errors import some_of
from asc.files import class_columns, print_csv
from asc.inference.prediction import SILENT, Prediction, Segment
from asc.text import table


class Predictions(NamedTuple):
    """What is to be written: one system's predictions by file, for whole recordings or as timelines."""

    labels: Sequence[str]
    by_file: Mapping[Path, Prediction]
    system: int
    timeline: bool

    def rows(self, merge: bool = False) -> Iterator[tuple[Path, Segment]]:
        """Without a timeline, a recording is one segment."""
        for path, prediction in self.by_file.items():
            if self.timeline:
                segments = prediction.segments(self.labels, self.system)
            else:
                segments = [prediction.whole(self.labels, self.system)]
            yield from ((path, segment) for segment in (merged(segments) if merge else segments))

    def mixtures(self) -> dict[Path, dict[str, float]]:
        """The shares of the scenes in each recording that gets one label although it holds several."""
        if self.timeline:
            return {}
        shares = {path: prediction.mixture(self.labels, self.system) for path, prediction in self.by_file.items()}
        return {path: mixture for path, mixture in shares.items() if mixture}

    def times(self, segment: Segment) -> dict[str, float]:
        """Its start and end in seconds, in a timeline."""
        return {"start": round(segment.start, 3), "end": round(segment.end, 3)} if self.timeline else {}


def write(file: TextIO, form: str, predictions: Predictions) -> None:
    """`form` is table, csv, json, dcase or kaggle."""
    {"table": _table, "csv": _csv, "json": _json, "dcase": _dcase, "kaggle": _kaggle}[form](file, predictions)


def merged(segments: Sequence[Segment]) -> Iterator[Segment]:
    """Neighbours with one label become one segment."""
    for label, group in groupby(segments, key=lambda segment: segment.label):
        same = list(group)
        heard = [segment.probabilities for segment in same if segment.probabilities is not None]
        yield Segment(same[0].start, same[-1].end, label, np.mean(heard, 0) if heard else None)


def audacity_labels(segments: Sequence[Segment]) -> str:
    """A label track."""
    return "".join(f"{one.start:.6f}\t{one.end:.6f}\t{one.label or SILENT}\n" for one in merged(segments))


def _table(file: TextIO, predictions: Predictions) -> None:
    rows, mixtures = [], predictions.mixtures()
    for path, segment in predictions.rows(merge=True):
        cells = [SILENT, "", "", ""]
        if segment.probabilities is not None:
            best = np.argsort(-segment.probabilities, kind="stable")[:2]
            cells = [text for one in best for text in (predictions.labels[one], f"{segment.probabilities[one]:.0%}")]
        if mixtures:
            cells.append(_mixture_note(mixtures[path]) if path in mixtures else "")
        rows.append([str(path), *(f"{time:.1f}" for time in predictions.times(segment).values()), *cells])
    times = ["start (s)", "end (s)"] if predictions.timeline else []
    header = ["file", *times, "scene", "probability", "runner-up", "probability"]
    if mixtures:
        header.append("note")
    print(table(header, rows, text_columns=len(header)), file=file)


def _mixture_note(shares: Mapping[str, float]) -> str:
    return "mixed, by time: " + some_of((f"{label} {share:.0%}" for label, share in shares.items()), 3)


def _csv(file: TextIO, predictions: Predictions) -> None:
    blanks = [""] * len(predictions.labels)
    columns = ["filename", "start", "end", "label"] if predictions.timeline else ["filename", "label"]
    print_csv(file, [columns + class_columns(predictions.labels, columns)])
    print_csv(
        file,
        (
            [str(path), *predictions.times(one).values(), one.label, *(_rounded(one) or blanks)]
            for path, one in predictions.rows()
        ),
    )


def _json(file: TextIO, predictions: Predictions) -> None:
    rows = [
        {"filename": str(path), **predictions.times(one), "label": one.label}
        | {"probabilities": dict(zip(predictions.labels, _rounded(one), strict=False)) or None}
        for path, one in predictions.rows()
    ]
    print(json.dumps(rows, indent=2, ensure_ascii=False), file=file)


# A scorer matches submissions letter for letter, so these two are not escaped for spreadsheets.
def _dcase(file: TextIO, predictions: Predictions) -> None:
    file.writelines(f"audio/{path.name}\t{segment.label}\n" for path, segment in predictions.rows())


def _kaggle(file: TextIO, predictions: Predictions) -> None:
    rows = ([path.stem, segment.label] for path, segment in predictions.rows())
    csv.writer(file, lineterminator="\n").writerows([["Id", "Scene_label"], *rows])


def _rounded(segment: Segment) -> list[float]:
    return [] if segment.probabilities is None else segment.probabilities.round(6).tolist()
