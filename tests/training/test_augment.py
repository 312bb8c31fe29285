import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st

from asc.components import build
from asc.data.excerpts import ExcerptBatches
from asc.training import augment
from tests.support import ROOT

CONFIGS = {path.stem: yaml.safe_load(path.read_text())[path.stem] for path in (ROOT / "conf/augment").glob("*.yaml")}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def changed(module, maps):
    labels = torch.eye(len(maps))
    result, same_labels = module(maps, labels)
    assert same_labels.equal(labels)
    return result


@given(
    st.sampled_from(sorted(CONFIGS)), st.integers(1, 5), st.sampled_from([1, 2, 4]), st.integers(1, 9), st.booleans()
)
def test_each_keeps_shape_layout_and_its_input(name, batch, channels, frames, flat):
    maps = (torch.randn(batch, frames, 6, channels) * (not flat)).permute(0, 3, 1, 2)
    before = maps.clone()
    result, labels = build(name, CONFIGS[name])(maps, torch.eye(batch))
    assert result.shape == maps.shape and result.isfinite().all() and maps.equal(before)
    assert result.is_contiguous(memory_format=torch.channels_last)
    torch.testing.assert_close(labels.sum(1), torch.ones(batch))


def test_mixup_blends_maps_and_labels_alike():
    labels = torch.eye(4).repeat(1000, 1)
    maps, mixed = augment.Mixup(alpha=0.2)(labels[:, None, None, :], labels)
    torch.testing.assert_close(maps[:, 0, 0], mixed)
    torch.testing.assert_close(mixed.sum(1), torch.ones(4000))
    weights = (mixed * labels).sum(1)
    assert weights.mean() == pytest.approx(0.5, abs=0.03) and weights.var() == pytest.approx(1 / 5.6, abs=0.01)


def test_spec_augment_blanks_whole_frames_and_bands_in_every_channel():
    blank = changed(augment.SpecAugment(frames=0.2, bands=0.5), torch.ones(300, 2, 50, 10)) == 0
    frames, bands = blank.all(3, keepdim=True), blank.all(2, keepdim=True)
    assert blank.equal(frames | bands) and blank[:, 0].equal(blank[:, 1])
    assert (frames.sum(2).max(), bands.sum(3).max()) == (10, 5) and frames.any(0).all()


def test_shifts_move_each_example_by_its_own_amount():
    ramp = torch.arange(20.0).expand(300, 2, 20, 20)
    rolled = changed(augment.TimeShift(most=0.1, stretch=0), ramp.mT)
    assert set(rolled[:, 0, 0, 0].tolist()) == {18, 19, 0, 1, 2} and ((rolled - rolled[:, :, :1]) % 20).equal(ramp.mT)
    stretched = changed(augment.TimeShift(most=0, stretch=0.2), ramp.mT)
    assert set(stretched[:, 0, 10, 0].tolist()) == set(range(8, 13))
    moved = changed(augment.BandShift(most=3), ramp)
    shifts = moved[..., 10:11] - 10
    assert set(shifts.flatten().tolist()) == set(range(-3, 4)) and moved.equal((ramp + shifts).clamp(0, 19))


def test_a_swap_never_exchanges_primary_and_ambient():
    swapped = changed(augment.ChannelSwap(probability=0.5), torch.arange(4.0)[:, None, None].expand(50, 4, 1, 1))
    assert set(map(tuple, swapped.flatten(1).tolist())) == {(0, 1, 2, 3), (1, 0, 3, 2)}


def test_freq_mixstyle_blends_each_bands_statistics_and_keeps_its_course():
    maps = torch.randn(6, 2, 400, 3) * (1 + torch.rand(6, 1, 1, 3)) + 9 * torch.randn(6, 1, 1, 3)
    mixed = changed(augment.FreqMixStyle(alpha=1e5, probability=1), maps)  # a weight of one half
    (deviation, mean), (new_deviation, new_mean) = (torch.std_mean(one, (1, 2), keepdim=True) for one in (maps, mixed))
    for old, new in [(mean, new_mean), (deviation, new_deviation)]:
        torch.testing.assert_close(new, (old + old.roll(2, 0)) / 2, atol=0.1, rtol=0)
    torch.testing.assert_close((mixed - new_mean) / new_deviation, (maps - mean) / deviation, atol=1e-4, rtol=0)
    torch.testing.assert_close(changed(augment.FreqMixStyle(alpha=1, probability=0), maps), maps)


def test_level_moves_a_whole_example():
    offsets = changed(augment.Level(deviation=0.3), torch.zeros(2000, 2, 2, 2)).flatten(1)
    assert (offsets == offsets[:, :1]).all() and offsets.std() == pytest.approx(0.3, abs=0.02)


def test_a_microphone_adds_one_smooth_curve_to_all_frames_and_channels_of_some_examples():
    curves = changed(augment.Microphone(deviation=0.5, ripples=3, probability=0.7), torch.zeros(3000, 2, 2, 100))
    assert (curves == curves[:, :1, :1]).all()
    curves = curves[:, 0, 0][curves[:, 0, 0].any(1)]
    assert len(curves) == pytest.approx(2100, abs=80) and torch.linalg.matrix_rank(curves) == 4
    assert curves[:, 0].std() == pytest.approx(0.5 * (2 + 1 / 4 + 1 / 9) ** 0.5, abs=0.03)
    assert curves.diff().abs().max() < 0.2


def test_label_smoothing_spreads_a_share():
    _, labels = augment.LabelSmoothing(share=0.2)(torch.zeros(2, 1, 1, 1), torch.eye(2))
    torch.testing.assert_close(labels, torch.tensor([[0.9, 0.1], [0.1, 0.9]]))


def test_excerpts_are_unbroken_and_find_a_brief_sound():
    ramp, click = (1e-6 * torch.arange(100.0))[:, None].expand(500, 1, 100, 2), torch.zeros(500, 1, 100, 2)
    click[:, :, 70] = 9
    (steady, _), (brief, _), (short, _) = ExcerptBatches([(ramp, 0), (click, 0), (ramp[:, :, :7], 0)], 10)
    frames = (1e6 * steady[:, 0, :, 0]).round()
    assert (frames.diff() == 1).all() and (frames.min(), frames.max()) == (0, 99)
    places = brief[:, 0, :, 0].nonzero()[:, 1]
    assert len(places) > 480 and set(places.tolist()) == set(range(10)) and short.equal(ramp[:, :, :7])
