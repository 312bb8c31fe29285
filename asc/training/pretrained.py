"""The LightningModule that starts from a pretrained backbone."""

from pathlib import Path
from typing import Any

from pydantic import PositiveFloat, validate_call

from asc.components import Share
from asc.data.datamodule import SceneDataModule
from asc.errors import AscError
from asc.models.backbone import Backbone
from asc.training.module import SceneModule


class PretrainedModule(SceneModule):
    """Loads a `Backbone`'s weights, and gives each pretrained matrix a learning rate in proportion to its size.

    Checkpoints differ tenfold in that, and under one rate for all, those with large weights hardly move.

    Args:
        weights: A checkpoint file. By default the weights come from the model hub.
        frozen: The share of the backbone's tensors, from the input on, that do not learn.
        usual_size: The optimiser's learning rate is for weights of this root mean square.
        **options: As for `SceneModule`.
    """

    @validate_call
    def __init__(
        self,
        network: Any = None,
        *,
        weights: Path | None = None,
        frozen: Share = 0.34,
        usual_size: PositiveFloat = 0.04,
        **options: Any,
    ) -> None:
        super().__init__(network, **options)
        self._keep(weights=weights and str(weights), frozen=frozen, usual_size=usual_size)
        self.weights, self.frozen, self.usual_size = weights, frozen, usual_size

    def build(self, data: SceneDataModule, bf16: bool) -> None:
        """Also loads the backbone's weights."""
        super().build(data, bf16)
        if not isinstance(self.classifier.network, Backbone):
            raise AscError("experiment=pretrained needs network=timm; other networks train with experiment=modern.")
        if not self.earlier:
            self.classifier.network.load_pretrained(self.weights, "module.weights")

    def weight_groups(self) -> list[dict[str, Any]]:
        """Freezes the first tensors, and gives each other matrix a group of its own."""
        backbone, channels = self.classifier.network, self.classifier.spec.channels
        tensors = list(backbone.body.parameters())
        for tensor in tensors[: int(self.frozen * len(tensors))]:
            # With several channels the first filters go on learning, or the channels could never be told apart.
            tensor.requires_grad_(tensor.ndim == 4 and 1 < tensor.shape[1] == channels)
        learning = [tensor for tensor in tensors if tensor.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [matrix], "scale": float(matrix.detach().square().mean().sqrt()) / self.usual_size}
            for matrix in learning
            if matrix.ndim > 1
        ]
        return [*groups, {"params": [*(one for one in learning if one.ndim <= 1), *backbone.head.parameters()]}]
