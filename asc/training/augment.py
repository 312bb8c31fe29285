"""Augmentations. Each takes a normalised batch, (batch, channels, frames, bands), and its soft labels.

Every example gets its own draw, with tensor operations alone, so nothing waits for the device.
"""

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, validate_call
from torch import Tensor, nn

from asc.components import Share
from asc.data.excerpts import take_frames

_LEAST_DEVIATION = 0.01  # a band that never moves must not have its rounding errors blown up


class Mixup(nn.Module):
    """Blends each example with its neighbour in the shuffled batch, by its own Beta(alpha, alpha) weight."""

    @validate_call
    def __init__(self, *, alpha: NonNegativeFloat) -> None:
        super().__init__()
        self.alpha = alpha

    def forward(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The changed features and labels, in the shapes that they had."""
        if self.alpha == 0:
            return features, labels
        weight = _beta(self.alpha, features)
        partner = torch.arange(len(features), device=features.device).roll(1)
        return features.lerp(features[partner], weight), labels.lerp(labels[partner], weight.flatten(1))


class SpecAugment(nn.Module):
    """Blanks one stretch of frames and one of bands, each up to the given share. Standardised, zero is the mean."""

    @validate_call
    def __init__(self, *, frames: Share, bands: Share) -> None:
        super().__init__()
        self.frames, self.bands = frames, bands

    def forward(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The changed features and labels, in the shapes that they had."""

        def stretch(size: int, most: float) -> Tensor:
            width = most * size * _uniform(features)
            places = torch.arange(size, device=features.device) + 0.5 - (size - width) * _uniform(features)
            return (places >= 0) & (places < width)

        blank = stretch(features.shape[2], self.frames).mT | stretch(features.shape[3], self.bands)
        return features * ~blank, labels


class TimeShift(nn.Module):
    """Rolls each example in time, either way, by up to `most` of its length. At 0.5 every shift is as likely.

    It also plays faster or slower, by a factor of up to exp(`stretch`).
    """

    @validate_call
    def __init__(self, *, most: Share, stretch: Share) -> None:
        super().__init__()
        self.most, self.stretch = most, stretch

    def forward(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The changed features and labels, in the shapes that they had."""
        frames = features.shape[2]
        shift, pace = (2 * _uniform(features).flatten(1) - 1 for _ in range(2))
        sources = (
            self.most * frames * shift + torch.arange(frames, device=features.device) * (self.stretch * pace).exp()
        )
        return take_frames(features, sources.round().long() % frames), labels


class BandShift(nn.Module):
    """Moves each example up or down by up to `most` bands, repeating the outermost: a small change of pitch."""

    @validate_call
    def __init__(self, *, most: NonNegativeInt) -> None:
        super().__init__()
        self.most = most

    def forward(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The changed features and labels, in the shapes that they had."""
        cells, bands = features.permute(0, 2, 3, 1), features.shape[3]
        shift = torch.randint(-self.most, self.most + 1, (len(features), 1, 1, 1), device=features.device)
        sources = (shift + torch.arange(bands, device=features.device)[:, None]).clamp(0, bands - 1)
        return cells.gather(2, sources.expand_as(cells)).permute(0, 3, 1, 2), labels


class ChannelSwap(nn.Module):
    """Mirrors the scene: left and right change places, in the primary and the ambient pair alike."""

    @validate_call
    def __init__(self, *, probability: Share) -> None:
        super().__init__()
        self.probability = probability

    def forward(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The changed features and labels, in the shapes that they had."""
        if features.shape[1] == 1:
            return features, labels
        mirrored = features.unflatten(1, (-1, 2)).flip(2).flatten(1, 2)
        return torch.where(_uniform(features) < self.probability, mirrored, features), labels


class FreqMixStyle(nn.Module):
    """Moves each band's mean and deviation towards another example's, as if another device had recorded it.

    The channels share their statistics, so the level differences between them stay.
    """

    @validate_call
    def __init__(self, *, alpha: PositiveFloat, probability: Share) -> None:
        super().__init__()
        self.alpha, self.probability = alpha, probability

    def forward(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The changed features and labels, in the shapes that they had."""
        mean = features.mean((1, 2), keepdim=True)
        centred = features - mean
        deviation = centred.square().mean((1, 2), keepdim=True).sqrt() + _LEAST_DEVIATION
        weight = _beta(self.alpha, features) * (_uniform(features) < self.probability)
        # Two along, since mixup takes the neighbour.
        new_mean, new_deviation = (one.lerp(one.roll(2, 0), weight) for one in (mean, deviation))
        return torch.addcmul(new_mean, centred, new_deviation / deviation), labels


class Microphone(nn.Module):
    """Gives some examples the smooth random frequency response of another microphone.

    On a log spectrogram a filter adds a curve over the bands. Here it is a constant and `ripples` cosines, of which
    the nth has n half periods and a normal amplitude of `deviation` / n, in the units of the normalised features.
    """

    @validate_call
    def __init__(self, *, deviation: NonNegativeFloat, ripples: NonNegativeInt, probability: Share) -> None:
        super().__init__()
        self.deviation, self.ripples, self.probability = deviation, ripples, probability

    def forward(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The changed features and labels, in the shapes that they had."""
        order = torch.arange(self.ripples + 1, device=features.device)[:, None]
        cosines = torch.cos(order * torch.linspace(0, torch.pi, features.shape[3], device=features.device))
        amplitudes = self.deviation * torch.randn(len(features), 1, 1, len(order), device=features.device)
        response = (amplitudes.mT * cosines / order.clamp_min(1)).sum(2, keepdim=True)
        return features + response * (_uniform(features) < self.probability), labels


class Level(nn.Module):
    """Makes each example louder or softer, by a normal offset in the units of the normalised features."""

    @validate_call
    def __init__(self, *, deviation: NonNegativeFloat) -> None:
        super().__init__()
        self.deviation = deviation

    def forward(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The changed features and labels, in the shapes that they had."""
        return features + self.deviation * torch.randn(len(features), 1, 1, 1, device=features.device), labels


class LabelSmoothing(nn.Module):
    """Spreads a share of each label over all classes."""

    @validate_call
    def __init__(self, *, share: Share) -> None:
        super().__init__()
        self.share = share

    def forward(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The changed features and labels, in the shapes that they had."""
        return features, labels.lerp(labels.mean(1, keepdim=True), self.share)


def _uniform(features: Tensor) -> Tensor:
    return torch.rand(len(features), 1, 1, 1, device=features.device)


def _beta(alpha: float, features: Tensor) -> Tensor:
    alphas = torch.full((len(features), 1, 1, 1), alpha, device=features.device)
    return torch.distributions.Beta(alphas, alphas, validate_args=False).sample()
