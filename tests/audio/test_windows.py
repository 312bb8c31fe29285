import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from asc.audio.windows import clip_spans, cut_clips, cut_spans, window_starts


def test_the_papers_counts():
    assert window_starts(431, 129, 43) == list(range(0, 302, 43))
    assert len(window_starts(1501, 25, 25)) == 60
    assert window_starts(431, 431, 431) == [0]


@given(st.integers(1, 300), st.integers(0, 2000), st.integers(1, 300))
def test_windows_fit_and_leave_less_than_half_a_hop(length, extra, hop):
    starts = window_starts(length + extra, length, hop)
    assert starts == sorted(set(starts)) and starts[0] == 0
    assert 0 <= extra - starts[-1] < hop / 2


def test_a_file_stays_whole_up_to_one_and_a_half_clips():
    assert clip_spans(150, 10, 10) == [(0, 150)]
    assert clip_spans(151, 10, 10) == [(0, 100), (51, 151)]
    assert clip_spans(240, 10, 10) == [(0, 100), (100, 200)]


def in_blocks(sizes):
    return np.split(np.arange(sum(sizes))[:, None], np.cumsum(sizes)[:-1])


@given(st.lists(st.integers(1, 90), min_size=1, max_size=12), st.integers(2, 60))
def test_a_stream_is_cut_as_the_whole_would_be(sizes, length):
    spans = clip_spans(sum(sizes), length, 1)
    ends, clips = zip(*cut_clips(in_blocks(sizes), length, 1), strict=True)
    assert [clip[:, 0].tolist() for clip in clips] == [list(range(*span)) for span in spans]
    assert list(ends) == [end for _, end in spans[:-1]] + [sum(sizes)]


def test_overlapping_clips_stand_for_the_hop_around_their_middle():
    ends, clips = zip(*cut_clips(in_blocks([70, 95]), 10, 10, 2), strict=True)
    assert [clip[0, 0] for clip in clips] == [0, 20, 40, 60]
    assert ends == (60, 80, 100, 165)


@given(st.lists(st.integers(1, 90), min_size=1, max_size=12), st.integers(1, 30), st.integers(0, 30))
def test_overlapping_clips_are_cut_as_the_whole_would_be_and_count_each_sample_once(sizes, hop, overlap):
    spans = clip_spans(sum(sizes), 1, hop + overlap, hop)
    ends, clips = zip(*cut_clips(in_blocks(sizes), 1, hop + overlap, hop), strict=True)
    assert [clip[:, 0].tolist() for clip in clips] == [list(range(*span)) for span in spans]
    assert (np.diff([0, *ends]) > 0).all() and ends[-1] == sum(sizes)


@given(
    st.lists(st.integers(20, 90), min_size=5, max_size=9), st.lists(st.tuples(st.integers(0, 60), st.integers(1, 40)))
)
def test_spans_may_overlap_and_leave_gaps(sizes, places):
    spans = sorted((start, start + length) for start, length in places)
    assert [clip[:, 0].tolist() for clip in cut_spans(in_blocks(sizes), spans)] == [list(range(*one)) for one in spans]
