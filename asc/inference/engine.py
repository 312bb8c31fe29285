"""From one clip's samples to each system's probabilities: one STFT per front end, one pass per network."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from asc.errors import AscError
from asc.features.base import restored_front_end
from asc.files import fingerprint
from asc.inference.forest import Forest
from asc.inference.model import InferenceModel
from asc.inference.model_file import Combination, Description, weights_of
from asc.inference.novelty import NoveltyDetector, summarise
from asc.tensors import part

_LEAST_PROBABILITY = 1e-6  # a forest gives zeros, which no temperature could raise


class Classified(NamedTuple):
    """What some systems make of one clip."""

    probabilities: np.ndarray  # (systems, classes)
    novelty: np.ndarray  # (systems,); above 1 it is unlike the training audio, and NaN where the file cannot tell
    embedding: np.ndarray | None  # the first system's: one model's for each member, joined


def tempered(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """Probabilities, (..., classes), made less sure above a temperature of 1, and surer below it."""
    powers = np.maximum(probabilities, _LEAST_PROBABILITY, dtype=float) ** (1 / temperature)
    return powers / powers.sum(-1, keepdims=True)


class Engine:
    """Runs the systems of one model file on `device`. Networks are built when they are first needed."""

    def __init__(self, description: Description, tensors: Mapping[str, Tensor], device: torch.device) -> None:
        self.description, self.device, self._tensors = description, device, tensors
        self._front_end_of = {
            name: fingerprint(model.model_dump(include={"features", "encoders"}))
            for name, model in description.models.items()
        }
        users = {self._front_end_of[name]: model for name, model in description.models.items()}
        self._front_ends = {
            key: restored_front_end(model.features, model.encoders, tensors).to(device) for key, model in users.items()
        }
        self._forests = {
            system.forest: self._read_forest(system) for system in description.systems.values() if system.forest
        }
        self._detectors = {name: NoveltyDetector.read(name, tensors, device) for name in description.models}
        self._networks: dict[str, InferenceModel] = {}
        self._building = threading.Lock()

    def mono_part(self, system: Combination) -> Combination | None:
        """The system itself if it is all mono; else the average of its mono models, if it has any."""
        mono = [name for name in system.models if self.description.models[name].channels == 1]
        if mono == system.models:
            return system
        return Combination(committees=[mono]) if mono else None

    @torch.inference_mode()
    def classify(
        self, waveform: np.ndarray, sample_rate: int, systems: Sequence[Combination], embed: bool = False
    ) -> Classified:
        """One clip, (samples, channels). `embed` asks for the first system's embedding."""
        names = list(dict.fromkeys(name for system in systems for name in system.models))
        members = systems[0].committees[0] if embed else []
        outputs, embeddings, novelties = {}, {}, {}
        summary_of = cache(summarise)  # models of one front end and channel mode get the very same tensor
        for name, features in self._features(waveform, sample_rate, names):
            if name in members:
                outputs[name], embeddings[name] = self._network(name).with_embeddings(features)
            else:
                outputs[name] = self._network(name)(features)
            if detector := self._detectors[name]:
                novelties[name] = float(detector.novelty(summary_of(features)))
        probabilities = dict(zip(outputs, torch.cat(list(outputs.values())).cpu().numpy(), strict=True))
        embedding = None
        if embed:
            embedding = torch.cat([embeddings[name][0] for name in members]).cpu().numpy() / len(members) ** 0.5
        return Classified(
            np.array([self._combine(system, probabilities) for system in systems], float),
            np.array([_mean_novelty(system, novelties) for system in systems]),
            embedding,
        )

    def tells_unknown(self, system: Combination) -> bool:
        """Whether any of its models knows its training audio."""
        return any(self._detectors[name] for name in system.models)

    def _features(self, waveform: np.ndarray, sample_rate: int, names: Sequence[str]) -> Iterator[tuple[str, Tensor]]:
        """Each model's, (1, channels, frames, bands)."""
        specs = self.description.models
        for key, front_end in self._front_ends.items():
            if users := [name for name in names if self._front_end_of[name] == key]:
                channel_modes = sorted({specs[name].channels for name in users})
                signal = front_end.to_input(waveform, sample_rate, specs[users[0]].clip_seconds)
                # Rounded as the feature cache rounds them, so that the networks see what the study scored.
                rounded = [one.half()[None] for one in front_end(signal, channel_modes)]
                features = dict(zip(channel_modes, rounded, strict=True))
                yield from ((name, features[specs[name].channels]) for name in users)

    def _combine(self, system: Combination, probabilities: Mapping[str, np.ndarray]) -> np.ndarray:
        votes = np.array([[probabilities[name] for name in committee] for committee in system.committees])
        if system.forest is None:
            combined = votes.mean((0, 1))
        else:
            combined = self._forests[system.forest].predict_proba(votes.reshape(len(votes), -1)).mean(0)
        return combined if system.temperature == 1 else tempered(combined, system.temperature)

    def _network(self, name: str) -> InferenceModel:
        with self._building:
            if name not in self._networks:
                weights = weights_of(name, self._tensors)
                try:
                    self._networks[name] = InferenceModel(self.description.models[name], weights, self.device)
                except RuntimeError as error:
                    raise AscError(f"The weights of {name} do not fit its network: {error}") from error
            return self._networks[name]

    def _read_forest(self, system: Combination) -> Forest:
        arrays = {key: value.numpy() for key, value in part(self._tensors, f"forests/{system.forest}/").items()}
        classes = len(self.description.labels)
        inputs = len(system.committees[0]) * classes
        if set(arrays) != set(Forest._fields) or not Forest(**arrays).is_sound(inputs, classes):
            raise AscError(f"The forest {system.forest} in this model file is damaged.")
        return Forest(**arrays)


def _mean_novelty(system: Combination, novelties: Mapping[str, float]) -> float:
    known = [novelties[name] for name in system.models if name in novelties]
    return float(np.mean(known)) if known else np.nan
