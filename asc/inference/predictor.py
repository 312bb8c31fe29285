"""A model file as a classifier of recordings of any length."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, overload

import numpy as np

from asc.errors import AscError, refuse_any, some_of
from asc.inference.prediction import Prediction, Segment
from asc.inference.recording import (
    BLOCKS_NAME,
    Audio,
    Waveform,
    as_batch,
    check_rate_is_used,
    checked_blocks,
    checked_rate,
    find_recordings,
)
from asc.inference.streaming import StreamingClassifier
from asc.inference.summary import Summary
from asc.progress import progress

logger = logging.getLogger(__name__)

Audios = Audio | Sequence[Audio]


class Predictor(StreamingClassifier):
    """Classifies recordings with a model file. `asc.load` returns one.

    A recording is a path, or a waveform with its sample rate. A waveform is an array or tensor of shape (samples,),
    (channels, samples) or (samples, channels). A list of recordings, or (batch, channels, samples), is a batch.

    Args:
        path: The model file, or an ONNX file from `asc export`.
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

    def listen(
        self,
        blocks: Iterable[Waveform],
        sample_rate: float,
        *,
        system: str | None = None,
        hop: float | None = None,
        unknown: bool = False,
    ) -> Iterator[Segment]:
        """Classify live audio as it arrives. The other arguments are those of `timeline`.

        Args:
            blocks: The audio in order, in arrays or tensors of any length: (samples,) or (samples, channels).

        Yields:
            A `Segment` for each clip, before another block is asked for. With `hop`, they overlap as the clips do.
        """
        rate = checked_rate(sample_rate)
        return self.follow(checked_blocks(blocks), rate, BLOCKS_NAME, system=system, hop=hop, unknown=unknown)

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
