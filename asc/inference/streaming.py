"""From recordings to predictions, a few clips at a time: reading, cutting, and what to do with odd channels."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from asc import hardware
from asc.audio.channels import is_dual_mono, pick, repair
from asc.audio.waveform import is_silent, without_gaps
from asc.audio.windows import arriving_clips, check_hop, cut_clips
from asc.errors import AscError
from asc.inference.engine import Classified, Combination, Engine
from asc.inference.prediction import Prediction, Segment
from asc.inference.recording import Audio, name_of, open_recording

if TYPE_CHECKING:
    import torch

    from asc.inference.trained_on import TrainedOn

logger = logging.getLogger(__name__)

_CLIPS_AT_ONCE = 4  # more cores go to each clip instead, so that memory does not depend on the machine
_NEEDS_STEREO = "{name} {lack}, and this model needs stereo. Use a model trained with channels=1."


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


class StreamingClassifier:
    """The one route by which a model file classifies. `Predictor` documents its arguments and attributes."""

    def __init__(self, path: Path, device: "str | torch.device", trust: bool) -> None:
        self.path = path
        self._engine, self._trained_on = _open(path, str(device), trust)
        self.contents = self._engine.contents
        self.models: list[str] = list(self.contents.channel_modes)
        self.labels: list[str] = self.contents.labels
        self.systems: list[str] = list(self.contents.systems)
        self.default_system: str = self.contents.default_system
        self.synthetic: bool = self.contents.synthetic
        self.clip_seconds: float = self.contents.clip_seconds
        self.pick_channels: list[int] | None = self.contents.pick_channels

    @property
    def trained_on(self) -> "TrainedOn":
        """Which clips and groups the model has learnt from."""
        if self._trained_on is None:
            raise AscError(
                f"{self.path} does not record its training clips, so they could not be kept out of a score. "
                "Evaluate the model that it was exported from."
            )
        return self._trained_on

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
        if smooth is not None and not 0 <= smooth < math.inf:
            raise AscError(f"Smoothing takes a number of seconds, 0 or more, not {smooth:g}.")
        chosen, mono = self._choose(systems, hop, unknown)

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

    def follow(
        self,
        blocks: Iterable[np.ndarray],
        sample_rate: int,
        name: str,
        *,
        system: str | None = None,
        hop: float | None = None,
        unknown: bool = False,
    ) -> Iterator[Segment]:
        """`listen` for checked blocks of float32, (samples, channels). `name` is the audio's, for messages."""
        chosen, mono = self._choose([system], hop, unknown)
        # The first pass loads the networks, and should be over before the first clip is.
        noise = np.random.default_rng(0).normal(0, 0.05, (sample_rate // 10, 2)).astype(np.float32)
        self._engine.classify(noise, sample_rate, chosen)
        warned = False
        picked = (self._picked(block, name) for block in blocks)
        for start, waveform in arriving_clips(picked, sample_rate, self.clip_seconds, hop):
            end = (start + len(waveform)) / sample_rate
            outcome = self._classify(_Piece(0, name, sample_rate, end, waveform), chosen, mono, embed=False)
            if isinstance(outcome, AscError):
                raise outcome
            if waveform.shape[1] == 1 and None in mono:
                raise AscError(_NEEDS_STEREO.format(name=name, lack="is mono"))
            if outcome.lack and not warned:
                result = "such clips get no label" if None in mono else "the ensemble's mono members are averaged"
                logger.warning(f"{name} {outcome.lack}, so {result}.")
                warned = True
            probabilities, novelty, _ = outcome.classified
            clip = Prediction([start / sample_rate, end], probabilities[None], novelty[None], None, unknown)
            yield from clip.segments(self.labels)

    def _choose(
        self, systems: Sequence[str | None], hop: float | None, unknown: bool
    ) -> tuple[list[Combination], list[Combination | None]]:
        """The systems and their mono parts, once the options are known to suit them."""
        if hop is not None:
            check_hop(hop, self.clip_seconds)
        chosen = [self._system(name) for name in systems]
        if unknown and not all(map(self._engine.tells_unknown, chosen)):
            raise AscError(
                f"{self.path} holds no summaries of its training audio, so it cannot tell what is unknown. "
                "Train it again, with asc 0.4.0 or later and on several groups."
            )
        return chosen, [self._engine.mono_part(system) for system in chosen]

    def _system(self, name: str | None) -> Combination:
        if name in self.contents.not_exported:
            raise AscError(f"{self.path} was exported without the system {name}. Export that with --system {name}.")
        if name is not None and name not in self.systems:
            raise AscError(f"{self.path} has no system called {name}. Choose from {', '.join(self.systems)}.")
        return self.contents.systems[name or self.default_system]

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
            return _Outcome(name, piece.end, self._classify_heard(waveform, rate, systems, embed), None)
        fallbacks = [system for system in mono if system]
        classified = unheard if None in mono else self._classify_heard(waveform, rate, fallbacks, embed=False)
        lack = "is mono" if channels == 1 else "has only one signal in its two channels"
        return _Outcome(name, piece.end, classified, lack)

    def _classify_heard(self, waveform: np.ndarray, rate: int, systems: list[Combination], embed: bool) -> Classified:
        """A brief gap of zeros ruins a clip, unless the model has trained on such gaps. Its novelty tells which."""
        whole = self._engine.classify(waveform, rate, systems, embed)
        if not (whole.novelty > 1).any() or len(closed := without_gaps(waveform, rate)) == len(waveform):
            return whole
        repaired = self._engine.classify(closed, rate, systems, embed)
        return repaired if np.nanmax(repaired.novelty) < np.nanmax(whole.novelty) else whole


def is_exported(path: Path) -> bool:
    """Whether the path names an ONNX file, not a model file."""
    return path.suffix.lower() == ".onnx"


def _open(path: Path, device: str, trust: bool) -> tuple[Engine, "TrainedOn | None"]:
    """Each kind of file imports only its own runtime. An exported one has no record of its training clips."""
    if is_exported(path):
        from asc.inference.onnx.engine import open_exported

        return open_exported(path, device), None

    from asc.inference.model_file import read_for_use
    from asc.inference.torch_engine import TorchEngine

    chosen = hardware.choose_device(device)
    engine = TorchEngine(*read_for_use(path, trust), chosen)
    return engine, engine.trained_on


def _conclude(outcomes: Sequence[_Outcome | AscError], allow_silent: bool, embed: bool) -> Prediction | AscError:
    if errors := [outcome for outcome in outcomes if isinstance(outcome, AscError)]:
        return errors[0]
    clips = [outcome for outcome in outcomes if isinstance(outcome, _Outcome)]
    name, probabilities = clips[0].name, np.array([clip.classified.probabilities for clip in clips])
    lacking = [clip for clip in clips if clip.lack]
    if np.isnan(probabilities).all() and lacking:
        return AscError(_NEEDS_STEREO.format(name=name, lack=lacking[0].lack))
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
