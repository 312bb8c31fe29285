"""Prediction as people write it by default: librosa reads each file, and PyTorch takes clip after clip in float32.

usage: python -m benchmarks.plain MODEL|paper AUDIO...
"""

import sys
from collections.abc import Callable
from pathlib import Path

import librosa
import numpy as np
import torch

CLIP_SECONDS = 10


def of_model_file(path: Path) -> tuple[Callable[[np.ndarray], object], int, bool]:
    """Its own front end and networks, with nothing folded or rearranged. Also their rate, and whether they are mono."""
    from asc.features.base import restored_front_end
    from asc.inference.model_file import read_model_file, weights_of
    from asc.models.classifier import Classifier

    description, tensors = read_model_file(path)
    classifiers = []
    for name, spec in description.models.items():
        classifiers.append(Classifier(spec.model_copy(update={"channels_last": False})).eval())
        classifiers[-1].load_state_dict(weights_of(name, tensors))
    front_end = restored_front_end(spec.features, spec.encoders, tensors).float()

    @torch.no_grad()
    def classify(clip: np.ndarray) -> object:
        [features] = front_end(torch.from_numpy(np.atleast_2d(clip))[None], [spec.channels])
        return sum(classifier(features) for classifier in classifiers)

    return classify, front_end.sample_rate, spec.channels == 1


def main(model: str, *paths: str) -> None:
    if model == "paper":
        from benchmarks.peers import plain_ensemble

        classify, rate, mono = plain_ensemble("cpu"), 44_100, False
    else:
        classify, rate, mono = of_model_file(Path(model))
    for path in paths:
        audio, length = librosa.load(path, sr=rate, mono=mono)[0], CLIP_SECONDS * rate
        for start in range(0, audio.shape[-1] - length + 1, length):
            classify(audio[..., start : start + length])


if __name__ == "__main__":
    main(*sys.argv[1:])
