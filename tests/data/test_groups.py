from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asc import AscError
from asc.data.corpora.custom import Custom
from asc.data.groups import group_by_rule, infer_groups
from asc.data.index import list_recordings
from asc.data.manifest import Clip
from tests.support import read_rows

WORDS = ["monday", "harbour", "north", "elm", "lake", "quay", "late", "mill"]


def corpus(pattern, recordings=8, **columns):
    """Three pieces of each recording, in two classes."""
    clips = []
    for number in range(recordings):
        for piece in range(3):
            facts = {"label": ["park", "bus"][number % 2], "n": number + 1, "word": WORDS[number], "p": piece + 1}
            facts |= {"start": 10 * piece, "end": 10 * piece + 10, "all": 3 * number + piece, "abc": "ABC"[piece]}
            details = {column: value.format(**facts) for column, value in columns.items()}
            clips.append(Clip(pattern.format(**facts), facts["label"], "", details=details, origin=str(number)))
    return clips


def partition(clips, key):
    parts = defaultdict(set)
    for clip in clips:
        parts[key(clip)].add(clip.filename)
    return sorted(map(sorted, parts.values()))


@pytest.mark.parametrize(
    "pattern",
    [
        "{label}/a{n:03}_{start}_{end}.wav",
        "{label}/rec{n}_{p:03}.wav",
        "{label}/rec_{n}_{p:03}.wav",
        "{label}/{label}_{n}_{p}.wav",
        "{label}/{label}{n}-part{p}.wav",
        "{label}/{word}_{p:03}.wav",
        "{label}/{word}{p:03}.wav",
        "{label}/{word} ({p}).m4a",
        "{label}/{word}_{start}_{end}.wav",
        "{label}/{word}_{start}.000_{end}.000.wav",
        "audio/{label}-lyon-10{n}-43{all:03}-a.wav",
        "audio/{label}-lyon-10{n}-43196-{p}-s1.wav",
        "{label}/1-3022{n}-{abc}.ogg",
        "{label}/10003{n}-3-0-{p}.wav",
        "{label}/ZOOM000{n}_Tr{p}.WAV",
        "{label}/2027010{n}_0{p}0000.WAV",
        "{label}/S4A01234_2027010{n}_0{p}0000.wav",
        "{label}/REC 2027-01-0{n} 0{p}.00.00.m4a",
        "{label}/{word}_2027010{p}_060000.wav",
        "{label}/chunk{p}_{word}.wav",
        "{label}/{p:03}_rec{n}.wav",
        "{label}/0{p}-{word}.wav",
        "{label}/{all:04}_{word}.wav",
        "{label}/2024030{p}_{word}.wav",
        "{label}/{word}_{p}_ch1.wav",
        "{label}/{word}_{start}s-{end}s.wav",
        "{label}/{word}_00m{start}s.wav",
        "{label}/{word}_start{start}_end{end}.wav",
        "{label}/{word}_seg{p}_mono.wav",
        "{label}/{word}_{p}of3.wav",
        "{label}/rec{n}part{p}.wav",
        "{label}/rec{n}{abc}.wav",
        "{label}/{word}_{abc}.wav",
        "{label}/{n} ({p}).wav",
        "{label}/H4n_{word}_{p}.wav",
        "{label}/0.8{all}_6_2024030{n}_060000_{start}.0s_{end}.0s.wav",
        "{label}/batch{p}/rec{n}_{p}.wav",
        "{label}/aug{p}/{n}.wav",
        "{label}/{word}/{p}.wav",
        "{label}/{word}/day{p}/20270101_060000.wav",
        "/data/audio/{word}/{label}/{p}.wav",
    ],
)
def test_the_pieces_of_each_recording_are_found(pattern):
    clips = corpus(pattern)
    assert infer_groups(clips, 4).inferred
    assert partition(clips, lambda clip: clip.group) == partition(clips, lambda clip: clip.origin)


@pytest.mark.parametrize(
    "pattern",
    [
        "{label}/{all}.wav",
        "{label}/{label}_{all:03}.wav",
        "{label}/{label}{all}.wav",
        "{label}/{label}ing_{all}.wav",
        "{label}/Aufnahme {all}.m4a",
        "{label}/ZOOM{all:04}.WAV",
        "{label}/a{all:03}.wav",
        "{label}/DR0000_{all:04}.wav",
        "fold{p}/{all}.wav",
        "0{label}-sounds/{all}.wav",
    ],
)
def test_names_that_only_count_or_name_the_class_tell_nothing(pattern):
    clips = corpus(pattern)
    assert infer_groups(clips, 4).source == "file" and all(clip.is_grouped_by_file for clip in clips)


@pytest.mark.parametrize("column", ["location", "site id", "identifier", "session", "recording_name", "src_file"])
def test_a_column_comes_before_the_names(column):
    clips = corpus("take{p}_{all}.wav", **{column: "{word}", "device": "{abc}"})
    assert infer_groups(clips, 4).source == f"the column {column}" and {clip.group for clip in clips} == set(WORDS)


def test_of_several_columns_the_coarsest_that_is_enough_counts():
    clips = corpus("{all}.wav", location="finland", site="{word}", recording="{word}{p}")
    infer_groups(clips, 4)
    assert partition(clips, lambda clip: clip.group) == partition(clips, lambda clip: clip.origin)


def test_names_that_cut_across_the_folders_are_a_doubt():
    assert "named like rec1" in infer_groups(corpus("{label}/{label}{abc}/rec{n}_1.wav"), 4).doubt
    assert not infer_groups(corpus("{label}/{word}/20270101_0{p}0000.wav"), 4).doubt


def test_one_word_for_a_whole_class_is_its_name():
    clips = [Clip(f"other/background_{number}.wav", "other", "") for number in range(9)]
    infer_groups(clips + corpus("{label}/rec{n}_{p}.wav"), 4)
    assert len({clip.group for clip in clips}) == 9


def test_a_column_of_unique_values_does_not_hide_the_names():
    clips = corpus("rec{n}_{p}.wav", identifier="{all}")
    assert infer_groups(clips, 4).source == "file name" and len({clip.group for clip in clips}) == 8


@pytest.mark.parametrize("pattern", ["rec10{n}_{p}.wav", "{word}_{start}_{end}.wav", "20270101_0{n}0{p}00.wav"])
def test_one_recording_a_class_cannot_be_scored(pattern):
    with pytest.raises(AscError, match=r"too few.*data.group_by=file"):
        infer_groups(corpus(pattern, recordings=2), 2)


@given(st.lists(st.text("ab1_0/", min_size=1, max_size=9), min_size=1, max_size=30, unique=True), st.randoms())
def test_groups_do_not_depend_on_the_order_of_the_files(names, random):
    clips, again = ([Clip(name, "xy"[len(name) % 2], "", fold=0) for name in names] for _ in "12")
    infer_groups(clips, 2)
    infer_groups(random.sample(again, len(again)), 2)
    assert clips == again and all(clip.group for clip in clips)


@pytest.mark.parametrize(("rule", "groups"), [("file", 24), ("folder", 2), ("Device", 3), (r"rec(\d)", 8)])
def test_a_rule_is_followed(rule, groups):
    clips = corpus("{label}/rec{n}_{p}.wav", device="{abc}")
    group_by_rule(clips, rule, problems := [])
    assert len({clip.group for clip in clips}) == groups and not problems


def test_a_rule_that_does_not_fit_is_named():
    clips = corpus("rec{n}_{p}.wav", device="{abc}")
    with pytest.raises(AscError, match="neither one of auto, file, folder, device"):
        group_by_rule(clips, "devise", [])
    group_by_rule(clips, r"rec([1-7])", problems := [])
    assert len(problems) == 3 and "no group for rec8_1.wav" in problems[0]


def test_the_official_names_alone_give_the_official_groups(real_data):
    for path, root in [("tut-scenes/manifest.csv", "group"), ("esc10/manifest.csv", "group")]:
        rows = read_rows(real_data / path)
        clips = [Clip(row["filename"], row["label"], "", origin=row[root]) for row in rows]
        infer_groups(clips, 4)
        assert partition(clips, lambda clip: clip.group) == partition(clips, lambda clip: clip.origin)

    clips, grouping = list_recordings(Custom(name="tau", manifest=real_data / "lists/tau2019-development/meta.csv"), [])
    by_column = partition(clips, lambda clip: clip.group)
    assert grouping.source == "the column identifier" and len(by_column) == 514
    for clip in clips:
        clip.details = {}
    infer_groups(clips, 4)
    assert partition(clips, lambda clip: clip.group) == by_column
