"""The LightningDataModule: one fold of a corpus, as batches of features on the training device."""

import math
import os
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule

from asc.audio.windows import Excerpts, Window, crop_starts
from asc.components import Spec, build
from asc.data.batches import Batches, Examples
from asc.data.corpus_features import CorpusFeatures
from asc.data.excerpts import ExcerptBatches
from asc.data.folds import held_out_groups
from asc.data.index import index_corpus
from asc.errors import AscError
from asc.evaluation import Fold
from asc.features.base import CHANNEL_MODES

LOG_MEL: Spec = {"_target_": "asc.features.frontend.MelFrontEnd", "sample_rate": 44100, "n_fft": 2048, "hop": 1024}
LOG_MEL |= {"window": "hann", "bands": 128, "mel_scale": "slaney", "scale": "log", "floor": 1e-5}
_SPARE = 1.75  # a judged example is this many excerpts long
_GPU_SCORING_FACTOR = 8  # without gradients a GPU has room for larger batches, and is faster with them


class SceneDataModule(LightningDataModule):
    """One fold of a corpus. A batch is features, (batch, channels, frames, bands), and class numbers, (batch,).

    Making one reads the labels and the files' lengths. `setup` computes the features that are not yet cached.

    Args:
        corpus: A folder with one sub-folder per class, or a list with the columns filename and label.
        fold: The fold to hold out, from 0, or "all" to train on the whole training split.
        channels: The channel mode: 1 (mono), 2 (left, right) or 4 (primary and ambient pairs).
        batch_size: Training examples in a step, over all devices together.
        features: Changes to the front end, 128 log-mel bands, such as `{"keep_level": False}`; or a whole spec.
        crop: Train on crops of this shape, such as `{"frames": 129, "hop": 43}`, and average over them to score.
        excerpts: Train on random excerpts, such as `{"frames": 96}`, and score whole clips.
        holdout: Validate on this share of the training groups, so that the fold is seen only by `test`.
        **data: Any setting of `data=custom`, such as `group_by`, `folds`, `clip_seconds` or `subset`.

    Attributes:
        labels: The classes, in the order of their numbers.
    """

    def __init__(
        self,
        corpus: str | os.PathLike[str] | CorpusFeatures,
        *,
        fold: Fold = 0,
        channels: int = 1,
        batch_size: int = 32,
        features: Spec | None = None,
        crop: Window | dict[str, int] | None = None,
        excerpts: Excerpts | dict[str, int] | None = None,
        holdout: float = 0.0,
        **data: Any,
    ) -> None:
        super().__init__()
        if channels not in CHANNEL_MODES:
            raise AscError(f"channels is 1, 2 or 4, not {channels!r}.")
        self.corpus = corpus if isinstance(corpus, CorpusFeatures) else _own_corpus(corpus, features, channels, data)
        self.fold, self.channels, self.batch_size, self.holdout = fold, channels, batch_size, holdout
        self.crop = Window.model_validate(crop) if crop else None
        self.excerpts = Excerpts.model_validate(excerpts) if excerpts else None
        self.labels: list[str] = self.corpus.index.labels
        self._check()

    @property
    def clip_facts(self) -> dict[str, Any]:
        """What a model has to know of these clips: the fields of `ModelSpec` that come from the data."""
        corpus = self.corpus
        facts = {"features": corpus.features, "channels": self.channels, "clip_seconds": corpus.index.clip_seconds}
        facts |= {"frames": corpus.frames, "bands": corpus.front_end.bands, "crop": self.crop}
        facts |= {"encoders": corpus.front_end.encoder_specs}
        return facts | {"classes": len(self.labels), "pick_channels": corpus.index.corpus.pick_channels}

    @property
    def example_seconds(self) -> float:
        """The length of what a student's teachers judge: more than an excerpt, so that each gives many."""
        seconds = self.corpus.index.clip_seconds
        if self.crop or not self.excerpts:
            return seconds
        return min(seconds, max(1.0, round(_SPARE * seconds * self.excerpts.frames / self.corpus.frames, 1)))

    def setup(self, stage: str | None = None, device: torch.device | None = None) -> None:
        """Compute the features and split the clips. `device` is by default the Trainer's, or without one the CPU."""
        device = device or (self.trainer.strategy.root_device if self.trainer else torch.device("cpu"))
        self.manifest = manifest = self.corpus.extract(device)
        self.table = self.corpus.table(self.channels, device)
        self.targets = torch.from_numpy(manifest.targets)
        self.examples: Examples | None = None  # trained on in place of the training clips
        self.train_clips, self.val_clips = manifest.train(self.fold), manifest.val(self.fold)
        if not len(self.train_clips):
            raise AscError(f"data.subset leaves fold={self.fold} nothing to train on: it names only that fold's clips.")
        self.test_clips = manifest.test if manifest.has_test_labels else self.val_clips
        if self.holdout:
            clips = [manifest.clips[number] for number in self.train_clips]
            groups = held_out_groups(clips, self.holdout)
            held_out = np.array([clip.group in groups for clip in clips])
            self.train_clips, self.val_clips = self.train_clips[~held_out], self.train_clips[held_out]

    def train_dataloader(self) -> Batches | ExcerptBatches:
        """This process's share of `training_batches`, or of a student's `examples`."""
        if self.examples is None:
            return self.training_batches(*self._rank())
        return self._batches(self.examples, *self._rank())

    def val_dataloader(self) -> Batches | list[Batches]:
        """The fold's whole clips, or with `holdout` those of the held-out training groups."""
        return self._own_share(self.val_clips)

    def test_dataloader(self) -> Batches | list[Batches]:
        """The test split's whole clips, or where there is no labelled one, the fold's."""
        return self._own_share(self.test_clips)

    def predict_dataloader(self) -> Batches | list[Batches]:
        """The test split's whole clips, or where there is none, the fold's. They are in the order of `manifest`."""
        return self._own_share(self.manifest.test if len(self.manifest.test) else self.test_clips)

    def training_batches(self, rank: int = 0, processes: int = 1) -> Batches | ExcerptBatches:
        """Every window of every training clip in random order: once, or as often as its excerpts need."""
        clips = self.train_clips
        examples = Examples(self.table, self.table.first_frames[clips], self.targets[clips], len(clips))
        return self._batches(examples, rank, processes)

    def whole_clips(self, clips: np.ndarray) -> Batches:
        """The clips with these numbers, in order."""
        table = self.table
        windows = self.batch_size * (_GPU_SCORING_FACTOR if table.device.type == "cuda" else 1)
        batch_size = max(1, windows // len(crop_starts(self.corpus.frames, self.crop)[1]))
        return Batches(table, table.first_frames[clips], table.frames, self.targets[clips], batch_size)

    def _batches(self, examples: Examples, rank: int, processes: int) -> Batches | ExcerptBatches:
        window, starts = crop_starts(self.corpus.frames, self.crop)
        most = examples.clips * len(starts)
        if self.excerpts:
            most *= math.ceil(max(window / self.excerpts.frames, self.excerpts.least_per_epoch / most))
        window, starts = crop_starts(examples.table.frames, self.crop)
        starts = starts * math.ceil(most / (len(examples.targets) * len(starts)))
        first_frames = (examples.first_frames[:, None] + examples.first_frames.new_tensor(starts)).flatten()
        targets = examples.targets.repeat_interleave(len(starts))
        batches = Batches(examples.table, first_frames, window, targets, self.batch_size, True, rank, processes, most)
        return ExcerptBatches(batches, self.excerpts.frames) if self.excerpts else batches

    def _own_share(self, clips: np.ndarray) -> Batches | list[Batches]:
        """Each clip once: Lightning's sampler would repeat some, to give every process as many."""
        rank, processes = self._rank()
        return self.whole_clips(clips[rank::processes]) if len(clips) >= processes else []

    def _rank(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    def _check(self) -> None:
        index = self.corpus.index
        if self.fold != "all" and self.fold not in range(index.folds):
            raise AscError(
                f"fold={self.fold} does not exist: data={index.corpus.name} has folds 0 to {index.folds - 1}."
            )
        self.corpus.require_channels(self.channels)
        if self.crop and self.crop.frames > self.corpus.frames:
            raise AscError(
                f"cropping=true needs clips at least as long as a crop ({self.crop.frames} frames), "
                f"and these have {self.corpus.frames}. Use cropping=false, or change crop.frames."
            )


def _own_corpus(path: str | os.PathLike[str], features: Spec | None, channels: int, data: Spec) -> CorpusFeatures:
    path = os.path.expanduser(path)
    where = {"root": path} if os.path.isdir(path) else {"manifest": path}
    index = index_corpus(build("data", {"_target_": "asc.data.corpora.custom.Custom", "name": "custom"} | where | data))
    if not features or "_target_" not in features:
        features = LOG_MEL | (features or {})
    return CorpusFeatures(index, index.band_limited(features), [channels])
