import pytest
from hypothesis import given
from hypothesis import strategies as st

from asc.files import read_csv, replacing, write_csv


@given(st.lists(st.text("='+-@\t\n\",1a é", max_size=5), min_size=2, max_size=4))
def test_any_text_comes_back_from_csv(tmp_path_factory, row):
    path = tmp_path_factory.getbasetemp() / "row.csv"
    write_csv(path, [row])
    assert read_csv(path) == [row]


def test_formulas_stay_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "a.csv", [["=1+1", "@x", "-A1", "+cmd", "-1", "bus"]])
    assert (tmp_path / "a.csv").read_text() == "'=1+1,'@x,'-A1,'+cmd,-1,bus\n"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]
