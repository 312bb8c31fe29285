"""The LightningDataModule: one fold of a corpus, as batches on the training device."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor

from asc.data.batches import Batches, Maps
from asc.data.excerpts import ExcerptBatches
from asc.data.prepared import CorpusFeatures
from asc.models.classifier import Classifier
from asc.study.settings import RunSettings

_GPU_SCORING_FACTOR = 8  # without gradients a GPU has room for larger batches, and is faster with them


class SceneDataModule(LightningDataModule):
    """Extracts and caches the features on first use. The classifier sets the layout and the windows."""

    def __init__(self, corpus: CorpusFeatures, classifier: Classifier, settings: RunSettings) -> None:
        super().__init__()
        self.corpus, self.batch_size, self.excerpts = corpus, settings.batch_size, settings.excerpts
        self.channels, self.window, self.starts = classifier.blueprint.channels, classifier.window, classifier.starts
        manifest = corpus.manifest
        self.targets = self.train_targets = torch.from_numpy(manifest.targets)
        self.train_clips, self.val_clips = manifest.train(settings.fold), manifest.val(settings.fold)

    @cached_property
    def maps(self) -> Maps:
        return self.corpus.maps(self.channels)

    def train_dataloader(self) -> Batches | ExcerptBatches:
        """Every window of every training clip in random order: once, or as often as its excerpts need."""
        starts = self.starts
        if self.excerpts:
            least = self.excerpts.least_per_epoch / (len(self.train_clips) * len(starts))
            starts = starts * math.ceil(max(self.window / self.excerpts.frames, least))
        first_frames = self.maps.first_frames[self.train_clips]
        first_frames = (first_frames[:, None] + first_frames.new_tensor(starts)).flatten()
        targets = self.train_targets[self.train_clips].repeat_interleave(len(starts))
        batches = Batches(self.maps, first_frames, self.window, targets, self.batch_size, True, *self._place())
        return ExcerptBatches(batches, self.excerpts.frames) if self.excerpts else batches

    def val_dataloader(self) -> Batches | list[Batches]:
        """Each clip once: Lightning's sampler would repeat some, to give every process as many."""
        rank, processes = self._place()
        return self.whole_clips(self.val_clips[rank::processes]) if len(self.val_clips) >= processes else []

    def whole_clips(self, clips: np.ndarray) -> Batches:
        windows = self.batch_size * (_GPU_SCORING_FACTOR if self.maps.device.type == "cuda" else 1)
        batch_size = max(1, windows // len(self.starts))
        return Batches(self.maps, self.maps.first_frames[clips], self.maps.frames, self.targets[clips], batch_size)

    def classify(
        self, model: Callable[[Tensor], Tensor], clips: np.ndarray, advance: Callable[[float], None] = lambda _: None
    ) -> np.ndarray:
        """(clips, classes). `advance` is told each batch's share of the work."""
        batches = self.whole_clips(clips)
        probabilities = torch.empty(len(clips), len(self.corpus.survey.labels), device=self.maps.device)
        for rows, (maps, _) in zip(probabilities.split(batches.batch_size), batches, strict=False):
            rows.copy_(model(maps))
            advance(1 / len(batches))
        return probabilities.cpu().numpy()

    def _place(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
