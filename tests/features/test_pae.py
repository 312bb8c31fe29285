import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from asc import primary_ambient

METHODS = ["ls", "pca", "apes"]


def mixture(k, share, seed=0, bins=1025, frames=60):
    """A stereo spectrum and its true primary pair."""
    source, *ambient = torch.randn(3, bins, frames, dtype=torch.cdouble, generator=torch.Generator().manual_seed(seed))
    primary = torch.stack([source, k * source]) * np.sqrt(2 * share / (1 + k**2))
    return primary + torch.stack(ambient) * np.sqrt(1 - share), primary


@pytest.mark.parametrize("k", [1, 2, 4, 0.5, -2])
@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
@pytest.mark.parametrize("method", ["ls", "pca"])
def test_the_error_follows_its_formula(method, share, k):
    spectrum, true = mixture(k, share)
    found, _ = primary_ambient(spectrum.cfloat(), method)
    error = ((found - true).abs().square().sum() / true.abs().square().sum()).item()
    expected = (1 - share) / (1 + share) if method == "ls" else (1 - share) / (2 * share)
    assert abs(10 * np.log10(error / expected)) < 0.8


def test_apes_is_the_weakest_primary_that_leaves_equal_ambients():
    spectrum, _ = mixture(2, 0.5, bins=64, frames=1)
    primary, ambient = (part[..., 0].numpy() for part in primary_ambient(spectrum, "apes"))
    np.testing.assert_allclose(abs(ambient[0]), abs(ambient[1]), rtol=1e-9)

    left, right = spectrum[..., 0].numpy()
    k = (primary[1] / primary[0]).real[0]
    # Each phase of the right ambient fixes its size, through A1 - k A0 = X1 - k X0 and |A0| = |A1|.
    gap, turn = (right - k * left)[:, None], np.exp(1j * np.linspace(0, 2 * np.pi, 20_000))
    along = (gap * turn.conj()).real
    size = (-along + np.sqrt(along**2 + (k**2 - 1) * abs(gap) ** 2)) / (k**2 - 1)
    np.testing.assert_allclose(abs(primary[1]), abs(right[:, None] - size * turn).min(1), atol=2e-3)


@given(st.sampled_from(METHODS), st.floats(0.1, 5), st.floats(0.1, 0.9), st.integers(0, 99), st.sampled_from([1, 3]))
def test_the_parts_add_up_and_follow_the_input(method, k, share, seed, bands):
    spectrum, _ = mixture(k, share, seed, bins=96, frames=4)
    primary, ambient = primary_ambient(spectrum, method, bands)
    torch.testing.assert_close(primary + ambient, spectrum)
    invert = torch.tensor([1, -1])[:, None, None]
    for change in (lambda x: x.flip(0), lambda x: x * invert, lambda x: x * 1e-3):
        torch.testing.assert_close(primary_ambient(change(spectrum), method, bands)[0], change(primary))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("gains", [(0, 0), (1, 1), (1, 0), (0, 1), (1, -1)])
def test_a_single_source_or_silence_has_no_ambience(method, gains):
    spectrum = mixture(1, 0.5)[0][0].cfloat() * torch.tensor(gains)[:, None, None]
    assert primary_ambient(spectrum, method)[1].abs().max() < 1e-5
