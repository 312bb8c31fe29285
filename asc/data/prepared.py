"""A corpus on its way to training: surveyed, checked, split into folds, its features cached."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
import torch

from asc.console import counted, note
from asc.data import checks
from asc.data.batches import Maps
from asc.data.decoding import extract_all
from asc.data.folds import assign_folds
from asc.data.manifest import Clip, Manifest
from asc.data.survey import Survey
from asc.errors import AscError, some_of
from asc.features.cache import FeatureStore
from asc.features.frontend import MelFrontEnd

_TOLERATED_DUAL_MONO = 0.01  # of an official corpus, whose lists the user should not have to edit


class CorpusFeatures:
    """The audio is decoded for its features when `manifest` is first asked for."""

    def __init__(
        self,
        survey: Survey,
        front_end: MelFrontEnd,
        layouts: Collection[int],
        device: torch.device,
        own_front_end: object = None,
    ) -> None:
        """`own_front_end` is any JSON value that tells a user's front end from all others: its settings and code."""
        self.survey = survey
        self.front_end, self.device = front_end, device
        seconds = self.survey.clip_seconds
        front_end.check_length(seconds)
        self.frames = front_end.frames(seconds)
        self.stores = {
            layout: FeatureStore(
                [front_end.identity(layout), front_end.samples(seconds), own_front_end],
                (self.frames, front_end.bands, layout),
            )
            for layout in ([1] if self.survey.not_stereo else layouts)
        }
        self.dual_mono: list[str] = []  # files whose two channels hold one signal; known after decoding
        self._maps: Maps | None = None

    @cached_property
    def manifest(self) -> Manifest:
        survey, corpus = self.survey, self.survey.corpus
        clips = self._decode()
        checks.check_copies(clips, corpus.official, survey.problems)
        survey.refuse_problems()
        if all(clip.fold is None for clip in clips):
            assign_folds(clips, survey.folds)
        if empty := set(range(survey.folds)) - {clip.fold for clip in clips}:
            raise AscError(f"Fold {min(empty)} has no clips that are not silent.")
        facts = (corpus.name, corpus.synthetic, survey.clip_seconds, survey.folds, survey.labels)
        return Manifest(*facts, clips, survey.grouping.source, survey.grouping.doubt, survey.max_frequency)

    def require_layout(self, channels: int) -> None:
        """Refuse a layout that the audio, as far as it is known, does not allow."""
        counts = sorted(set(self.survey.not_stereo.values()))
        kind = ", ".join("mono" if count == 1 else f"{count} channels" for count in counts)
        advice = ", or choose two with 'data.pick_channels=[0,1]'" if counts and counts[-1] > 2 else ""
        checks.check_stereo(channels, list(self.survey.not_stereo), kind, advice)
        checks.check_stereo(channels, self.dual_mono, "the channels are nearly identical, or one is dead")

    def maps(self, layout: int) -> Maps:
        """The layout asked for last is kept, so that a sweep's runs share one copy on the device."""
        clips = self.manifest.clips
        self.require_layout(layout)
        if self._maps is None or self._maps.channels != layout:
            self.release()
            with self.stores[layout].locked() as store:  # read anew: the cache may have been rebuilt meanwhile
                if any(clip.digest not in store.rows for clip in clips):
                    raise AscError("The feature cache was cleared or damaged while in use. Run the command again.")
                self._maps = Maps(store, np.array([store.rows[clip.digest] for clip in clips]), self.device)
        return self._maps

    def release(self) -> None:
        self._maps = None

    def _decode(self) -> list[Clip]:
        sounds = extract_all(self.survey, self.front_end.to(self.device), self.stores)
        clips, silent, stereo = [], [], set()
        for clip, sound in zip(self.survey.clips, sounds, strict=True):
            if sound and sound.silent:
                silent.append(clip.filename)
            elif sound:
                clip.digest = sound.digest
                clips.append(clip)
                if not sound.dual_mono:
                    stereo.add(clip.path)
        if silent:
            note(f"Left out as silent: {counted(len(silent), 'clip')} ({some_of(silent)}).")
        self.dual_mono = sorted({clip.path for clip in clips} - stereo)
        if self.survey.corpus.official and 0 < len(self.dual_mono) < _TOLERATED_DUAL_MONO * len(stereo):
            note(f"These files have only one signal in their two channels: {some_of(self.dual_mono)}.")
            self.dual_mono = []
        return clips
