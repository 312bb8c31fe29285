"""Starting from the weights of an earlier model, whose classes may differ."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn

from asc.errors import AscError, some_of
from asc.models.classifier import Classifier, ModelSpec

logger = logging.getLogger(__name__)


class EarlierModel(NamedTuple):
    """One model of a model file."""

    spec: ModelSpec
    weights: dict[str, Tensor]
    labels: list[str]

    def copy_into(self, classifier: Classifier, labels: Sequence[str]) -> None:
        """Its normalisation and network. In the last layer, a class keeps its row by name; a new one stays fresh."""
        if classifier.spec.encoders != self.spec.encoders:
            raise AscError("The encoders' weights are no longer those that init_from was fitted with.")
        output = output_layer(classifier)
        if list(labels) != self.labels and not output:
            raise AscError("init_from has other classes. To change them, the network has to end in an nn.Linear.")
        kept = [label for label in labels if label in self.labels]
        rows, earlier_rows = [labels.index(one) for one in kept], [self.labels.index(one) for one in kept]
        fresh = []
        for key, tensor in classifier.state_dict().items():
            if key not in self.weights:  # a file in half precision leaves out the batch norms' counters
                continue
            earlier = self.weights[key].to(tensor)
            if key.startswith(f"{output}.") and earlier.shape[1:] == tensor.shape[1:]:
                tensor[rows] = earlier[earlier_rows]
            elif earlier.shape == tensor.shape:
                tensor.copy_(earlier)
            else:
                fresh.append(key)
        if fresh:
            logger.warning(f"These weights have another size than in init_from, and start afresh: {some_of(fresh, 3)}.")


def output_layer(classifier: Classifier) -> str | None:
    """The name of the last dense layer that has an output for each class."""
    names = [
        name
        for name, module in classifier.named_modules()
        if isinstance(module, nn.Linear) and module.out_features == classifier.spec.classes
    ]
    return names[-1] if names else None
