"""What the encoders from the transformers library share: fetching a checkpoint, and rebuilding it offline."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field, validate_call
from torch import Tensor

from asc.encoders.base import Encoder, pool
from asc.errors import AscError, require_extra, some_of


class TransformerEncoder(Encoder):
    """Pools the outputs of some layers. The architecture is one of transformers' own, so no remote code runs.

    Args:
        model: A name on the Hugging Face hub, or a folder. It needs config.json and model.safetensors.
        layers: The layers whose outputs are pooled, from 1. Any later layer is left out.
    """

    sample_rate = 16_000
    model_type: ClassVar[str]
    depth_key: ClassVar[str]
    size_keys: ClassVar[tuple[str, ...]]  # all that is taken from config.json
    key_mapping: ClassVar[dict[str, str] | None] = None

    @validate_call
    def __init__(
        self, *, model: str, layers: Annotated[list[Annotated[int, Field(ge=1, le=64)]], Field(min_length=1)]
    ) -> None:
        super().__init__()
        require_extra("pretrained", f"The encoder {model}", "transformers")
        self.model, self.layers = model, layers

    def body_class(self) -> Any:
        """The class in transformers."""
        raise NotImplementedError

    def load_pretrained(self) -> None:
        """Only the layers that are used are read."""
        published = json.loads(self.file("config.json").read_bytes())
        if published.get("model_type") != self.model_type:
            raise AscError(f"{self.model} is a {published.get('model_type')} model, not {self.model_type}.")
        if max(self.layers) > published[self.depth_key]:
            raise AscError(f"{self.model} has {published[self.depth_key]} layers, so none is {max(self.layers)}.")
        self.config |= {key: published[key] for key in self.size_keys}
        folder = self.file("model.safetensors").parent
        with _quiet_transformers():
            self.body, report = self.body_class().from_pretrained(
                folder,
                config=self._architecture(),
                key_mapping=self.key_mapping,
                dtype=torch.bfloat16,
                use_safetensors=True,
                output_loading_info=True,
            )
        if report["missing_keys"]:
            raise AscError(f"{self.model} lacks the weights {some_of(sorted(report['missing_keys']), 3)}.")

    def restore(self, config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> None:
        """Nothing is allocated by the sizes that a file states: the body takes the file's own tensors."""
        self.config = dict(config)
        with torch.device("meta"):
            self.body = self.body_class()(self._architecture())
        self.load_state_dict(weights, assign=True)

    def file(self, name: str) -> Path:
        """One of the model's files, downloaded if need be."""
        from transformers.utils import cached_file

        try:
            path = cached_file(self.model, name)
        except (OSError, ValueError) as error:
            reason = str(error).strip().partition("\n")[0]
            advice = "To use a copy, give its folder as the encoder's `model` in features.encoders."
            raise AscError(f"The {name} of {self.model} cannot be loaded. {advice} ({reason})") from error
        if path is None:
            raise AscError(f"{self.model} has no {name}.")
        return Path(path)

    def pooled(self, windows: list[list[Tensor]], waveforms: Tensor) -> Tensor:
        """`windows` has, for each stretch of the clips in turn, each layer's frames: (batch, frames, dimensions)."""
        return torch.cat([pool(torch.cat(layer, 1), waveforms) for layer in zip(*windows, strict=True)], 1)

    def layer_outputs(self, tokens: Tensor) -> list[Tensor]:
        """Those of the chosen layers."""
        outputs = []
        for number, layer in enumerate(self.body.layers, 1):
            tokens = layer(tokens, None)
            if number in self.layers:
                outputs.append(tokens)
        return outputs

    def _architecture(self) -> Any:
        sizes = {key: self.config[key] for key in self.size_keys}
        sizes[self.depth_key] = max(self.layers)
        # On a CPU, torch's fused attention takes twice as long in bf16.
        return self.body_class().config_class(**sizes, attn_implementation="eager")


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """It would draw a bar, and list the layers that are left out."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
