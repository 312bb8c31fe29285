import os
import shutil

import numpy as np
import pytest
import torch
import yaml

import asc
from asc.audio.decoder import AudioFile
from asc.data.corpora.custom import Custom
from asc.data.corpus_features import CorpusFeatures
from asc.data.index import index_corpus
from asc.features.cache import clear_features
from tests.support import ROOT, read_rows, sound, write_audio, write_rows

CPU = torch.device("cpu")
pytestmark = pytest.mark.usefixtures("own_cache")


def prepared(manifest, **changes):
    """The corpus, with counts of its decodes and STFTs."""
    features = yaml.safe_load((ROOT / "conf/features/yang2019.yaml").read_text()) | changes
    corpus = CorpusFeatures(index_corpus(Custom(name="custom", manifest=manifest)), features, [1, 2, 4])
    decodes, transforms, read = [], [], AudioFile.blocks
    corpus.front_end.stft.register_forward_hook(lambda *_: transforms.append(1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(AudioFile, "blocks", lambda *arguments: decodes.append(1) or read(*arguments))
        assert corpus.extract(CPU).clips
    return corpus, (len(decodes), len(transforms))


def assert_serves_its_audio(corpus, **changes):
    for layout in (1, 2, 4):
        maps = corpus.table(layout, CPU)
        expected = asc.extract([clip.path for clip in corpus.extract(CPU).clips], channels=layout, **changes)
        np.testing.assert_allclose(maps.gather(maps.first_frames, maps.frames), expected, atol=0.04)


def test_one_decode_and_one_stft_serve_every_layout_and_later_sweeps(corpus):
    features, work = prepared(corpus)
    assert work == (36, 36)
    assert_serves_its_audio(features)
    assert prepared(corpus)[1] == (0, 0)


def test_only_edited_and_added_clips_are_computed_again(corpus):
    prepared(corpus)
    edited = corpus.parent / "audio/0-0-0.wav"
    before = edited.stat()
    write_audio(edited, sound(1000))
    os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` would leave it
    write_audio(corpus.parent / "new.wav", sound(1001))
    write_rows(corpus, [*read_rows(corpus), {"filename": "new.wav", "label": "bus", "group": "new", "split": "train"}])
    features, work = prepared(corpus)
    assert work == (2, 2)
    assert_serves_its_audio(features)


def test_a_moved_corpus_keeps_its_features(corpus, tmp_path):
    prepared(corpus)
    assert prepared(shutil.copytree(corpus.parent, tmp_path / "moved") / corpus.name)[1] == (36, 0)


@pytest.mark.parametrize("changes", [{"pae": "apes"}, {"top_db": 30}])
def test_other_settings_get_other_features(corpus, changes):
    prepared(corpus)
    assert_serves_its_audio(prepared(corpus, **changes)[0], **changes)


def overwrite_middle(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"\x55" * 100)


@pytest.mark.parametrize("name", ["*/maps.f16", "*/index", "*/seal", "*.sqlite"])
@pytest.mark.parametrize(
    "damage",
    [
        os.remove,
        overwrite_middle,
        lambda path: os.truncate(path, path.stat().st_size // 3),
        lambda path: path.write_text("?"),
    ],
)
def test_a_damaged_cache_is_rebuilt(corpus, own_cache, name, damage):
    prepared(corpus)
    paths = list((own_cache / "features").glob(name))
    assert paths
    for path in paths:
        damage(path)
    assert_serves_its_audio(prepared(corpus)[0])


def test_a_cache_cleared_in_use_is_never_misread(corpus):
    features, _ = prepared(corpus)
    clear_features()
    with pytest.raises(asc.AscError, match="cleared"):
        features.table(1, CPU)
    write_rows(corpus.with_name("part.csv"), read_rows(corpus)[12:])
    prepared(corpus.with_name("part.csv"))
    prepared(corpus)  # the same clips, now in other rows
    assert_serves_its_audio(features)


def test_the_command_shows_and_clears_it(corpus, shell, own_cache):
    prepared(corpus)
    generated = write_audio(own_cache / "demo/0123456789abcdef/audio/bus-north-0-0.wav", sound(0, 0.01))
    folders = ["features/mine", "demo/mine", "demo/0123456789abcdef/audio", "corpora/mine"]
    folders += ["corpora/ESC-50-master-relabelled", "corpora/TUT-acoustic-scenes-2016-development"]
    foreign = [write_audio(own_cache / name / "a.wav", sound(0, 0.01)) for name in folders]
    foreign.append(own_cache / "written")
    foreign[-1].touch()
    assert "1.7 MB" in shell.ok("cache").out
    assert "1.7 MB" not in shell.ok("cache", "clear").out
    assert not list(own_cache.glob("features/*/maps.f16")) and generated.exists()
    assert shell.ok("cache", "clear", "downloads").err.count("Kept ") == 4
    assert not generated.exists() and all(path.exists() for path in foreign)
