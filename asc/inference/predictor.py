"""`asc.load`: a model file as a classifier of recordings of any length."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, overload

import numpy as np
import torch

from asc import hardware
from asc.audio.channels import is_dual_mono, pick, repair
from asc.audio.waveform import is_silent
from asc.audio.windows import cut_clips
from asc.console import note
from asc.errors import AscError
from asc.inference.engine import Engine
from asc.inference.model_file import Combination, read_for_use
from asc.inference.recording import Audio, as_batch, check_rate_is_used, name_of, open_recording
from asc.study.sources import find_model_file, note_runs_left_out

_CLIPS_AT_ONCE = 4  # more cores go to each clip instead, so that memory does not depend on the machine


class Segment(NamedTuple):
    """A stretch of a recording. Where it is silent it has no label and no probabilities."""

    start: float
    end: float
    label: str | None
    probabilities: np.ndarray | None


class Verdict(NamedTuple):
    """A recording's clips, with each system's probabilities."""

    bounds: list[float]  # seconds: one more than there are clips
    probabilities: np.ndarray  # (clips, systems, classes); NaN in silence

    @property
    def overall(self) -> np.ndarray:
        return np.nanmean(self.probabilities, 0)

    def segments(self, labels: Sequence[str], system: int = 0) -> list[Segment]:
        return [
            Segment(start, end, None, None) if np.isnan(row[0]) else Segment(start, end, labels[row.argmax()], row)
            for start, end, row in zip(self.bounds, self.bounds[1:], self.probabilities[:, system], strict=False)
        ]


class _Piece(NamedTuple):
    number: int
    name: str
    sample_rate: int
    end: float
    waveform: np.ndarray


class _Outcome(NamedTuple):
    name: str
    end: float
    probabilities: np.ndarray
    lack: str | None  # why it is not stereo, where the model wants that


class Predictor:
    """Takes a path, or a waveform with its sample rate. A list of them, or a 3-D array, is a batch."""

    def __init__(self, path: Path, device: torch.device, trust: bool) -> None:
        description, tensors = read_for_use(path, trust)
        self.path = path
        self.models: list[str] = list(description.models)
        self.labels: list[str] = description.labels
        self.systems: list[str] = list(description.systems)
        self.default_system: str = description.default_system
        self.synthetic: bool = description.synthetic
        first = next(iter(description.models.values()))
        self.clip_seconds: float = first.clip_seconds
        self.pick_channels: list[int] | None = first.pick_channels
        self._engine = Engine(description, tensors, device)

    def predict_proba(
        self, audio: Audio | Sequence[Audio], sample_rate: float | None = None, *, system: str | None = None
    ) -> np.ndarray:
        """One probability per label, or (recordings, labels) for a batch: the mean over a recording's clips."""
        batch = as_batch(audio)
        verdicts = self._verdicts([audio] if batch is None else batch, sample_rate, system)  # type: ignore[list-item]
        probabilities = np.array([verdict.overall[0] for verdict in verdicts]).reshape(-1, len(self.labels))
        return probabilities[0] if batch is None else probabilities

    @overload
    def predict(self, audio: str | os.PathLike[str], *, system: str | None = None) -> str: ...
    @overload
    def predict(
        self, audio: list[Audio], sample_rate: float | None = None, *, system: str | None = None
    ) -> list[str]: ...
    @overload
    def predict(
        self, audio: Audio | Sequence[Audio], sample_rate: float | None = None, *, system: str | None = None
    ) -> str | list[str]: ...
    def predict(
        self, audio: Audio | Sequence[Audio], sample_rate: float | None = None, *, system: str | None = None
    ) -> str | list[str]:
        """The likeliest label, or a list of them for a batch."""
        best = self.predict_proba(audio, sample_rate, system=system).argmax(-1)
        return [self.labels[number] for number in best] if best.ndim else self.labels[best]

    def timeline(self, audio: Audio, sample_rate: float | None = None, *, system: str | None = None) -> list[Segment]:
        """A segment for each clip-length stretch of one recording."""
        [verdict] = self._verdicts([audio], sample_rate, system)
        return verdict.segments(self.labels)

    def stream(
        self,
        sources: Iterable[Audio],
        sample_rate: float | None = None,
        systems: Sequence[str | None] = (None,),
        advance: Callable[[float], None] = lambda _: None,
    ) -> Iterator[Verdict | AscError]:
        """For each recording in turn, its verdict or why it has none. Only a few clips are in memory at a time."""
        chosen = [self._system(name) for name in systems]
        mono = [self._engine.mono_part(system) for system in chosen]

        def classify(piece: _Piece | tuple[int, AscError]) -> tuple[int, _Outcome | AscError]:
            return piece if not isinstance(piece, _Piece) else (piece.number, self._classify(piece, chosen, mono))

        outcomes = hardware.map_on_cores(classify, self._pieces(sources, sample_rate, advance), _CLIPS_AT_ONCE)
        for _, pairs in groupby(outcomes, key=lambda pair: pair[0]):
            yield _conclude([outcome for _, outcome in pairs])

    def _verdicts(self, sources: Sequence[Audio], sample_rate: float | None, system: str | None) -> Iterator[Verdict]:
        check_rate_is_used(sources, sample_rate)
        for verdict in self.stream(sources, sample_rate, [system]):
            if isinstance(verdict, AscError):
                raise verdict
            yield verdict

    def _system(self, name: str | None) -> Combination:
        if name is not None and name not in self.systems:
            raise AscError(f"{self.path} has no system called {name}. Choose from {', '.join(self.systems)}.")
        return self._engine.description.systems[name or self.default_system]

    def _pieces(
        self, sources: Iterable[Audio], sample_rate: float | None, advance: Callable[[float], None]
    ) -> Iterator[_Piece | tuple[int, AscError]]:
        for number, source in enumerate(sources):
            name, done = name_of(source), 0.0
            try:
                with open_recording(source, sample_rate) as recording:
                    rate = recording.sample_rate
                    blocks = (self._picked(block, name) for block in recording.blocks())
                    for end, waveform in cut_clips(blocks, rate, self.clip_seconds):
                        yield _Piece(number, name, rate, end / rate, waveform)
                        share = min(end / rate / (recording.estimated_seconds or math.inf), 1)
                        advance(share - done)
                        done = share
            except AscError as error:
                yield number, error
            advance(1 - done)

    def _picked(self, block: np.ndarray, name: str) -> np.ndarray:
        """Audio with fewer channels than the recorder had, and no more than were picked, is taken as it is."""
        wanted = self.pick_channels
        if wanted and block.shape[1] <= min(len(wanted), max(wanted)):
            return block
        return pick(block, wanted, name)

    def _classify(
        self, piece: _Piece, systems: list[Combination], mono: list[Combination | None]
    ) -> _Outcome | AscError:
        name, rate, channels = piece.name, piece.sample_rate, piece.waveform.shape[1]
        waveform, length = piece.waveform, round(self.clip_seconds * rate)
        if is_silent(waveform[:length]):
            waveform = waveform[-length:]  # a file a little longer than a clip may have its sound at the end
        unheard = np.full((len(systems), len(self.labels)), np.nan)
        if is_silent(waveform[:length]):
            return _Outcome(name, piece.end, unheard, None)
        waveform = repair(waveform[:length])
        if mono != systems and channels > 2:
            return AscError(f"{name} has {channels} channels, and this model takes two. Keep the left and right.")
        if mono == systems or (channels == 2 and not is_dual_mono(waveform)):
            return _Outcome(name, piece.end, self._engine.classify(waveform, rate, systems), None)
        fallbacks = [system for system in mono if system]
        probabilities = unheard if None in mono else self._engine.classify(waveform, rate, fallbacks)
        return _Outcome(
            name, piece.end, probabilities, "is mono" if channels == 1 else "has only one signal in its two channels"
        )


def _conclude(outcomes: Sequence[_Outcome | AscError]) -> Verdict | AscError:
    if errors := [outcome for outcome in outcomes if isinstance(outcome, AscError)]:
        return errors[0]
    clips = [outcome for outcome in outcomes if isinstance(outcome, _Outcome)]
    name, probabilities = clips[0].name, np.array([clip.probabilities for clip in clips])
    lacking = [clip for clip in clips if clip.lack]
    if np.isnan(probabilities).all() and lacking:
        return AscError(f"{name} {lacking[0].lack}, and this model needs stereo. Use a model trained with channels=1.")
    if np.isnan(probabilities).all():
        return AscError(f"{name} is silent, so it has no scene.")
    if lacking:
        where = f" in {len(lacking):,} of {len(clips):,} clips" * (len(lacking) < len(clips))
        skipped = np.isnan(lacking[0].probabilities).all()
        outcome = "which are left out like silence" if skipped else "so the ensemble's mono members were averaged"
        note(f"{name} {lacking[0].lack}{where}, {outcome}.")
    return Verdict([0.0, *(clip.end for clip in clips)], probabilities)


def load(model: str | os.PathLike[str], *, device: str | torch.device = "auto", trust: bool = False) -> Predictor:
    """Open a run's or an ensemble's model file, or the folder of either, or a study's.

    `trust` allows a file to import code from outside asc, as a model with your own network has to.
    """
    path = Path(model).expanduser()
    predictor = Predictor(find_model_file(path), hardware.choose_device(str(device)), trust)
    note_runs_left_out(path, len(predictor.models))
    return predictor
