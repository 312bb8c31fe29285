import errno

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asc.errors import describe_error
from asc.files import read_csv, write_csv, write_text


@given(st.lists(st.text("='+-@\t\n\",1a é", max_size=5), min_size=2, max_size=4))
def test_any_text_comes_back_from_csv(tmp_path_factory, row):
    path = tmp_path_factory.getbasetemp() / "row.csv"
    write_csv(path, [row])
    assert read_csv(path) == [row]


def test_formulas_stay_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "a.csv", [["=1+1", "@x", "-A1", "+cmd", "-1", "bus"]])
    assert (tmp_path / "a.csv").read_text() == "'=1+1,'@x,'-A1,'+cmd,-1,bus\n"


@pytest.mark.parametrize("name", ["a", "link"])
def test_a_full_disk_is_named_and_leaves_the_old_file(tmp_path, monkeypatch, name):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "a").write_text("old")
    (tmp_path / "link").symlink_to("a")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError) as raised:
        write_text(tmp_path / name, "new")
    assert f"The disk is full while writing {tmp_path / 'a'}" in describe_error(raised.value)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old", "link": "old"}


def test_a_write_keeps_links_and_permissions_and_removes_what_a_kill_left(tmp_path):
    (tmp_path / "a").touch(0o600)
    (tmp_path / "link").symlink_to("a")
    for name in (".a.0123abcd.partial", ".a.mine.partial"):
        (tmp_path / name).touch()
    write_text(tmp_path / "link", "new")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".a.mine.partial", "a", "link"]
    assert (tmp_path / "a").read_text() == "new" and (tmp_path / "a").stat().st_mode & 0o777 == 0o600
