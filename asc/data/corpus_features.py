"""A corpus on its way to training: checked, split into folds, and with its features cached."""

import logging
from collections.abc import Collection, Sequence

import torch

from asc.components import Spec
from asc.data import checks
from asc.data.batches import FeatureTable
from asc.data.decoding import ClipDigest, extract_all
from asc.data.folds import assign_folds
from asc.data.index import CorpusIndex
from asc.data.manifest import Clip, Manifest
from asc.data.seen import Seen
from asc.data.subsets import withhold
from asc.errors import AscError, some_of
from asc.features.base import pretrained_front_end
from asc.features.cache import FeatureStore
from asc.text import counted
from asc.user_code import code_checksums

logger = logging.getLogger(__name__)

_TOLERATED_DUAL_MONO = 0.01  # of an official corpus, whose lists the user should not have to edit


class CorpusFeatures:
    """One front end's features of a corpus. Nothing is decoded before `extract` is called.

    Args:
        index: The corpus's clips.
        features: The front end's settings.
        modes: The channel modes to cache together: any of 1, 2 and 4.
        seen: What an earlier model has trained on. Those groups are trained on, and never scored.
    """

    def __init__(self, index: CorpusIndex, features: Spec, modes: Collection[int], seen: Seen | None = None) -> None:
        self.index, self.features, self.seen = index, features, seen
        self.front_end = pretrained_front_end(features)
        self.front_end.check_length(index.clip_seconds)
        self.frames = self.front_end.frames(index.clip_seconds)
        self.stores = {
            mode: self.store(mode, index.clip_seconds) for mode in ([1] if index.not_stereo else sorted(modes))
        }
        self.dual_mono: list[str] = []  # files whose two channels hold one signal; known after `extract`
        self._manifest: Manifest | None = None
        self._table: FeatureTable | None = None

    def store(self, channels: int, seconds: float) -> FeatureStore:
        """The cache of one channel mode's features, for audio of this length."""
        front_end, features = self.front_end, self.features
        own_code = code_checksums(features)  # a user's front end may depend on anything in its settings and code
        identity = [
            front_end.identity(channels),
            front_end.samples(seconds),
            [features, own_code] if own_code else None,
        ]
        if front_end.encoder_specs:
            identity.append(features["encoders"])
        return FeatureStore(identity, (front_end.frames(seconds), front_end.bands, channels))

    def extract(self, device: torch.device) -> Manifest:
        """Decode and cache what is new, finish the checks and make the folds. Later calls return the same at once."""
        if self._manifest is None:
            index, corpus = self.index, self.index.corpus
            clips = self._audible_clips(extract_all(index, self.front_end.to(device), self.stores))
            checks.check_copies(clips, corpus.official, index.problems)
            index.refuse_problems()
            self._make_folds(clips)
            withhold(clips, index.subset, corpus.share)
            facts = (corpus.name, corpus.synthetic, index.clip_seconds, index.folds, index.labels)
            self._manifest = Manifest(*facts, clips, index.grouping.source, index.grouping.doubt, index.max_frequency)
        return self._manifest

    def require_channels(self, channels: int) -> None:
        """Refuse a channel mode that the audio, as far as it is known, does not allow."""
        counts = sorted(set(self.index.not_stereo.values()))
        kind = ", ".join("mono" if count == 1 else f"{count} channels" for count in counts)
        advice = ", or choose two with 'data.pick_channels=[0,1]'" if counts and counts[-1] > 2 else ""
        checks.check_stereo(channels, list(self.index.not_stereo), kind, advice)
        checks.check_stereo(channels, self.dual_mono, "the channels are nearly identical, or one is dead")

    def table(self, channels: int, device: torch.device) -> FeatureTable:
        """One channel mode's features. The last one is kept, so that a sweep's runs share one copy on the device."""
        clips = self.extract(device).clips
        self.require_channels(channels)
        if self._table is None or (self._table.channels, self._table.device) != (channels, device):
            self.release()
            self._table = FeatureTable.of(self.stores[channels], [clip.digest for clip in clips], device)
        return self._table

    def release(self) -> None:
        """Free the device's memory."""
        self._table = None

    def _make_folds(self, clips: Sequence[Clip]) -> None:
        index, folds = self.index, self.index.folds
        if self.seen:  # a few new recordings may not fill every fold
            clips = self.seen.keep_in_training(clips, folds)
            folds = min(folds, len({clip.group for clip in clips if clip.split == "train"}))
        if not index.has_own_folds:
            assign_folds(clips, folds)
        if not self.seen and (empty := set(range(folds)) - {clip.fold for clip in clips}):
            raise AscError(f"Fold {min(empty)} has no clips that are not silent.")

    def _audible_clips(self, digests: Sequence[ClipDigest | None]) -> list[Clip]:
        clips, silent, stereo = [], [], set()
        for clip, found in zip(self.index.clips, digests, strict=True):
            if found and found.silent:
                silent.append(clip.filename)
            elif found:
                clip.digest = found.digest
                clips.append(clip)
                if not found.dual_mono:
                    stereo.add(clip.path)
        if silent:
            logger.warning(f"Left out as silent: {counted(len(silent), 'clip')} ({some_of(silent)}).")
        self.dual_mono = sorted({clip.path for clip in clips} - stereo)
        if self.index.corpus.official and 0 < len(self.dual_mono) < _TOLERATED_DUAL_MONO * len(stereo):
            logger.warning(f"These files have only one signal in their two channels: {some_of(self.dual_mono)}.")
            self.dual_mono = []
        return clips
