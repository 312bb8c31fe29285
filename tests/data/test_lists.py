import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asc import AscError
from asc.data import lists
from asc.data.corpora.custom import Custom
from asc.data.index import list_recordings

CLEAN = """filename,label,group,fold,city
a/1.wav,NA,g1,0,Lyon
a/2.wav,01,g2,1,Köln
b/3.wav,cafe/restaurant,g3,0,Lyon
b/4 é.wav,Straße,g4,1,Köln
b/5.wav,<b>,g5,1,Besançon
"""


def read(tmp_path, content):
    (tmp_path / "list.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    problems = []
    clips, _ = list_recordings(Custom(name="custom", manifest=tmp_path / "list.csv"), problems)
    return [(clip.filename, clip.label, clip.group, clip.fold, clip.details) for clip in clips], problems


def test_labels_stay_text(tmp_path):
    clips, problems = read(tmp_path, CLEAN)
    assert [clip[1] for clip in clips] == ["NA", "01", "cafe/restaurant", "Straße", "<b>"] and not problems
    assert clips[3] == ("b/4 é.wav", "Straße", "g4", 1, {"city": "Köln"})


FORMS = {
    "spaces": lambda text: text.replace(",", " , "),
    "header case": lambda text: text.replace("filename,label,group", "File Name,LABEL,Group"),
    "backslashes": lambda text: text.replace("a/", ".\\a\\").replace("b/", "b\\"),
    "fold as 1.0": lambda text: text.replace(",1,", ",1.0,"),
    "decomposed accents": lambda text: text.replace("Köln", unicodedata.normalize("NFD", "Köln")),
    "empty columns": lambda text: text.replace("\n", ",,\n"),
    "blank rows": lambda text: text.replace("\n", "\n\n,,,,\n"),
    "title": lambda text: "Recordings, spring\n\n" + text,
    "no last newline": str.rstrip,
}


@given(
    st.sets(st.sampled_from(list(FORMS))),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_a_list_as_people_save_it_equals_the_clean_one(tmp_path_factory, forms, delimiter, newline, encoding):
    folder, text = tmp_path_factory.getbasetemp(), CLEAN
    for name in (name for name in FORMS if name in forms and (name, encoding) != ("decomposed accents", "cp1252")):
        text = FORMS[name](text)
    assert read(folder, text.replace(",", delimiter).replace("\n", newline).encode(encoding)) == read(folder, CLEAN)


@given(st.text("éßøñ公園ПаркÃ©€abc", min_size=1, max_size=8))
def test_utf8_is_never_taken_for_another_encoding(tmp_path_factory, label):
    clips, _ = read(tmp_path_factory.getbasetemp(), f"filename,label\na.wav,{label}\nb.wav,zz\n")
    assert clips[0][1] == label


def test_every_problem_is_listed_with_its_row(tmp_path):
    rows = "a/1.wav,NA,g1,0,\nx.wav,,g6,0,\n,NA,g7,0,\ny.wav,na,g2,0,\nz.wav,NA,,one,\nw.wav,a,b,0,c,d\n"
    report = "\n".join(read(tmp_path, CLEAN + rows)[1])
    for expected in [
        "row 7: a/1.wav is listed twice; see list.csv row 2",
        "row 8: x.wav has no label",
        "row 9 has no filename",
        "'NA' (list.csv row 2) and 'na' (list.csv row 10) differ only by case",
        "'g2' is in fold 1 (list.csv row 3) and fold 0 (list.csv row 10)",
        "row 11: z.wav has no group",
        "row 11: the fold is 'one'",
        "row 12 has more cells",
    ]:
        assert expected in report


def test_a_group_may_not_cross_the_test_split(tmp_path):
    _, [problem] = read(tmp_path, "filename,label,group,split\na.wav,x,Park,Train\nb.wav,y,park,TEST\n")
    assert "'park' is in the training split" in problem and "the test split" in problem


def test_folds_counted_from_one_start_at_zero(tmp_path, caplog):
    assert [clip[3] for clip in read(tmp_path, "filename,label,fold\na,x,1\nb,y,2\n")[0]] == [0, 1]
    assert "fold=0 to fold=1" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a.wav,bus,1\nb.wav,park,2\n", "no column called filename or label. Its header seems to be: 'a.wav', 'bus'"),
        ("filename,label,Label\n", "more than one column called label"),
        (b"PK\x03\x04\x00\x00\x81\x8d", "not a text file"),
        (b"", "is empty"),
        ("Title\nFile;kind\n", "no column called label. Its header seems to be: 'File', 'kind'.*data.columns.label"),
    ],
)
def test_an_ambiguous_list_names_the_cause(tmp_path, content, cause):
    with pytest.raises(AscError, match=cause):
        read(tmp_path, content)


def test_an_open_quote_does_not_swallow_rows(tmp_path):
    assert "row 2 runs over several lines" in read(tmp_path, CLEAN.replace(",Lyon", ',"Lyon', 1))[1][0]


def test_a_list_past_the_limit_is_refused(tmp_path):
    with pytest.raises(AscError, match="limit is 1,000,000 rows"):
        read(tmp_path, "filename,label\n" + "a,b\n" * (lists.MOST_ROWS + 100))


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ('filename,label,notes\na.wav,x\nb.wav,y,"big\nc.wav,y\n', "row 3 runs over several lines"),
        ("filename,label,set\na.wav,x,train\nb.wav,y,Test\n", "'set' of list.csv looks like the split"),
        ("filename,label,\na.wav,bus, city\nb.wav,y\n", "row 2 has more cells"),
        ("filename,label\na.wav,#N/A\nb.wav,y\n", "row 2 holds the spreadsheet error"),
        ("filename,label\na.wav,café\n".encode() + "b.wav,café\n".encode("cp1252"), "two encodings"),
    ],
)
def test_what_would_be_misread_is_a_problem(tmp_path, content, problem):
    assert problem in read(tmp_path, content)[1][0]


def test_other_headers_are_named_in_the_settings(tmp_path):
    (tmp_path / "list.csv").write_text("Clip,Label,Szene (grob),set\na.wav,1,bus,train\nb.wav,2,park,test\n")
    columns = {"filename": "clip", "label": "Szene (grob)", "split": "set"}
    clips, _ = list_recordings(Custom(name="custom", manifest=tmp_path / "list.csv", columns=columns), problems := [])
    assert [(clip.filename, clip.label, clip.split) for clip in clips] == [
        ("a.wav", "bus", "train"),
        ("b.wav", "park", "test"),
    ]
    assert not problems
    with pytest.raises(AscError, match="no column called scene"):
        Custom(name="custom", manifest=tmp_path / "list.csv", columns=columns | {"label": "scene"}).recordings([])


def test_urbansounds_list_works_as_it_is(tmp_path):
    """Its files are in folders that it does not name, and its times are those of the recordings they were cut from."""
    rows = [(f"{source}-3-0-{piece}.wav", source, source % 2 + 1) for source in range(100, 108) for piece in range(2)]
    for name, _, fold in rows:
        (tmp_path / f"fold{fold}").mkdir(exist_ok=True)
        (tmp_path / f"fold{fold}" / name).touch()
    lines = [f"{name},{source},58.5,62.5,1,{fold},3,c{source // 104}" for name, source, fold in rows]
    (tmp_path / "list.csv").write_text(
        "\n".join(["slice_file_name,fsID,start,end,salience,fold,classID,class", *lines])
    )
    clips, grouping = list_recordings(Custom(name="custom", manifest=tmp_path / "list.csv"), problems := [])
    assert not problems and grouping.source == "the column fsid" and len({clip.group for clip in clips}) == 8
    assert [clip.path for clip in clips] == [str(tmp_path / f"fold{fold}" / name) for name, _, fold in rows]
    assert not any(clip.time_range for clip in clips)


def test_a_bare_list_of_files_and_labels_needs_no_header(tmp_path):
    assert [clip[:2] for clip in read(tmp_path, "a.wav\tbus\r\nb.wav\tpark\r\n")[0]] == [
        ("a.wav", "bus"),
        ("b.wav", "park"),
    ]


@pytest.mark.parametrize(("last", "expected"), [("test", "train"), ("train", "test")])
def test_validation_rows_are_scored_only_without_a_test_split(tmp_path, last, expected):
    (tmp_path / "list.csv").write_text(f"fname,labels,split\na,x,val\nb,y,train\nc,x,{last}\n")
    assert Custom(name="custom", manifest=tmp_path / "list.csv").recordings([])[0].split == expected
