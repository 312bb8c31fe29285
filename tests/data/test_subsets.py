import pytest
from hypothesis import given
from hypothesis import strategies as st

from asc import AscError
from asc.data.corpora.custom import Custom
from asc.data.folds import assign_folds
from asc.data.index import index_corpus
from asc.data.manifest import Clip
from asc.data.subsets import share_of_groups
from tests.support import sound, write_audio


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("subsets")
    for number, name in enumerate(["bus/a.wav", "bus/b.wav", "park/a.wav", "park/café 1.wav"]):
        write_audio(folder / "audio" / name, sound(number, seconds=1, channels=1))
    return folder


def subset_of(folder, text):
    (folder / "subset.csv").write_text(text, encoding="utf-8", newline="")
    index = index_corpus(Custom(name="custom", root=folder / "audio", subset=folder / "subset.csv", clip_seconds=0.5))
    index.refuse_problems()
    return index.subset


@pytest.mark.parametrize(
    "text",
    [
        "filename\tscene_label\nbus/b.wav\tbus\npark/café 1.wav\tpark\n",
        "\ufeffMy subset\r\n\r\nFile Name;Label\r\n bus\\b.wav ;bus\r\npark/cafe\u0301 1.wav;park\r\n",
        ",filename\n0,./bus/b.wav\n1,audio/park/café 1.wav\n",
        "b.wav\ncafé 1.wav\nb.wav",
        "{folder}/audio/bus/b.wav\n{folder}/audio/park/café 1.wav\n",
    ],
)
def test_a_list_names_whole_files_however_it_is_saved(recordings, text):
    expected = {f"{name}#t={times}" for name in ("bus/b.wav", "park/café 1.wav") for times in ("0,0.5", "0.5,1")}
    assert subset_of(recordings, text.format(folder=recordings)) == expected


@pytest.mark.parametrize("text", ["bus/a.wav#t=0.5,1", "filename,start,end\nbus/a.wav,0.4,1"])
def test_a_time_range_names_its_clips(recordings, text):
    assert subset_of(recordings, text) == {"bus/a.wav#t=0.5,1"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("filename\nbus/b.wav\ntram/b.wav", "row 3: the corpus has no clips of 'tram/b.wav'"),
        ("a.wav", "several files are called a.wav"),
        ("bus/a.wav#t=5,6", "at these times"),
        ("filename\n", "names no training clips"),
        ("clip\nb", "no column called filename"),
    ],
)
def test_a_wrong_list_is_refused_with_its_cause(recordings, text, cause):
    with pytest.raises(AscError, match=cause):
        subset_of(recordings, text)


@given(st.lists(st.integers(4, 30), min_size=1, max_size=5), st.floats(0.01, 1), st.floats(0.01, 1))
def test_shares_are_nested_and_leave_every_fold_every_class(sizes, one, other):
    clips = [Clip("", str(label), f"{label}-{place}") for label, size in enumerate(sizes) for place in range(size)]
    assign_folds(clips, 4)
    share = min(one, other)
    small, large = share_of_groups(clips, share), share_of_groups(clips, max(one, other))
    assert small <= large <= share_of_groups(clips, 1) == {clip.group for clip in clips}
    assert small == share_of_groups(clips[::-1], share)
    assert abs(len(small) - sum(max(share * size, 2) for size in sizes)) <= len(sizes) / 2 + 1e-9
    for fold in range(4):
        assert len({clip.label for clip in clips if clip.group in small and clip.fold != fold}) == len(sizes)
