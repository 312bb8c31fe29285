"""Primary-ambient extraction: splitting a stereo spectrum into its directional and its diffuse part.

In each bin `X0 = P + A0` and `X1 = k P + A1`, with `k` real and the ambients uncorrelated and of equal power.
"""

from typing import Literal, get_args

import torch
from torch import Tensor

from asc.errors import AscError

Method = Literal["ls", "pca", "apes"]

_TINY = 1e-30
_NO_AMBIENCE = 1e-5  # where the ambient share is below this, `apes` is 0/0


def primary_ambient(spectrum: Tensor, method: Method = "ls", bands: int = 1) -> tuple[Tensor, Tensor]:
    """Split a complex stereo STFT, (..., 2, bins, frames) as torch gives it, into two of the same shape."""
    if not (isinstance(spectrum, Tensor) and spectrum.is_complex() and spectrum.shape[-3:-2] == (2,)):
        raise AscError("The spectrum should be a complex tensor of shape (..., 2, bins, frames).")
    if method not in get_args(Method):
        raise AscError(f"The method is ls, pca or apes, not {method!r}.")
    direction, source = primary_part(to_planes(spectrum), method, bands)
    primary = torch.complex(*(direction * source).unbind(-3)).transpose(-1, -2)
    return primary, spectrum - primary


def to_planes(spectrum: Tensor) -> Tensor:
    """Complex (..., bins, frames) to real (..., 2, frames, bins): a plane each for real and imaginary."""
    return torch.view_as_real(spectrum).transpose(-1, -3).contiguous()


def primary_part(planes: Tensor, method: Method, bands: int = 1) -> tuple[Tensor, Tensor]:
    """The primary pair of (..., 2 channels, 2 planes, frames, bins), estimated per frame in each band.

    It is the product of the two results: a real gain for each channel, and one source for both.
    """
    if bands > 1:
        parts = [primary_part(band, method) for band in planes.tensor_split(bands, -1)]
        gains = [direction.expand(*direction.shape[:-1], source.shape[-1]) for direction, source in parts]
        return torch.cat(gains, -1), torch.cat([source for _, source in parts], -1)
    x0, x1 = planes.unbind(-4)
    r00, r11 = torch.linalg.vector_norm(planes, dim=-1, keepdim=True).square().sum(-3, keepdim=True).unbind(-4)
    r01 = (x0 * x1).sum(-1, keepdim=True).sum(-3, keepdim=True)
    total = (r00 + r11).clamp_min(_TINY)
    balance, coherence = (r00 - r11) / total, 2 * r01 / total
    share = (balance**2 + coherence**2).sqrt().clamp_max(1)
    angle = torch.atan2(coherence, balance) / 2
    cos, sin = angle.cos(), angle.sin()

    source = (cos * x0).addcmul_(sin, x1)
    direction = torch.stack([cos, sin], -4)
    if method == "ls":
        direction = direction * (2 * share / (1 + share)).unsqueeze(-4)
    elif method == "apes":
        source = torch.where(1 - share < _NO_AMBIENCE, source, _equal_magnitude_source(x0, x1, cos, sin))
    return direction, source.unsqueeze(-4)


def power(planes: Tensor) -> Tensor:
    """Squared magnitudes: (..., 2, frames, bins) to (..., frames, bins)."""
    real, imaginary = planes.unbind(-3)
    return (real * real).addcmul_(imaginary, imaginary)


def _equal_magnitude_source(x0: Tensor, x1: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """The weakest primary that leaves two ambients of equal magnitude, in closed form."""
    mirrored, residual = sin * x1 - cos * x0, cos * x1 - sin * x0
    length = power(mirrored).sqrt()
    magnitude = (power(x1) - power(x0)) / (length + power(residual).sqrt()).clamp_min(_TINY)
    return mirrored / length.clamp_min(_TINY).unsqueeze(-3) * magnitude.unsqueeze(-3)
