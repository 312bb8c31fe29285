"""A model file as a classifier of recordings of any length."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np
import torch

from asc import hardware
from asc.audio.channels import is_dual_mono, pick, repair
from asc.audio.waveform import is_silent
from asc.audio.windows import check_hop, cut_clips
from asc.errors import AscError, refuse_any, some_of
from asc.inference.engine import Classified, Engine
from asc.inference.model_file import Combination, read_for_use
from asc.inference.prediction import Prediction, Segment
from asc.inference.recording import Audio, as_batch, check_rate_is_used, find_recordings, name_of, open_recording
from asc.inference.summary import Summary
from asc.inference.trained_on import TrainedOn
from asc.progress import progress

logger = logging.getLogger(__name__)

Audios = Audio | Sequence[Audio]
_CLIPS_AT_ONCE = 4  # more cores go to each clip instead, so that memory does not depend on the machine


class _Piece(NamedTuple):
    number: int
    name: str
    sample_rate: int
    end: float
    waveform: np.ndarray


class _Outcome(NamedTuple):
    name: str
    end: float
    classified: Classified
    lack: str | None  # why it is not stereo, where the model wants that


class Predictor:
    """Classifies recordings with a model file. `asc.load` returns one.

    A recording is a path, or a waveform with its sample rate. A waveform is an array or tensor of shape (samples,),
    (channels, samples) or (samples, channels). A list of recordings, or (batch, channels, samples), is a batch.

    Args:
        path: The model file.
        device: Where the networks run.
        trust: Whether the file may import code that is not part of asc.

    Attributes:
        labels: The class names, in the order of the probabilities.
        models: The names of the networks in the file.
        systems: The names of the ways to combine them. `default_system` is used unless another is named.
        synthetic: Whether the models were trained on synthetic audio.
        clip_seconds: The length of the clips that a recording is cut into.
        pick_channels: The channels that are taken from a multichannel recording, or None for all.
    """

    def __init__(self, path: Path, device: torch.device, trust: bool) -> None:
        description, tensors = read_for_use(path, trust)
        self.path, self.description, self.trained_on = path, description, TrainedOn.read(tensors)
        self.models: list[str] = list(description.models)
        self.labels: list[str] = description.labels
        self.systems: list[str] = list(description.systems)
        self.default_system: str = description.default_system
        self.synthetic: bool = description.synthetic
        first = next(iter(description.models.values()))
        self.clip_seconds: float = first.clip_seconds
        self.pick_channels: list[int] | None = first.pick_channels
        self._engine = Engine(description, tensors, device)

    def __repr__(self) -> str:
        return f"<Predictor {self.path}: {self.default_system}, for {some_of(self.labels)}>"

    def predict_proba(
        self, audio: Audios, sample_rate: float | None = None, *, system: str | None = None
    ) -> np.ndarray:
        """The class probabilities of a recording: the mean over its clips that are not silent.

        Args:
            audio: A recording, or a batch of them.
            sample_rate: In Hz. Waveforms need it, and files have their own.
            system: One of `systems`; by default `default_system`.

        Returns:
            (classes,) in the order of `labels`, or (recordings, classes) for a batch.

        Raises:
            AscError: A recording cannot be read, is silent, or lacks the channels that the model needs.
        """
        predictions = self._predictions(audio, sample_rate, system)
        probabilities = np.array([prediction.overall[0] for prediction in predictions]).reshape(-1, len(self.labels))
        return probabilities[0] if as_batch(audio) is None else probabilities

    @overload
    def predict(self, audio: str | os.PathLike[str], *, system: str | None = None, unknown: bool = False) -> str: ...
    @overload
    def predict(
        self, audio: list[Audio], sample_rate: float | None = None, *, system: str | None = None, unknown: bool = False
    ) -> list[str]: ...
    @overload
    def predict(
        self, audio: Audios, sample_rate: float | None = None, *, system: str | None = None, unknown: bool = False
    ) -> str | list[str]: ...
    def predict(
        self, audio: Audios, sample_rate: float | None = None, *, system: str | None = None, unknown: bool = False
    ) -> str | list[str]:
        """The most probable label, or a list of them for a batch. The other arguments are those of `predict_proba`.

        Args:
            unknown: Give the label "unknown" to audio that is unlike the training audio.
        """
        predictions = self._predictions(audio, sample_rate, system, unknown=unknown)
        labels = [str(prediction.whole(self.labels).label) for prediction in predictions]
        return labels[0] if as_batch(audio) is None else labels

    def embed(
        self, audio: Audio, sample_rate: float | None = None, *, system: str | None = None, hop: float | None = None
    ) -> np.ndarray:
        """An embedding for each clip of one recording. The arguments are those of `timeline`.

        Returns:
            (clips, dimensions). Each row has the length 1, or is all zeros where the clip is silent.
        """
        [prediction] = self._predictions([audio], sample_rate, system, hop=hop, embeddings=True)
        assert prediction.embeddings is not None
        return prediction.embeddings

    def timeline(
        self,
        audio: Audio,
        sample_rate: float | None = None,
        *,
        system: str | None = None,
        hop: float | None = None,
        smooth: float | None = None,
        unknown: bool = False,
    ) -> list[Segment]:
        """Classify each clip of one recording. The other arguments are those of `predict`.

        Args:
            hop: Seconds from one clip's start to the next, so that clips overlap; by default `clip_seconds`.
                A segment is then the hop around its clip's middle. Segments never overlap.
            smooth: Average each segment's probabilities over this many seconds around it.

        Returns:
            A `Segment` per clip: its start and end in seconds, its label, and its probabilities, (classes,).
        """
        [prediction] = self._predictions([audio], sample_rate, system, hop=hop, smooth=smooth, unknown=unknown)
        return prediction.segments(self.labels)

    def summary(
        self,
        audio: Audios,
        sample_rate: float | None = None,
        *,
        every: str | float | timedelta | None = None,
        system: str | None = None,
        hop: float | None = None,
        smooth: float | None = None,
        unknown: bool = False,
        skip_errors: bool = False,
    ) -> list[dict[str, Any]]:
        """The time spent in each scene. The other arguments are those of `timeline`.

        Args:
            audio: A recording or a folder, or a batch of them.
            every: The length of a period: text such as "15min" or "1h", seconds, or a `timedelta`.
            skip_errors: Log a recording that cannot be classified and leave it out, instead of raising `AscError`.

        Returns:
            Rows for `pandas.DataFrame`, with `label`, `seconds` and `share`. Silence has the label "(silent)". With
            `every`, the rows are by period, and also have `start`, `end` and `filename`. The times are `datetime`s if
            the files' names hold them. Otherwise they are seconds from the start of `filename`.
        """
        summary, batch = Summary(every), as_batch(audio)
        problems: list[str] = []
        sources: list[Audio] = find_recordings([audio] if batch is None else batch, problems)  # type: ignore[list-item]
        check_rate_is_used(sources, sample_rate)
        if not skip_errors:
            refuse_any(problems, "these folders")
        with progress("Classifying", len(sources)) as advance:
            results = self.stream(
                sources, sample_rate, [system], advance, hop=hop, smooth=smooth, unknown=unknown, allow_silent=True
            )
            for number, (result, source) in enumerate(zip(results, sources, strict=True)):
                if not isinstance(result, AscError):
                    name = str(source) if isinstance(source, Path) else f"waveform {number}"
                    summary.add(name, result.segments(self.labels))
                elif skip_errors:
                    problems.append(str(result))
                else:
                    raise result
        for problem in problems:
            logger.warning(f"Left out: {problem}")
        summary.warn_about_times()
        return summary.rows()

    def stream(
        self,
        sources: Iterable[Audio],
        sample_rate: float | None = None,
        systems: Sequence[str | None] = (None,),
        advance: Callable[[float], None] = lambda _: None,
        *,
        hop: float | None = None,
        smooth: float | None = None,
        unknown: bool = False,
        embeddings: bool = False,
        allow_silent: bool = False,
    ) -> Iterator[Prediction | AscError]:
        """Classify many recordings, with only a few clips in memory at a time.

        Args:
            sources: The recordings.
            sample_rate: In Hz, of those that are waveforms.
            systems: The names of the systems to run. None stands for the default.
            advance: Called with each step of progress. The steps of one recording add up to 1.
            hop, smooth, unknown: As for `timeline`.
            embeddings: Keep the first system's embeddings.
            allow_silent: Give a recording that is all silence a `Prediction`, not an error.

        Yields:
            For each recording in turn, its `Prediction`, or the error that says why it has none.
        """
        if hop is not None:
            check_hop(hop, self.clip_seconds)
        if smooth is not None and not 0 <= smooth < math.inf:
            raise AscError(f"Smoothing takes a number of seconds, 0 or more, not {smooth:g}.")
        chosen = [self._system(name) for name in systems]
        mono = [self._engine.mono_part(system) for system in chosen]
        if unknown and not all(map(self._engine.tells_unknown, chosen)):
            raise AscError(
                f"{self.path} holds no summaries of its training audio, so it cannot tell what is unknown. "
                "Train it again, with asc 0.4.0 or later and on several groups."
            )

        def classify(piece: _Piece | tuple[int, AscError]) -> tuple[int, _Outcome | AscError]:
            if not isinstance(piece, _Piece):
                return piece
            return piece.number, self._classify(piece, chosen, mono, embeddings)

        outcomes = hardware.map_on_cores(classify, self._pieces(sources, sample_rate, hop, advance), _CLIPS_AT_ONCE)
        for _, pairs in groupby(outcomes, key=lambda pair: pair[0]):
            result = _conclude([outcome for _, outcome in pairs], allow_silent, embeddings)
            if isinstance(result, Prediction):
                result = (result.smoothed(smooth) if smooth else result)._replace(label_unknown=unknown)
            yield result

    def _predictions(
        self, audio: Audios, sample_rate: float | None, system: str | None, **options: Any
    ) -> Iterator[Prediction]:
        batch = as_batch(audio)
        sources: Any = [audio] if batch is None else batch
        check_rate_is_used(sources, sample_rate)
        for prediction in self.stream(sources, sample_rate, [system], **options):
            if isinstance(prediction, AscError):
                raise prediction
            yield prediction

    def _system(self, name: str | None) -> Combination:
        if name is not None and name not in self.systems:
            raise AscError(f"{self.path} has no system called {name}. Choose from {', '.join(self.systems)}.")
        return self._engine.description.systems[name or self.default_system]

    def _pieces(
        self, sources: Iterable[Audio], sample_rate: float | None, hop: float | None, advance: Callable[[float], None]
    ) -> Iterator[_Piece | tuple[int, AscError]]:
        for number, source in enumerate(sources):
            name, done = name_of(source), 0.0
            try:
                with open_recording(source, sample_rate) as recording:
                    rate = recording.sample_rate
                    blocks = (self._picked(block, name) for block in recording.blocks())
                    for end, waveform in cut_clips(blocks, rate, self.clip_seconds, hop):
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
        self, piece: _Piece, systems: list[Combination], mono: list[Combination | None], embed: bool
    ) -> _Outcome | AscError:
        name, rate, channels = piece.name, piece.sample_rate, piece.waveform.shape[1]
        waveform, length = piece.waveform, round(self.clip_seconds * rate)
        if is_silent(waveform[:length]):
            waveform = waveform[-length:]  # a file a little longer than a clip may have its sound at the end
        unheard = Classified(np.full((len(systems), len(self.labels)), np.nan), np.full(len(systems), np.nan), None)
        if is_silent(waveform[:length]):
            return _Outcome(name, piece.end, unheard, None)
        waveform = repair(waveform[:length])
        if mono != systems and channels > 2:
            return AscError(f"{name} has {channels} channels, and this model takes two. Keep the left and right.")
        if mono == systems or (channels == 2 and not is_dual_mono(waveform)):
            return _Outcome(name, piece.end, self._engine.classify(waveform, rate, systems, embed), None)
        fallbacks = [system for system in mono if system]
        classified = unheard if None in mono else self._engine.classify(waveform, rate, fallbacks)
        lack = "is mono" if channels == 1 else "has only one signal in its two channels"
        return _Outcome(name, piece.end, classified, lack)


def _conclude(outcomes: Sequence[_Outcome | AscError], allow_silent: bool, embed: bool) -> Prediction | AscError:
    if errors := [outcome for outcome in outcomes if isinstance(outcome, AscError)]:
        return errors[0]
    clips = [outcome for outcome in outcomes if isinstance(outcome, _Outcome)]
    name, probabilities = clips[0].name, np.array([clip.classified.probabilities for clip in clips])
    lacking = [clip for clip in clips if clip.lack]
    if np.isnan(probabilities).all() and lacking:
        return AscError(f"{name} {lacking[0].lack}, and this model needs stereo. Use a model trained with channels=1.")
    if np.isnan(probabilities).all() and not allow_silent:
        return AscError(f"{name} is silent, so it has no scene.")
    embeddings = _stacked([clip.classified.embedding for clip in clips])
    if embed and embeddings is None and lacking:
        return AscError(f"{name} {lacking[0].lack}, and this model's embeddings need stereo.")
    if lacking:
        where = f" in {len(lacking):,} of {len(clips):,} clips" if len(lacking) < len(clips) else ""
        skipped = np.isnan(lacking[0].classified.probabilities).all()
        outcome = "which are left out like silence" if skipped else "so the ensemble's mono members were averaged"
        logger.warning(f"{name} {lacking[0].lack}{where}, {outcome}.")
    novelty = np.array([clip.classified.novelty for clip in clips])
    return Prediction([0.0, *(clip.end for clip in clips)], probabilities, novelty, embeddings)


def _stacked(embeddings: Sequence[np.ndarray | None]) -> np.ndarray | None:
    known = next((one for one in embeddings if one is not None), None)
    return None if known is None else np.array([np.zeros_like(known) if one is None else one for one in embeddings])
