import pytest
import torch
import yaml
from torch.utils.flop_counter import FlopCounterMode

from asc.components import build
from asc.models import convolution
from asc.models.normalisation import MinMax, Standardise
from tests.support import ROOT


def network(name, **options):
    changes = options.pop("changes", {})
    return build("network", yaml.safe_load((ROOT / f"conf/network/{name}.yaml").read_text()) | changes, **options)


def akcnn(**changes):
    return network("akcnn", channels=1, frames=25, bands=40, classes=15, changes=changes)


def cost(model, *shape):
    """Parameters and multiply-adds."""
    with FlopCounterMode(display=False) as counter:
        model.eval()(torch.zeros(1, *shape))
    return sum(weight.numel() for weight in model.parameters()), counter.get_total_flops() / 2


@pytest.mark.parametrize(
    ("cropping", "channels", "with_biases", "multiply_adds"),
    [
        (False, 1, 1_352_554, 4.48e9),
        (False, 2, 1_354_122, 4.57e9),
        (False, 4, 1_357_258, 4.74e9),
        (True, 1, 1_310_314, 0.642e9),
        (True, 2, 1_310_602, 0.647e9),
        (True, 4, 1_311_178, 0.656e9),
    ],
)
def test_the_first_papers_sizes(cropping, channels, with_biases, multiply_adds):
    model = network("yang", channels=channels, classes=10, cropping=cropping)
    expected = (with_biases - 960, pytest.approx(multiply_adds, rel=2e-3))
    assert cost(model, channels, 129 if cropping else 431, 128) == expected


def test_the_second_papers_size():
    assert cost(akcnn(), 1, 25, 40) == (1_159_838, pytest.approx(50.4e6, rel=2e-3))
    assert cost(akcnn(weight_norm=False), 1, 25, 40)[0] == 1_159_838 - 128 - 256 - 15


def test_five_is_frequency_and_seven_is_time():
    first, blank = akcnn().layers[0], torch.zeros(1, 1, 25, 40)  # frames, then bands
    click = blank.clone()
    click[0, 0, 12, 20] = 1
    reached = ((first(click) - first(blank)).abs() > 1e-6).any(1)[0]
    assert (reached.any(1).sum(), reached.any(0).sum()) == (7, 5)


def test_every_band_reaches_the_output():
    segments = torch.randn(4, 1, 25, 40, requires_grad=True)
    akcnn(kernel="3x3")(segments).sum().backward()
    assert segments.grad.abs().sum((0, 1, 2)).all()


def test_gains_start_each_unit_at_mean_zero_and_deviation_one():
    model, segments = akcnn(), 3 * torch.randn(32, 1, 25, 40) + 1
    model.initialise_gains(segments)
    for outputs in (model.layers[0](segments).transpose(0, 1).flatten(1), model(segments).T):
        torch.testing.assert_close(outputs.mean(1), torch.zeros(len(outputs)), atol=1e-3, rtol=0)
        torch.testing.assert_close(outputs.std(1, correction=0), torch.ones(len(outputs)), atol=1e-3, rtol=0)


def test_normalisations_use_all_batches():
    maps = (torch.randn(9, 2, 7, 5) * torch.arange(1, 6) - 40).half()
    scaled, standardised = MinMax(5), Standardise(5)
    for normalisation in (scaled, standardised):
        normalisation.fit(maps.split(4))
    assert (scaled(maps).min(), scaled(maps).max()) == (0, 1)
    torch.testing.assert_close(standardised(maps).std((0, 1, 2), correction=0), torch.ones(5))
    torch.testing.assert_close(standardised(maps).mean((0, 1, 2)), torch.zeros(5), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("shape", "kernel"),
    [
        ((32, 65, 64), (3, 3)),
        ((32, 20, 64), (7, 7)),
        ((32, 3, 33), (5, 9)),
        ((32, 5, 8), (7, 5)),
        ((32, 5, 8), (9, 5)),
        ((32, 5, 8), (3, 7)),
        ((32, 2, 1), (5, 9)),
    ],
)
def test_the_faster_convolutions_give_the_usual_results_and_gradients(monkeypatch, shape, kernel):
    monkeypatch.setattr(convolution, "_SLOW_CHANNELS_LAST_GRADIENT", True)
    layer = convolution.SameConv2d(shape[0], 64, kernel, bias=True).to(memory_format=torch.channels_last)
    maps = torch.randn(6, *shape).to(memory_format=torch.channels_last).requires_grad_()
    faster, usual = layer(maps), torch.nn.Conv2d.forward(layer, maps)
    torch.testing.assert_close(faster, usual)
    wanted = [maps, *layer.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(one.square().mean(), wanted) for one in (faster, usual)))
