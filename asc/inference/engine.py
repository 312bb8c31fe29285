"""From one clip's samples to each system's probabilities. Subclasses run the networks, with torch or onnxruntime."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

LEAST_PROBABILITY = 1e-6  # a forest gives zeros, which no temperature could raise


class Combination(BaseModel):
    """Each committee's models are averaged or fed to the forest; then the committees are averaged and tempered."""

    committees: list[list[str]]
    forest: str | None = None
    temperature: Annotated[float, Field(ge=0.05, le=20)] = 1.0

    @property
    def models(self) -> list[str]:
        """The names of the models in all committees."""
        return [name for committee in self.committees for name in committee]


class Contents(BaseModel):
    """What prediction needs to know of a model file or an exported one."""

    labels: list[str]
    synthetic: bool
    clip_seconds: float
    pick_channels: list[int] | None
    channel_modes: dict[str, int]  # of each model
    knows_training_audio: list[str]  # the models that can tell what is unknown
    systems: dict[str, Combination]
    default_system: str
    not_exported: list[str] = []  # systems that only the model file has


class Answers(NamedTuple):
    """What the parts of some systems make of one clip, by their names."""

    probabilities: Mapping[str, np.ndarray]  # (classes,)
    novelties: Mapping[str, float]
    embeddings: Mapping[str, np.ndarray]  # (dimensions,)
    votes: Mapping[str, np.ndarray]  # each forest's probabilities, (classes,), averaged over the committees


class Classified(NamedTuple):
    """What some systems make of one clip."""

    probabilities: np.ndarray  # (systems, classes)
    novelty: np.ndarray  # (systems,); above 1 it is unlike the training audio, and NaN where the file cannot tell
    embedding: np.ndarray | None  # the first system's: one model's for each member, joined


def tempered(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """Probabilities, (..., classes), made less sure above a temperature of 1, and surer below it."""
    powers = np.maximum(probabilities, LEAST_PROBABILITY, dtype=float) ** (1 / temperature)
    return powers / powers.sum(-1, keepdims=True)


def models_of(systems: Sequence[Combination]) -> list[str]:
    """Each of their models once."""
    return list(dict.fromkeys(name for system in systems for name in system.models))


class Engine(ABC):
    """Runs the systems of one file."""

    contents: Contents

    @abstractmethod
    def answers(
        self, waveform: np.ndarray, sample_rate: int, systems: Sequence[Combination], embedded: Sequence[str]
    ) -> Answers:
        """Run the models and forests of these systems on one clip. The `embedded` models also give embeddings."""

    def classify(
        self, waveform: np.ndarray, sample_rate: int, systems: Sequence[Combination], embed: bool = False
    ) -> Classified:
        """One clip, (samples, channels). `embed` asks for the first system's embedding."""
        members = systems[0].committees[0] if embed else []
        answers = self.answers(waveform, sample_rate, systems, members)
        embedding = None
        if embed:
            embedding = np.concatenate([answers.embeddings[name] for name in members]) / len(members) ** 0.5
        return Classified(
            np.array([_combine(system, answers) for system in systems], float),
            np.array([_mean_novelty(system, answers.novelties) for system in systems]),
            embedding,
        )

    def mono_part(self, system: Combination) -> Combination | None:
        """The system itself if it is all mono; else the average of its mono models, if it has any."""
        mono = [name for name in system.models if self.contents.channel_modes[name] == 1]
        if mono == system.models:
            return system
        return Combination(committees=[mono]) if mono else None

    def tells_unknown(self, system: Combination) -> bool:
        """Whether any of its models knows its training audio."""
        return any(name in self.contents.knows_training_audio for name in system.models)


def _combine(system: Combination, answers: Answers) -> np.ndarray:
    if system.forest is None:
        combined = np.mean([answers.probabilities[name] for name in system.models], 0)
    else:
        combined = answers.votes[system.forest]
    return combined if system.temperature == 1 else tempered(combined, system.temperature)


def _mean_novelty(system: Combination, novelties: Mapping[str, float]) -> float:
    known = [novelties[name] for name in system.models if name in novelties]
    return float(np.mean(known)) if known else np.nan
