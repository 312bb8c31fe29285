"""The LightningModule of the asymmetric-kernel CNN."""

from asc.data.datamodule import SceneDataModule
from asc.models.akcnn import AKCNN
from asc.training.module import SceneModule


class AKCNNModule(SceneModule):
    """Starts its weight-normalised layers from a first batch of segments."""

    def initialise(self, data: SceneDataModule) -> None:
        super().initialise(data)
        if isinstance(self.classifier.network, AKCNN):
            segments, _ = next(iter(data.train_dataloader()))
            self.classifier.network.initialise_gains(self.classifier.normalise(segments))
