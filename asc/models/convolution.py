"""Size-keeping convolutions that train faster on a CPU in float32, with the usual results."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.grad import conv2d_input, conv2d_weight

_SLOW_CHANNELS_LAST_GRADIENT = torch.backends.cpu.get_cpu_capability() == "AVX2"


class SameConv2d(nn.Conv2d):
    """A convolution with an odd `kernel`, frames by bands. It leaves torch's route only where another is faster."""

    def __init__(self, inputs: int, outputs: int, kernel: tuple[int, int], bias: bool) -> None:
        super().__init__(inputs, outputs, kernel, padding=(kernel[0] // 2, kernel[1] // 2), bias=bias)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, inputs, frames, bands) to (batch, outputs, frames, bands)."""
        if not self.training or features.device.type != "cpu" or torch.is_autocast_enabled("cpu"):
            return super().forward(features)
        positions, taps = features.shape[2] * features.shape[3], self.kernel_size[0] * self.kernel_size[1]
        if self.in_channels >= 32 and positions <= 64 and taps >= 15:
            outputs = _through_spectrum(features, self.weight)
        elif self.in_channels >= 32 and self.kernel_size[1] >= 7 and 32 <= features.shape[3] <= 256:
            outputs = _through_band_spectrum(features, self.weight)
        elif 32 <= self.in_channels <= 64 and positions >= 4096 and _SLOW_CHANNELS_LAST_GRADIENT:
            outputs = _ChannelsFirstWeightGradient.apply(features, self.weight, self.padding)
        else:
            return super().forward(features)
        return outputs if self.bias is None else outputs + self.bias[:, None, None]


def _through_spectrum(features: Tensor, weight: Tensor) -> Tensor:
    """A large kernel on a small input is a product in each DFT bin, which takes a fifth of the arithmetic."""
    (batch, inputs, height, width), outputs = features.shape, len(weight)
    of_input, of_kernel, inverse = _dft_matrices(height, width, *weight.shape[2:])
    spectra = (of_input @ features.permute(2, 3, 0, 1).reshape(height * width, -1)).view(2, -1, batch, inputs)
    responses = (of_kernel @ weight.permute(2, 3, 0, 1).reshape(-1, outputs * inputs)).view(2, -1, outputs, inputs)
    (a, b), (c, d) = spectra.unbind(), responses.mT.unbind()
    real, imaginary = torch.baddbmm(a @ c, b, d), torch.baddbmm(b @ c, a, d, alpha=-1)
    result = torch.addmm(inverse[0] @ real.flatten(1), inverse[1], imaginary.flatten(1))
    return result.view(height, width, batch, outputs).permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)


def _through_band_spectrum(features: Tensor, weight: Tensor) -> Tensor:
    """On a large input only the bands are transformed. Each bin is left a complex convolution in time."""
    of_input, of_kernel, inverse = _dft_matrices(1, features.shape[3], 1, weight.shape[3])
    cosines, sines = torch.einsum("kw,oihw->khio", of_kernel, weight).transpose(0, 1).chunk(2, 1)
    blocks = torch.cat([torch.cat([cosines, -sines], 3), torch.cat([sines, cosines], 3)], 2)
    there, back = of_input.unflatten(0, (2, -1)).transpose(0, 1).flatten(0, 1), inverse.permute(1, 2, 0).flatten(1)
    return _BinwiseConvolution.apply(features.permute(0, 2, 3, 1), blocks, there, back).permute(0, 3, 1, 2)


class _BinwiseConvolution(torch.autograd.Function):
    """(batch, frames, bands, inputs) with blocks (taps, bins, 2 inputs, 2 outputs), an example at a time in cache."""

    @staticmethod
    def forward(context: Any, features: Tensor, blocks: Tensor, there: Tensor, back: Tensor) -> Tensor:
        spectra = [_padded_spectrum(there, example, len(blocks)) for example in features]
        context.save_for_backward(blocks, there, back, *spectra)
        result = features.new_empty(*features.shape[:3], blocks.shape[3] // 2)
        for spectrum, example in zip(spectra, result, strict=True):
            _filter_and_return(spectrum, blocks, back, example)
        return result

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Any, ...]:
        blocks, there, back, *spectra = context.saved_tensors
        (_, frames, _, _), taps = upstream.shape, len(blocks)
        of_features, of_blocks = upstream.new_empty(*upstream.shape[:3], blocks.shape[2] // 2), torch.zeros_like(blocks)
        mirrored = blocks.flip(0).mT.contiguous()
        for spectrum, example, gradient in zip(spectra, upstream, of_features, strict=True):
            errors = _padded_spectrum(back.T, example, taps)
            _filter_and_return(errors, mirrored, there.T, gradient)
            for tap, block in enumerate(of_blocks):
                block.baddbmm_(spectrum.narrow(1, tap, frames).mT, errors.narrow(1, taps // 2, frames))
        return of_features, of_blocks, None, None


def _padded_spectrum(transform: Tensor, example: Tensor, taps: int) -> Tensor:
    """(frames, bands, channels) to (bins, frames and padding, 2 channels)."""
    spectrum = torch.bmm(transform.expand(len(example), -1, -1), example).view(len(example), len(transform) // 2, -1)
    return nn.functional.pad(spectrum.transpose(0, 1), (0, 0, taps // 2, taps // 2))


def _filter_and_return(spectrum: Tensor, blocks: Tensor, transform: Tensor, out: Tensor) -> None:
    frames = len(out)
    products = torch.bmm(spectrum[:, :frames], blocks[0])
    for tap in range(1, len(blocks)):
        products.baddbmm_(spectrum.narrow(1, tap, frames), blocks[tap])
    torch.bmm(transform.expand(frames, -1, -1), products.transpose(0, 1).reshape(frames, -1, out.shape[2]), out=out)


@cache
def _dft_matrices(height: int, width: int, kernel_height: int, kernel_width: int) -> tuple[Tensor, Tensor, Tensor]:
    """Cosines above sines, for an input and for a centred kernel, and the inverse. The period leaves no wrap-around."""
    periods = torch.tensor([height + kernel_height // 2, width + kernel_width // 2])

    def grid(rows: int, columns: int) -> Tensor:
        return torch.cartesian_prod(torch.arange(rows), torch.arange(columns))

    bins = grid(int(periods[0]), int(periods[1]) // 2 + 1)  # real input needs only half of them

    def waves(points: Tensor) -> Tensor:
        angles = 2 * torch.pi * (bins.double() / periods) @ points.double().T
        return torch.stack([angles.cos(), angles.sin()]).float()

    of_input = waves(grid(height, width))
    of_kernel = waves(grid(kernel_height, kernel_width) - torch.tensor([kernel_height // 2, kernel_width // 2]))
    share = torch.where(2 * bins[:, 1] % periods[1] == 0, 1, 2) / periods.prod()
    return of_input.flatten(0, 1), of_kernel.flatten(0, 1), of_input.mT * share


class _ChannelsFirstWeightGradient(torch.autograd.Function):
    """With AVX2, oneDNN's weight gradient is up to 1.6 times as fast channels-first, copies included."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, padding: tuple[int, int]) -> Tensor:
        context.save_for_backward(features, weight)
        context.padding = padding
        return nn.functional.conv2d(features, weight, padding=padding)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Any, ...]:
        features, weight = context.saved_tensors
        pieces = zip(features.split(4), upstream.split(4), strict=True)  # small enough for the copies to stay in cache
        gradient = sum(
            conv2d_weight(inputs.contiguous(), weight.shape, outputs.contiguous(), padding=context.padding)
            for inputs, outputs in pieces
        )
        return conv2d_input(features.shape, weight, upstream, padding=context.padding), gradient, None
