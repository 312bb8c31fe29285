"""The LightningDataModule: one fold of a corpus, as batches on the training device."""

from functools import cached_property

import numpy as np
import torch
from pytorch_lightning import LightningDataModule

from asc.data.batches import Batches, Maps
from asc.data.manifest import Fold
from asc.data.prepared import CorpusFeatures
from asc.models.classifier import Classifier

_GPU_SCORING_FACTOR = 8  # without gradients a GPU has room for larger batches, and is faster with them


class SceneDataModule(LightningDataModule):
    """Extracts and caches the features on first use. The classifier sets the layout and the windows."""

    def __init__(self, corpus: CorpusFeatures, classifier: Classifier, fold: Fold, batch_size: int) -> None:
        super().__init__()
        self.corpus, self.fold, self.batch_size = corpus, fold, batch_size
        self.channels, self.window, self.starts = classifier.blueprint.channels, classifier.window, classifier.starts

    @cached_property
    def maps(self) -> Maps:
        return self.corpus.maps(self.channels)

    def setup(self, stage: str | None = None) -> None:
        manifest = self.corpus.manifest
        self.targets = torch.from_numpy(manifest.targets)
        self.train_clips, self.val_clips = manifest.train(self.fold), manifest.val(self.fold)

    def train_dataloader(self) -> Batches:
        """Every window of every training clip, once, in random order."""
        first_frames = self.maps.first_frames[self.train_clips]
        first_frames = (first_frames[:, None] + first_frames.new_tensor(self.starts)).flatten()
        targets = self.targets[self.train_clips].repeat_interleave(len(self.starts))
        return Batches(self.maps, first_frames, self.window, targets, self.batch_size, True, *self._place())

    def val_dataloader(self) -> Batches | list[Batches]:
        """Each clip once: Lightning's sampler would repeat some, to give every process as many."""
        rank, processes = self._place()
        return self.whole_clips(self.val_clips[rank::processes]) if len(self.val_clips) >= processes else []

    def whole_clips(self, clips: np.ndarray) -> Batches:
        windows = self.batch_size * (_GPU_SCORING_FACTOR if self.maps.device.type == "cuda" else 1)
        batch_size = max(1, windows // len(self.starts))
        return Batches(self.maps, self.maps.first_frames[clips], self.maps.frames, self.targets[clips], batch_size)

    def _place(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
