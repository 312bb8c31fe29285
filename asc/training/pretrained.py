"""The LightningModule that starts from a pretrained backbone."""

from pathlib import Path
from typing import Any, cast

from pydantic import PositiveFloat, validate_call

from asc.data.datamodule import SceneDataModule
from asc.models.backbone import Backbone
from asc.models.classifier import Classifier
from asc.study.settings import RunSettings, Share
from asc.training.module import SceneModule


class PretrainedModule(SceneModule):
    """Gives each pretrained matrix a rate in proportion to its size.

    Checkpoints differ tenfold in that, and under one rate for all, those with large weights hardly move.
    """

    @validate_call(config={"arbitrary_types_allowed": True})
    def __init__(
        self,
        classifier: Classifier,
        settings: RunSettings,
        weights: Path | None,
        frozen: Share,
        usual_size: PositiveFloat,
    ) -> None:
        super().__init__(classifier, settings)
        if not isinstance(classifier.network, Backbone):
            raise ValueError("it needs network=timm; other networks train with experiment=modern")
        self.weights, self.usual_size = weights, usual_size
        tensors = list(self.backbone.body.parameters())
        for tensor in tensors[: int(frozen * len(tensors))]:
            # With several channels the first filters go on learning, or the channels could never be told apart.
            tensor.requires_grad_(tensor.ndim == 4 and 1 < tensor.shape[1] == settings.channels)

    @property
    def backbone(self) -> Backbone:
        return cast(Backbone, self.classifier.network)

    def rehearse(self) -> None:
        """Any download happens here, before the first run and where the command was typed."""
        self.backbone.load_pretrained(self.weights)
        super().rehearse()

    def initialise(self, data: SceneDataModule) -> None:
        super().initialise(data)
        self.backbone.load_pretrained(self.weights)

    def weight_groups(self) -> list[dict[str, Any]]:
        learning = [tensor for tensor in self.backbone.body.parameters() if tensor.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [matrix], "scale": float(matrix.detach().square().mean().sqrt()) / self.usual_size}
            for matrix in learning
            if matrix.ndim > 1
        ]
        return [*groups, {"params": [*(one for one in learning if one.ndim <= 1), *self.backbone.head.parameters()]}]
