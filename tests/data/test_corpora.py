from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from asc import AscError
from asc.data.corpora.demo import SCENES, synthesise
from asc.data.corpora.esc50 import Esc50
from asc.data.corpora.tau import Tau
from asc.data.corpora.tut2016 import Tut2016
from asc.data.folds import assign_folds
from asc.data.index import list_recordings
from asc.data.manifest import Clip
from tests.support import write_rows


def listed(corpus):
    problems = []
    clips, _ = list_recordings(corpus, problems)
    assert not problems
    return clips


def groups_by_side(clips):
    sides = defaultdict(set)
    for clip in clips:
        sides[clip.split, clip.fold].add(clip.group)
    assert sum(map(len, sides.values())) == len(set.union(*sides.values())), "a group is on two sides"
    return sides


@pytest.mark.parametrize(
    ("edition", "clips", "groups", "everything"),
    [("2019", (9185, 4185), (325, 149), 14400), ("2020-mobile", (13962, 2968), (365, 146), 23035)],
)
def test_tau_splits_and_folds_share_no_location(real_data, edition, clips, groups, everything):
    options = {"name": "tau", "edition": edition, "root": real_data / "lists" / f"tau{edition}-development"}
    found = listed(Tau(**options))
    assert Counter(clip.split for clip in found) == {"train": clips[0], "test": clips[1]}
    assert len({clip.label for clip in found}) == len({clip.details["city"] for clip in found}) == 10
    assign_folds(found, 4)
    sides = groups_by_side(found)
    assert (sum(len(sides["train", fold]) for fold in range(4)), len(sides["test", None])) == groups
    cells = np.array(list(Counter((clip.label, clip.fold) for clip in found if clip.split == "train").values()))
    assert len(cells) == 40 and np.abs(cells / cells.mean() - 1).max() < 0.2
    assert [clip.split for clip in listed(Tau(**options, train_on="development"))] == ["train"] * everything


def test_tut2016_keeps_its_official_folds(real_data, tmp_path):
    for part in ("development", "evaluation"):
        (tmp_path / f"TUT-acoustic-scenes-2016-{part}").symlink_to(real_data / "lists" / f"tut2016-{part}")
    clips = listed(Tut2016(name="tut2016", root=tmp_path))
    assert Counter(clip.fold for clip in clips) == {0: 290, 1: 290, 2: 298, 3: 292, None: 390}
    assert sum(len(groups) for (split, _), groups in groups_by_side(clips).items() if split == "train") == 177
    labels = {clip.label for clip in clips}
    assert len(labels) == 15 and "cafe/restaurant" in labels


def test_esc50_keeps_official_folds_that_a_source_crosses(tmp_path, caplog):
    rows = [
        {"filename": f"{fold}.wav", "fold": fold, "target": 0, "category": f"c{fold % 2}", "src_file": max(fold, 2)}
        for fold in range(1, 6)
    ]
    write_rows(tmp_path / "meta" / "esc50.csv", rows)
    clips = listed(Esc50(name="esc50", root=tmp_path))
    assert [(clip.filename, clip.fold) for clip in clips] == [(f"audio/{fold + 1}.wav", fold) for fold in range(5)]
    assert "these groups cross them: 2" in caplog.text


@given(
    st.lists(st.tuples(st.integers(0, 30), st.sampled_from("abcd")), min_size=1, max_size=150),
    st.integers(2, 5),
    st.randoms(),
)
def test_folds_are_grouped_filled_and_independent_of_order(rows, folds, random):
    clips, shuffled = ([Clip(str(index), label, str(group)) for index, (group, label) in enumerate(rows)] for _ in "12")
    if len({clip.group for clip in clips}) < folds:
        with pytest.raises(AscError, match="groups"):
            assign_folds(clips, folds)
        return
    assign_folds(clips, folds)
    assign_folds(random.sample(shuffled, len(shuffled)), folds)
    assert len(groups_by_side(clips)) == folds and clips == shuffled


def test_the_demo_is_seeded_and_its_locations_differ():
    one, again, other = (synthesise(SCENES["park"], [0, 0, place], 0, 4000) for place in (1, 1, 2))
    assert np.array_equal(one, again) and not np.allclose(one, other) and not np.allclose(*one.T)
