"""`asc export --int8`: calibrating a graph, and scoring it beside the float model."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asc import hardware
from asc.errors import AscError
from asc.inference.engine import Combination, Engine
from asc.inference.onnx.engine import OnnxEngine
from asc.inference.onnx.export import Exporter
from asc.inference.onnx.int8 import quantised
from asc.inference.trained_on import hashed
from asc.progress import progress
from asc.text import counted
from asc.workflows.model_corpus import ModelCorpus

MOST_POINTS_LOST = 2
CALIBRATION_CLIPS, MOST_SCORED_CLIPS = 32, 1000


class Comparison(NamedTuple):
    """How many of some clips each form of a model gets right."""

    clips: int
    right_in_float: int
    right_in_int8: int
    changed: int  # labels
    held_out: bool
    by_fold: bool  # each clip was given only to the models that held it out

    @property
    def points_lost(self) -> float:
        """Training clips are easy, so among those every changed label counts as a loss."""
        return 100 * (self.right_in_float - self.right_in_int8 if self.held_out else self.changed) / self.clips

    def __str__(self) -> str:
        changes = f"int8 changes {counted(self.changed, 'label')}"
        if not self.held_out:
            return (
                f"The model has no held-out clips, so no accuracy is known. Of {counted(self.clips, 'training clip')}, "
                f"{changes}. To score it, name other recordings with --data."
            )
        method = ", each by the mean of its fold's models" if self.by_fold else ""
        return (
            f"Accuracy on {counted(self.clips, 'held-out clip')}{method}: {self.right_in_int8 / self.clips:.1%} in "
            f"int8, {self.right_in_float / self.clips:.1%} in float; {changes}."
        )


def export_int8(exporter: Exporter, model_file: Path, data: str | None) -> tuple[bytes, Comparison]:
    """The file and its score. Raises `AscError` if it loses too much. `data` takes the place of the study's corpus."""
    corpus = ModelCorpus(model_file, exporter.contents, exporter.source.trained_on, data)
    order = np.random.default_rng(0).permutation(len(corpus.targets))
    if not corpus.known.any():  # none of this is training audio, so a quarter of the groups stands in for it
        groups = list(dict.fromkeys(corpus.groups[order]))
        corpus.known[:] = np.isin(corpus.groups, groups[: max(len(groups) // 4, 1)])
    training = order[corpus.known[:, order].any(0) & ~corpus.withheld[order]]
    clips = {
        number: (waveform, rate) for number, waveform, rate, _ in _read(exporter, corpus, training[:CALIBRATION_CLIPS])
    }
    taken: dict[str, list[int]] = {}
    for committee, known in zip(exporter.system.committees, corpus.known, strict=True):
        taken |= {name: [number for number in clips if known[number]] for name in committee}
    if not all(taken.values()):
        raise AscError("--int8 found no training clips with sound to calibrate on.")

    content = exporter.assemble(quantised(exporter.trace(), clips, exporter.contents.clip_seconds, taken))
    comparison = _compare(exporter, OnnxEngine(content, "The graph"), corpus, order)
    if comparison.points_lost > MOST_POINTS_LOST:
        raise AscError(
            f"{comparison} That loses more than {MOST_POINTS_LOST} points, so no file was written. Leave out --int8."
        )
    return content, comparison


def _compare(exporter: Exporter, int8: Engine, corpus: ModelCorpus, order: np.ndarray) -> Comparison:
    """On clips that no model knows; without those, on each fold by its own models; and else on training clips."""
    system, unheard = exporter.system, ~corpus.known[:, order]
    unheard_by_all = unheard.all(0) & (
        corpus.in_test_split[order] if system.forest else True
    )  # a forest knows the folds
    held_out, by_fold = bool(unheard.any()), bool(unheard.any() and not unheard_by_all.any())
    if by_fold:
        numbers = order[unheard.any(0)]
    elif held_out:
        numbers = order[unheard_by_all]
    else:
        numbers = order[::-1]  # those of the calibration come last
    numbers = numbers[:MOST_SCORED_CLIPS]

    def classify(clip: tuple[int, np.ndarray, int, str]) -> list[int]:
        number, waveform, rate, _ = clip
        # Not by the forest, which has been fitted on these very clips.
        judge = Combination(committees=[system.committees[corpus.known[:, number].argmin()]]) if by_fold else system
        answers = [engine.classify(waveform, rate, [judge]).probabilities for engine in (exporter.source, int8)]
        advance(1)
        return [corpus.targets[number], *(int(one.argmax()) for one in answers)]

    clips = _read(exporter, corpus, numbers)
    if held_out and not by_fold:  # a copy of a training clip, under another name, is not held out
        clips = (clip for clip in clips if hashed(clip[3]) not in exporter.source.trained_on.clips)
    with progress("Scoring", len(numbers)) as advance:
        rows = list(hardware.map_on_cores(classify, clips, 4))
    if not rows:
        raise AscError("--int8 found no clips to score: they are silent, or copies of training clips.")
    truth, in_float, in_int8 = np.array(rows).T
    right_in_float, right_in_int8 = int((in_float == truth).sum()), int((in_int8 == truth).sum())
    return Comparison(len(rows), right_in_float, right_in_int8, int((in_float != in_int8).sum()), held_out, by_fold)


def _read(exporter: Exporter, corpus: ModelCorpus, numbers: np.ndarray) -> Iterator[tuple[int, np.ndarray, int, str]]:
    for number, waveform, rate, found in corpus.read(numbers.tolist()):
        if exporter.channels == 2 and (waveform.shape[1] != 2 or found.dual_mono):
            raise AscError(f"{corpus.name(number)} is not stereo, as this model needs it.")
        yield number, waveform, rate, found.digest
