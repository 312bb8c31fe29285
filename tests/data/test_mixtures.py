import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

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


@given(st.integers(0, 3), st.integers(1, 7))
def test_any_part_of_a_bank_is_made_alike_and_no_fold_hears_its_own_clips(sources, per_clip, step):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mixtures, "_PARTNERS", 3)
        bank = Bank(sources, per_clip)
    assert len(set(bank.digests)) == (1 + per_clip) * len(sources)
    for fold in range(3):
        heard = {one.number for row in bank.heard_by(fold) for one in bank.items[row][:2]}
        assert heard == {one.number for one in sources if fold not in one.folds}
    whole = {digest: waveform for digest, waveform, _ in bank.waveforms(bank.mixtures)}
    for digest, waveform, rate in bank.waveforms(bank.mixtures[::step]):
        assert np.array_equal(waveform, whole[digest]) and len(waveform) == round(0.3 * rate)


def test_a_mixture_holds_both_clips_by_their_weights_at_the_firsts_level(sources):
    bank, checked = Bank(sources, 2), 0
    for mixture, (_, waveform, rate) in zip(bank.mixtures, bank.waveforms(bank.mixtures), strict=True):
        first, second = (int(one.clip.filename[:2]) for one in mixture[:2])
        if first != second and first % 3 == 0:  # mono
            power, hertz = abs(np.fft.rfft(waveform[:, 0])) ** 2, np.fft.rfftfreq(len(waveform), 1 / rate)
            share = power[abs(hertz / (300 * (first + 1)) - 1) < 0.1].sum() / power.sum()
            assert share == pytest.approx(mixture.weight**2 / (mixture.weight**2 + (1 - mixture.weight) ** 2), abs=0.08)
            assert waveform.std() == pytest.approx(soundfile.read(mixture.first.clip.path)[0].std(), rel=0.05)
            checked += 1
    assert checked > 5


def test_a_large_corpus_gets_a_limited_number_of_mixtures(sources, monkeypatch):
    monkeypatch.setattr(mixtures, "MOST_MIXTURES", 7)
    assert len(Bank(sources, 2).mixtures) == 7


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
