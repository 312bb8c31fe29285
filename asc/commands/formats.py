"""Predictions as a table, CSV, JSON, a challenge submission or an Audacity label track."""

import csv
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from asc.errors import some_of
from asc.files import class_columns, print_csv
from asc.inference.prediction import SILENT, UNKNOWN, Prediction, Segment
from asc.text import table


class Predictions(NamedTuple):
    """What is to be written: one system's predictions by file, for whole recordings or as timelines."""

    labels: Sequence[str]
    by_file: Mapping[Path, Prediction]
    system: int
    timeline: bool

    def rows(self) -> Iterator[tuple[Path, Segment]]:
        """Without a timeline, a recording is one segment."""
        for path, prediction in self._shown():
            yield from ((path, segment) for segment in prediction.segments(self.labels, self.system))

    def marked_rows(self) -> Iterator[tuple[Path, Segment, bool]]:
        """The same with neighbours merged, and whether each is unlike the training audio."""
        for path, prediction in self._shown():
            marked = zip(
                prediction.segments(self.labels, self.system), prediction.novelty[:, self.system] > 1, strict=True
            )
            for is_unlike, group in groupby(marked, key=lambda pair: pair[1]):
                yield from ((path, segment, is_unlike) for segment in merged([segment for segment, _ in group]))

    def mixtures(self) -> dict[Path, dict[str, float]]:
        """The shares of the scenes in each recording that gets one label although it holds several."""
        if self.timeline:
            return {}
        shares = {path: prediction.mixture(self.labels, self.system) for path, prediction in self.by_file.items()}
        return {path: mixture for path, mixture in shares.items() if mixture}

    def times(self, segment: Segment) -> dict[str, float]:
        """Its start and end in seconds, in a timeline."""
        return {"start": round(segment.start, 3), "end": round(segment.end, 3)} if self.timeline else {}

    def _shown(self) -> Iterator[tuple[Path, Prediction]]:
        return ((path, one if self.timeline else one.as_one_clip()) for path, one in self.by_file.items())


def write(file: TextIO, form: str, predictions: Predictions) -> None:
    """`form` is table, csv, json, dcase, dcase2024 or kaggle."""
    writers = {"table": _table, "csv": _csv, "json": _json, "dcase": _dcase, "dcase2024": _dcase2024, "kaggle": _kaggle}
    writers[form](file, predictions)


def merged(segments: Sequence[Segment]) -> Iterator[Segment]:
    """Neighbours with one label become one segment."""
    for label, group in groupby(segments, key=lambda segment: segment.label):
        same = list(group)
        heard = [segment.probabilities for segment in same if segment.probabilities is not None]
        yield Segment(same[0].start, same[-1].end, label, np.mean(heard, 0) if heard else None)


def audacity_labels(segments: Sequence[Segment]) -> str:
    """A label track."""
    return "".join(f"{one.start:.6f}\t{one.end:.6f}\t{one.label or SILENT}\n" for one in merged(segments))


def embeddings_file(by_file: Mapping[Path, Prediction]) -> bytes:
    """An .npz file with the arrays `filename`, `start` and `embedding`, a row per clip. It needs no pickle."""
    known = {
        str(path): (one.bounds[:-1], one.embeddings) for path, one in by_file.items() if one.embeddings is not None
    }
    names = [name for name, (starts, _) in known.items() for _ in starts]
    starts = [start for starts, _ in known.values() for start in starts]
    embeddings = np.concatenate([rows for _, rows in known.values()] or [np.empty((0, 0), np.float32)])
    buffer = io.BytesIO()
    np.savez(buffer, filename=np.array(names, str), start=np.array(starts, float), embedding=embeddings)
    return buffer.getvalue()


def _table(file: TextIO, predictions: Predictions) -> None:
    rows, notes, mixtures = [], [], predictions.mixtures()
    for path, segment, is_unlike in predictions.marked_rows():
        cells = [SILENT, "", "", ""]
        if segment.probabilities is not None:
            best = np.argsort(-segment.probabilities, kind="stable")[:2]
            cells = [text for one in best for text in (predictions.labels[one], f"{segment.probabilities[one]:.0%}")]
            if segment.label == UNKNOWN and cells[0] != UNKNOWN:  # the likeliest class becomes the runner-up
                cells = [UNKNOWN, "", *cells[:2]]
        rows.append([str(path), *(f"{time:.1f}" for time in predictions.times(segment).values()), *cells])
        remarks = ["unlike the training audio"] if is_unlike else []
        if path in mixtures:
            remarks.append(_mixture_note(mixtures[path]))
        notes.append("; ".join(remarks))
    times = ["start (s)", "end (s)"] if predictions.timeline else []
    header = ["file", *times, "scene", "probability", "runner-up", "probability"]
    if any(notes):
        header.append("note")
        rows = [[*row, note] for row, note in zip(rows, notes, strict=True)]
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


# A scorer matches submissions letter for letter, so these three are not escaped for spreadsheets.
def _dcase(file: TextIO, predictions: Predictions) -> None:
    file.writelines(f"audio/{path.name}\t{segment.label}\n" for path, segment in predictions.rows())


def _dcase2024(file: TextIO, predictions: Predictions) -> None:
    rows = ([path.name, segment.label, *_rounded(segment)] for path, segment in predictions.rows())
    writer = csv.writer(file, delimiter="\t", lineterminator="\n")
    writer.writerows([["filename", "scene_label", *predictions.labels], *rows])


def _kaggle(file: TextIO, predictions: Predictions) -> None:
    rows = ([path.stem, segment.label] for path, segment in predictions.rows())
    csv.writer(file, lineterminator="\n").writerows([["Id", "Scene_label"], *rows])


def _rounded(segment: Segment) -> list[float]:
    return [] if segment.probabilities is None else segment.probabilities.round(6).tolist()
