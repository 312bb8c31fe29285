"""Trying a network before it trains."""

import torch

from asc.errors import AscError, describe_error
from asc.inference.cost import cost_of
from asc.inference.model import InferenceModel
from asc.models.classifier import Classifier
from asc.models.layers import evaluating


def check_logits(classifier: Classifier) -> None:
    """Show the network one blank window, so that a wrong shape is named before any training."""
    spec, network = classifier.spec, classifier.network
    try:
        with torch.no_grad(), evaluating(network):
            device = next(iter(network.state_dict().values()), torch.empty(0)).device
            logits = network(
                torch.zeros(1, classifier.window, spec.bands, spec.channels, device=device).permute(0, 3, 1, 2)
            )
    except RuntimeError as error:
        raise AscError(
            f"The network cannot take {classifier.window} frames of {spec.bands} bands. "
            f"Are data.clip_seconds, crop.frames or features.bands too small? ({error})"
        ) from error
    if logits.shape != (1, spec.classes):
        raise AscError(f"The network should give (batch, {spec.classes}) logits, not {tuple(logits.shape)}.")


def check_serving(classifier: Classifier, device: torch.device) -> None:
    """Do what follows the last epoch, on a blank clip."""
    spec, weights = classifier.spec, classifier.state_dict()
    try:
        InferenceModel(spec, weights, device)(torch.zeros(1, spec.channels, spec.frames, spec.bands, device=device))
        cost_of(classifier.eval(), weights)
    except Exception as error:  # the user's own network may raise anything
        raise AscError(
            f"The network would train, but could not be served afterwards ({describe_error(error)}). "
            "If it fails only in bf16, add trainer.precision=32."
        ) from error
