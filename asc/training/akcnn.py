"""The LightningModule of the asymmetric-kernel CNN."""

from asc.training.module import SceneModule


class AKCNNModule(SceneModule):
    """The name that `experiment=akcnn` and its stored studies give. `SceneModule` does all that AKCNN needs."""
