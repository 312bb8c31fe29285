"""Primary-ambient extraction (PAE): splitting a stereo spectrum into its directional and its diffuse part.

In each STFT bin `X0 = P + A0` and `X1 = k P + A1`. The gain `k` is real; the primary `P` and the ambients `A0` and
`A1` are uncorrelated; the ambients have equal power. Per frame, with sums over the bins of a band:

    r00 = sum |X0|^2      r11 = sum |X1|^2      r01 = Re sum X0 conj(X1)
    phi = atan2(2 r01, r00 - r11) / 2           c = cos phi,  s = sin phi,  k = tan phi
    g   = hypot(r00 - r11, 2 r01) / (r00 + r11)     the primary's share of the power; 0 in silence
    m   = c X0 + s X1     d = c X1 - s X0       v = s X1 - c X0

Each method gives a source `q`. The primary pair is `(c q, s q)`, and the ambient pair is the input minus that.

    pca     q = m                                           the principal component
    ls      q = 2 g / (1 + g) * m                           least squares
    apes    q = v / |v| * (|X1|^2 - |X0|^2) / (|v| + |d|)   the sparsest primary that leaves |A0| = |A1|

`apes` is usually stated as a search over the ambient phase; this closed form is what that search converges to.

The model is that of Yang, Shi and Li, "Acoustic scene classification using CNN ensembles and primary ambient
extraction" (DCASE 2019 technical report). They name no method, and refer for the algorithms to J. He, "Spatial Audio
Reproduction with Primary Ambient Extraction" (Springer, 2016).
"""

from typing import Literal, get_args

import torch
from torch import Tensor

from asc.errors import AscError

Method = Literal["ls", "pca", "apes"]

_TINY = 1e-30
_NO_AMBIENCE = 1e-5  # where the ambient share is below this, `apes` is 0/0


def primary_ambient(spectrum: Tensor, method: Method = "ls", bands: int = 1) -> tuple[Tensor, Tensor]:
    """Split a stereo STFT into its primary and its ambient part, by the formulas of this module.

    Args:
        spectrum: Complex, (..., 2, bins, frames), as `torch.stft` gives it.
        method: "ls", "pca" or "apes".
        bands: The number of equally wide frequency bands that are estimated separately. Narrow bands find a
            primary even in independent noise.

    Returns:
        The primary and the ambient spectrum. Each has the input's shape, and their sum is the input.
    """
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
