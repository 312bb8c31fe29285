"""The same work as people write it by default. Each function returns its own figure, start-up aside."""

import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import librosa
import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

SHAPES = {"full": (32, 4, 431, 128), "crop": (32, 4, 129, 128), "akcnn": (128, 1, 25, 40)}
_FILTERS = librosa.filters.mel(sr=44100, n_fft=2048, n_mels=128, htk=True, norm=1)
_HERTZ = librosa.fft_frequencies(sr=44100, n_fft=2048).clip(1e-3)


def seven_maps(path: Path) -> np.ndarray:
    return _maps_of(librosa.load(path, sr=44100, mono=False)[0])


def _maps_of(clip: np.ndarray) -> np.ndarray:
    """With one STFT for all of them, as a careful librosa user would."""
    spectra = librosa.stft(clip, n_fft=2048, hop_length=1024, pad_mode="reflect")
    left, right = spectra
    r00, r11, r01 = ((a * b.conj()).real.sum(0) for a, b in [(left, left), (right, right), (left, right)])
    angle, share = np.arctan2(2 * r01, r00 - r11) / 2, np.hypot(r00 - r11, 2 * r01) / (r00 + r11)
    source = 2 * share / (1 + share) * (np.cos(angle) * left + np.sin(angle) * right)
    primary = np.stack([np.cos(angle) * source, np.sin(angle) * source])
    channels = [(left + right) / 2, left, right, *primary, *(spectra - primary)]
    weights = _HERTZ.astype(np.float32)
    return np.stack(
        [(_FILTERS @ librosa.perceptual_weighting(abs(one) ** 2, weights).astype("f")).T for one in channels]
    )


def _save_maps(path: Path) -> None:
    np.save(path.with_suffix(".npy"), seven_maps(path).astype(np.float16))


def librosa_seconds_per_clip(folder: str, cores: int, most: int) -> float:
    paths = sorted(Path(folder).glob("*.wav"))[:most]
    seven_maps(paths[0])
    with threadpool_limits(1), ProcessPoolExecutor(cores) as pool:
        list(pool.map(_save_maps, paths[: 2 * cores]))
        start = time.perf_counter()
        list(pool.map(_save_maps, paths))
        return (time.perf_counter() - start) / len(paths)


def plain_network(kind: str, channels: int) -> nn.Module:
    if kind == "akcnn":
        norm = nn.utils.parametrizations.weight_norm
        return nn.Sequential(
            *(norm(nn.Conv2d(channels, 128, (7, 5), padding=(3, 2))), nn.ReLU(), nn.MaxPool2d(5)),
            *(norm(nn.Conv2d(128, 256, (7, 5), padding=(3, 2))), nn.ReLU(), nn.MaxPool2d(5, padding=(0, 1))),
            *(nn.Flatten(), norm(nn.Linear(512, 10))),
        )
    layers: list[nn.Module] = []
    for width, pool in [(32, 2), (64, 2), (128, 5), (256, 0)]:
        kernel = 7 if (kind, width) == ("full", 32) else 3
        for inputs in (channels, width):
            layers += [nn.Conv2d(inputs, width, kernel, padding=kernel // 2), nn.BatchNorm2d(width), nn.ReLU()]
        layers.append(nn.MaxPool2d(pool) if pool else nn.AdaptiveAvgPool2d(1))
        channels = width
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 10))


def _loss(kind: str, network: nn.Module, maps: Tensor, targets: Tensor) -> Tensor:
    labels = nn.functional.one_hot(targets, 10).float()
    if kind != "akcnn":
        weight, partner = np.random.beta(0.2, 0.2), torch.randperm(len(maps), device=maps.device)
        maps, labels = weight * maps + (1 - weight) * maps[partner], weight * labels + (1 - weight) * labels[partner]
    return nn.functional.cross_entropy(network(maps), labels)


def _optimizer(kind: str, network: nn.Module) -> torch.optim.Optimizer:
    if kind == "akcnn":
        return torch.optim.Adam(network.parameters())
    return torch.optim.SGD(network.parameters(), 0.01, momentum=0.9, nesterov=True)


def _loader(kind: str, steps: int) -> torch.utils.data.DataLoader:
    batch, *shape = SHAPES[kind]
    data = torch.utils.data.TensorDataset(torch.rand(steps * batch, *shape), torch.randint(10, [steps * batch]))
    return torch.utils.data.DataLoader(data, batch, shuffle=True)


def pytorch_windows_per_second(kind: str, steps: int) -> float:
    network = plain_network(kind, SHAPES[kind][1])
    optimizer, times = _optimizer(kind, network), []
    for maps, targets in _loader(kind, steps + 1):
        optimizer.zero_grad()
        _loss(kind, network, maps, targets).backward()
        optimizer.step()
        times.append(time.perf_counter())
    return steps * SHAPES[kind][0] / (times[-1] - times[0])


def lightning_windows_per_second(kind: str, steps: int) -> float:
    from pytorch_lightning import LightningModule, Trainer

    times = []

    class Module(LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.network = plain_network(kind, SHAPES[kind][1])

        def training_step(self, batch: Any, index: int) -> Tensor:
            return _loss(kind, self.network, *batch)

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return _optimizer(kind, self.network)

        def on_train_epoch_end(self) -> None:
            torch.cuda.synchronize()
            times.append(time.perf_counter())

    quiet: dict[str, Any] = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    Trainer(max_epochs=3, devices=1, **quiet).fit(Module(), _loader(kind, steps))
    return 2 * steps * SHAPES[kind][0] / (times[-1] - times[0])


def plain_ensemble(device: str) -> Callable[[np.ndarray], None]:
    """The 24 networks one by one, on a stereo clip. Its features are made once, and the forest is left out."""
    kinds = [(kind, channels) for kind in ("full", "crop") for channels in (1, 2, 4) for _ in range(4)]
    networks = [plain_network(*kind).to(device).eval() for kind in kinds]

    @torch.no_grad()
    def classify(clip: np.ndarray) -> None:
        maps = torch.from_numpy(_maps_of(clip)).to(device)
        for (kind, channels), network in zip(kinds, networks, strict=True):
            own = maps[channels - 1 : 2 * channels - 1].contiguous()
            windows = [own] if kind == "full" else [own[:, start : start + 129] for start in range(0, 302, 43)]
            network(torch.stack(windows)).softmax(1).mean(0).cpu()

    return classify


def ensemble_seconds_per_clip(path: str, device: str, clips: int) -> float:
    classify, times = plain_ensemble(device), []
    for _ in range(clips + 1):
        classify(librosa.load(path, sr=44100, mono=False)[0])
        times.append(time.perf_counter())
    return (times[-1] - times[0]) / clips


def matmul_flops(device: str, bf16: bool) -> float:
    """The ceiling that training is measured against."""
    size = 8192 if device != "cpu" else 2048
    matrix = torch.randn(size, size, device=device, dtype=torch.bfloat16 if bf16 else torch.float32)
    times = []
    for _ in range(8):
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        times.append(time.perf_counter() - start)
    return 2 * size**3 / min(times)
