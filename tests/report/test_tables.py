from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from asc.report.tables import Table
from asc.study.differing import Configured, differing_settings

CELLS = st.text("ab 語\n\x1b", max_size=120)


@given(st.lists(st.lists(CELLS, min_size=6, max_size=6), min_size=2, max_size=11))
def test_any_table_fits_the_terminal(cells):
    text = Table(cells[0], cells[1:], 3).terminal()
    assert max(map(cell_len, text.split("\n"))) <= 100 and "\x1b" not in text


def test_a_wide_table_keeps_every_cell_beside_its_rows_number():
    text = Table(["a" * 60, "b" * 60], [["one", "1.5"], ["two", "2.5"]], 1).terminal()
    rows = [line.split() for line in text.splitlines() if line[:1].isdigit()]
    assert rows == [["1", "one"], ["2", "two"], ["1", "1.5"], ["2", "2.5"]]


def test_labels_stay_text():
    table = Table(["a_b", "%"], [[r"[x] \input{y} & $1 #2 ~^ <b>|--", "-1.0 ± 2"]], 1)
    assert table.latex().splitlines()[2:5] == [
        r"a\_b & \% \\",
        r"\midrule",
        r"{[}x{]} \textbackslash{}input\{y\} \& \$1 \#2 \textasciitilde{}\textasciicircum{} "
        r"\textless{}b\textgreater{}\textbar{}-{}- & $-$1.0 $\pm$ 2 \\",
    ]
    assert table.markdown().splitlines()[2] == r"| \[x\] \\input{y} \& \$1 #2 \~^ \<b\>\|-- | -1.0 ± 2 |"


def test_a_choice_stands_for_the_settings_that_it_brings():
    modern = {"experiment.name": "modern", "optimizer.lr": 0.1, "augment.mixup.alpha": 1, "seed": 0, "batch_size": 8}
    runs = [
        Configured(modern, ["experiment=modern"]),
        Configured(modern | {"batch_size": 4, "seed": 1}, ["experiment=modern", "seed=1"]),  # an edited default
        Configured({"experiment.name": "probe", "module.penalties": [1], "batch_size": 8}, ["experiment=probe"]),
        Configured(modern | {"augment.mixup": None}, ["experiment=modern", "augment.mixup=null"]),
    ]
    assert differing_settings(runs) == [
        {"experiment": "modern", "augment.mixup": "default", "batch_size": "8"},
        {"experiment": "modern", "augment.mixup": "default", "batch_size": "4"},
        {"experiment": "probe", "augment.mixup": "default", "batch_size": "8"},
        {"experiment": "modern", "augment.mixup": "null", "batch_size": "8"},
    ]
