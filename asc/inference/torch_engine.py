"""A model file's networks in torch: one STFT per front end, one pass per network."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from asc.audio.waveform import mixed_down
from asc.errors import AscError
from asc.features.base import restored_front_end
from asc.features.frontend import MelFrontEnd
from asc.inference.engine import Answers, Combination, Contents, Engine, models_of
from asc.inference.forest import Forest
from asc.inference.model import InferenceModel
from asc.inference.model_file import Description, weights_of
from asc.inference.novelty import NoveltyDetector, summarise
from asc.inference.trained_on import TrainedOn
from asc.tensors import part


class TorchEngine(Engine):
    """Runs the systems of one model file on `device`. Networks are built when they are first needed."""

    def __init__(self, description: Description, tensors: Mapping[str, Tensor], device: torch.device) -> None:
        self.description, self.tensors, self.device = description, tensors, device
        self.trained_on = TrainedOn.read(tensors)
        self.front_end_of = {name: model.front_end_key for name, model in description.models.items()}
        users = {self.front_end_of[name]: model for name, model in description.models.items()}
        self.front_ends = {
            key: restored_front_end(model.features, model.encoders, tensors).to(device) for key, model in users.items()
        }
        self.forests = {
            system.forest: self._read_forest(system) for system in description.systems.values() if system.forest
        }
        self.detectors = {name: NoveltyDetector.read(name, tensors, device) for name in description.models}
        first = next(iter(description.models.values()))
        self.contents = Contents(
            **description.model_dump(exclude={"models"}),
            clip_seconds=first.clip_seconds,
            pick_channels=first.pick_channels,
            channel_modes={name: model.channels for name, model in description.models.items()},
            knows_training_audio=[name for name, detector in self.detectors.items() if detector],
        )
        self._networks: dict[str, InferenceModel] = {}
        self._building = threading.Lock()

    @torch.inference_mode()
    def answers(
        self, waveform: np.ndarray, sample_rate: int, systems: Sequence[Combination], embedded: Sequence[str]
    ) -> Answers:
        """Run the models and forests of these systems on one clip. The `embedded` models also give embeddings."""
        outputs, embeddings, novelties, votes = {}, {}, {}, {}
        summary_of = cache(summarise)  # models of one front end and channel mode get the very same tensor
        for name, features in self._features(waveform, sample_rate, models_of(systems)):
            if name in embedded:
                outputs[name], embedding = self._network(name).with_embeddings(features)
                embeddings[name] = embedding[0].cpu().numpy()
            else:
                outputs[name] = self._network(name)(features)
            if detector := self.detectors[name]:
                novelties[name] = float(detector.novelty(summary_of(features)))
        probabilities = dict(zip(outputs, torch.cat(list(outputs.values())).cpu().numpy(), strict=True))
        for system in systems:
            if system.forest and system.forest not in votes:
                inputs = np.array([probabilities[name] for name in system.models]).reshape(len(system.committees), -1)
                votes[system.forest] = self.forests[system.forest].predict_proba(inputs).mean(0)
        return Answers(probabilities, novelties, embeddings, votes)

    def _features(self, waveform: np.ndarray, sample_rate: int, names: Sequence[str]) -> Iterator[tuple[str, Tensor]]:
        """Each model's, (1, channels, frames, bands)."""
        specs = self.description.models
        for key, front_end in self.front_ends.items():
            if users := [name for name in names if self.front_end_of[name] == key]:
                channel_modes = sorted({specs[name].channels for name in users})
                # Mixing first halves the resampling and the STFT, which are linear. A user's front end may not be.
                is_mixed = channel_modes == [1] and type(front_end) is MelFrontEnd
                heard = mixed_down(waveform) if is_mixed else waveform
                signal = front_end.to_input(heard, sample_rate, self.contents.clip_seconds)
                # Rounded as the feature cache rounds them, so that the networks see what the study scored.
                rounded = [one.half()[None] for one in front_end(signal, channel_modes)]
                features = dict(zip(channel_modes, rounded, strict=True))
                yield from ((name, features[specs[name].channels]) for name in users)

    def _network(self, name: str) -> InferenceModel:
        with self._building:
            if name not in self._networks:
                weights = weights_of(name, self.tensors)
                try:
                    self._networks[name] = InferenceModel(self.description.models[name], weights, self.device)
                except RuntimeError as error:
                    raise AscError(f"The weights of {name} do not fit its network: {error}") from error
            return self._networks[name]

    def _read_forest(self, system: Combination) -> Forest:
        arrays = {key: value.numpy() for key, value in part(self.tensors, f"forests/{system.forest}/").items()}
        classes = len(self.description.labels)
        inputs = len(system.committees[0]) * classes
        if set(arrays) != set(Forest._fields) or not Forest(**arrays).is_sound(inputs, classes):
            raise AscError(f"The forest {system.forest} in this model file is damaged.")
        return Forest(**arrays)
