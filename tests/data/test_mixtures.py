import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from asc.audio.variations import excerpt
from asc.data import mixtures
from asc.data.index import index_corpus
from asc.data.manifest import Clip
from asc.data.mixtures import Bank, Source
from asc.data.unlabelled import TEST_SPLIT, Unlabelled, folds_of
from tests.support import sound, write_audio


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """Tones of their own pitch and level, in files of several rates, channels and lengths."""
    folder = tmp_path_factory.mktemp("tones")
    for number in range(12):
        rate = [8000, 16_000][number % 2]
        waveform = sound(number, 0.3 * (1 + number % 4), 300 * (number + 1), 1 + number % 3, rate) / (1 + number)
        write_audio(folder / f"{number:02}.wav", waveform, rate, subtype="FLOAT")
    index = index_corpus(Unlabelled(name="tones", root=folder, clip_seconds=0.3))
    for clip in index.clips:
        clip.digest = clip.filename
    return [Source(index, row, frozenset([int(clip.filename[:2]) % 3])) for row, clip in enumerate(index.clips)]


def waveforms(bank, items):
    return {item.digest: bank.waveform(item, *clips) for item, *clips in bank.with_clips(items)}


@given(st.integers(0, 3), st.integers(1, 7))
@settings(max_examples=8)
def test_any_part_of_a_bank_is_made_alike_and_no_fold_hears_its_own_clips(sources, per_excerpt, step):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mixtures, "_PARTNERS", 3)
        bank = Bank(sources, 0.15, per_excerpt)
    for fold in range(3):
        heard = {one.number for row in bank.heard_by(fold) for one in bank.items[row][:2]}
        assert heard == {one.number for one in sources if fold not in one.folds}
    whole, part = waveforms(bank, bank.items), waveforms(bank, bank.items[::step])
    assert len(whole) == 2 * (1 + per_excerpt) * len(sources)
    for item in bank.items[::step]:
        assert np.array_equal(part[item.digest], whole[item.digest])
        assert len(part[item.digest]) == round(0.15 * item.first.sample_rate)


def test_a_mixture_holds_both_clips_by_their_weights_at_the_firsts_level(sources):
    bank = Bank(sources, 0.3, 4)
    items = [item for item in bank.items if item.variation is None and item.first.clip.path != item.second.clip.path]
    items = [item for item in items if item.first.folds == {0}]  # those are mono
    assert len(items) > 5
    for item, waveform in zip(items, waveforms(bank, items).values(), strict=True):
        power = abs(np.fft.rfft(waveform[:, 0])) ** 2
        pitch = np.fft.rfftfreq(len(waveform), 1 / item.first.sample_rate) / (
            300 * (int(item.first.clip.filename[:2]) + 1)
        )
        share = power[abs(pitch - 1) < 0.1].sum() / power.sum()
        assert share == pytest.approx(item.weight**2 / (item.weight**2 + (1 - item.weight) ** 2), abs=0.08)
        assert waveform.std() == pytest.approx(soundfile.read(item.first.clip.path)[0].std(), rel=0.05)


def test_a_large_corpus_gets_a_limited_number_of_mixtures(sources, monkeypatch):
    monkeypatch.setattr(mixtures, "MOST_MIXTURES", 7)
    assert len(Bank(sources, 0.3, 2).items) == len(sources) + 7


def test_excerpts_cover_a_steady_sound_and_find_a_brief_one():
    steady, brief = sound(0, 4, channels=1, rate=8000), np.zeros((32_000, 1), np.float32)
    brief[25_000:26_000] = steady[:1000]
    starts = []
    for place in (0.125, 0.375, 0.625, 0.875):
        starts.append(np.flatnonzero(steady == excerpt(steady, 8000, place, 1, 8000, None)[0])[0])
        assert np.count_nonzero(excerpt(brief, 8000, place, 1, 8000, None)) == 1000
    np.testing.assert_allclose(starts, [0, 8000, 16_000, 24_000], atol=2500)


def test_a_variation_moves_the_pitch_and_the_level_a_little():
    tone = np.sin(np.pi * np.arange(16_000, dtype=np.float32) / 4)[:, None]  # 1 kHz
    varied = np.hstack([excerpt(tone, 8000, 0.5, 1, 8000, np.random.default_rng(seed)) for seed in range(50)])
    hertz, decibels = abs(np.fft.rfft(varied, axis=0)).argmax(0), 20 * np.log10(varied.std(0) / tone.std())
    assert 860 <= hertz.min() < 900 and 1120 < hertz.max() <= 1162 and 2 < decibels.std() < 6


CORPUS = [
    Clip("park/a001_0_10.wav", "park", "a001", fold=0, path="/corpus/park/a001_0_10.wav", digest="x"),
    Clip("park/walk.wav#t=0,10", "park", "Old Town", fold=1, path="/corpus/park/walk.wav", digest="y"),
    Clip("bus/line7_003.wav", "bus", "north", fold=2, path="/corpus/bus/line7_003.wav", digest="z"),
    Clip("audio/0007.wav", "bus", "depot", "test", path="/corpus/audio/0007.wav", digest="u"),
    Clip("bus/7Q-kx.wav", "bus", "kx", "test", path="/corpus/bus/7Q-kx.wav", digest="t"),
]


@pytest.mark.parametrize(
    ("name", "changes", "folds"),
    [
        ("a001_20_30.flac", {}, {0}),
        ("A001.WAV", {}, {0}),
        ("a0012_0_10.wav", {}, set()),
        ("2024/old-town/ZOOM0001.wav", {}, {1}),
        ("other.wav", {"path": "/corpus/park/walk.wav"}, {1}),
        ("take.wav", {"path": "/raw/North/take.wav"}, {2}),
        ("lossy/0007.ogg", {}, {TEST_SPLIT}),
        ("line7_010.wav", {}, {2}),
        ("renamed.wav", {"digest": "t"}, {TEST_SPLIT}),
        ("99Q.kx5.wav", {}, {TEST_SPLIT}),
        ("north/a001_5_15.wav", {}, {0, 2}),
        ("park/harbour_12.wav", {}, set()),
    ],
)
def test_unlabelled_audio_is_traced_to_its_folds(name, changes, folds):
    clip = Clip(name, "", "", **{"path": f"/more/{name}", "digest": "new"} | changes)
    later_clip = Clip(f"{name}#t=10,20", "", "", path=clip.path, digest="later")
    assert folds_of([clip, later_clip], CORPUS, r"Q.([a-z]+)") == {clip.path: folds}
