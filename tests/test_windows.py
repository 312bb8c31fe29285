from hypothesis import given
from hypothesis import strategies as st

from asc.windows import clip_spans, window_starts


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
