"""A search chooses on training groups alone, and survives kills and company."""

import shlex
import shutil
from pathlib import Path

import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st

from asc import tune
from asc.commands.arguments import parse_settings
from asc.errors import AscError
from asc.workflows.config import Composer, config_options
from asc.workflows.search_folder import SearchFolder, Trial
from asc.workflows.search_plan import SearchPlan
from asc.workflows.space import contains, distribution, next_values
from asc.workflows.sweep import Sweep
from asc.workflows.tuned_config import CONFIG_FILE, tuned_config
from tests.support import custom, killed_on_opening, read_rows, write_corpus, write_rows

RATES = "optimizer.lr=tag(log,interval(1e-4,0.3))"
QUICK = ["channels=1", "trainer.max_epochs=4", "trainer.precision=32", "out=search"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    optuna.logging.set_verbosity(optuna.logging.ERROR)


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """An undisturbed search on a corpus without a test split: its list, its settings and its folder."""
    folder = tmp_path_factory.mktemp("tune")
    manifest = write_corpus(folder / "corpus", test_places=0)
    settings = [*custom(manifest), *QUICK, RATES, "trials=5"]
    tune.main([*settings, f"out={folder / 'search'}"])
    return manifest, settings, folder / "search"


def trials_in(folder, leave_out=()):
    return [one.model_dump(exclude={"seconds", *leave_out}) for one in SearchFolder(Path(folder)).trials()]


def relabelled(manifest, name, is_changed):
    following = {"bus": "park", "park": "tram", "tram": "bus"}
    rows = [row | {"label": following[row["label"]]} if is_changed(row) else row for row in read_rows(manifest)]
    return write_rows(manifest.with_name(name), rows)


def settings_of(arguments):
    flags = parse_settings("train", arguments)
    [job] = Sweep(Composer("train", flags.overrides, flags.config_dir)).jobs()
    return job.settings.flat


def test_it_prunes_and_ends_with_two_commands_for_the_winner(searched, capsys):
    _, settings, folder = searched
    tune.main([*settings, f"out={folder}"])
    out, trials = capsys.readouterr().out, trials_in(folder)
    assert trials[0]["values"] == {"optimizer.lr": 0.01} and len(read_rows(folder / "trials.csv")) == 5
    assert {one["state"]: one["epochs"] == 4 for one in trials} == {"complete": True, "pruned": False}
    best = min((one for one in trials if one["state"] == "complete"), key=lambda one: one["log_loss"])
    [reported] = [line for line in out.splitlines() if line.startswith("the winner")]
    assert reported.split()[3:5] == [
        str(best["number"]),
        f"{best['set_aside'].count('1') / len(best['set_aside']):.1%}",
    ]
    pasted, from_file = (settings_of(shlex.split(line)[3:]) for line in out.splitlines() if "asc.train" in line)
    assert pasted == from_file and pasted["optimizer.lr"] == best["values"]["optimizer.lr"]
    assert sum(path.stat().st_size for path in folder.rglob("*.*")) < 10_000


def test_two_processes_take_over_from_a_killed_one_and_repeat_nothing(shell, searched):
    _, settings, folder = searched
    killed = shell.run("tune", *settings, prelude=killed_on_opening(".0002.json", 2))
    assert killed.status == -9 and [one["state"] == "running" for one in trials_in("search")] == [False, False, True]
    shutil.copytree("search", "alone")
    pair = [shell.start("tune", *settings) for _ in range(2)]
    tune.main([*settings, "out=alone"])
    assert trials_in("alone") == trials_in(folder)
    first, second = (process.wait() for process in pair)
    assert (first.status, second.status) == (0, 0) and first.out == second.out and "5 trials" in first.out
    lines = (killed.err + first.err + second.err).splitlines()
    assert sorted(line.split()[1] for line in lines if line.startswith("Trial ")) == list("01234")


def test_the_labels_of_the_clips_set_aside_choose_nothing(searched):
    manifest, settings, _ = searched
    rows = [row | {"fold": int(row["group"][-1]) % 3} for row in read_rows(manifest)]
    right = write_rows(manifest.with_name("right.csv"), rows)
    for one in (right, relabelled(right, "wrong.csv", lambda row: row["fold"] == "0")):
        tune.main([*settings, f"data.manifest={one}", "trials=2", "batch_size=4", f"out={one.stem}"])
    assert trials_in("right", ["set_aside"]) == trials_in("wrong", ["set_aside"])
    assert trials_in("right")[0]["set_aside"] != trials_in("wrong")[0]["set_aside"]


def test_the_test_split_is_never_read(corpus, monkeypatch, capsys):
    from asc.data.batches import FeatureTable
    from asc.workflows.tune import Search

    search, read, gather = Search(SearchPlan([*custom(corpus), *QUICK, RATES, "trials=2"])), set(), FeatureTable.gather

    def watched(table, first_frames, length):
        read.update((first_frames // table.frames).tolist())
        return gather(table, first_frames, length)

    monkeypatch.setattr(FeatureTable, "gather", watched)
    tuned, table = search.run(), search.data.table
    assert len(tuned.manifest.test) == 12 and not len(tuned.set_aside)
    assert read == set((table.first_frames[tuned.manifest.train("all")] // table.frames).tolist())


def test_bad_trials_do_not_end_it_and_a_start_outside_the_space_cannot_win(searched, capsys):
    settings = [*custom(searched[0]), *QUICK, "optimizer.lr=choice(1e30,-1,1e-9)", "trials=9"]
    tune.main(settings)
    trials = trials_in("search")
    states = {one["values"].get("optimizer.lr"): one["state"] for one in trials}
    assert states == {None: "complete", "1e+30": "diverged", "-1": "failed", "1e-09": "complete"} and len(trials) == 4
    assert "optimizer.lr=1e-09" in capsys.readouterr().out


def test_a_folder_refuses_what_it_was_not_started_with(searched):
    manifest, settings, folder = searched
    shutil.copytree(folder, "search")
    other = relabelled(manifest, "other.csv", lambda row: row["group"] == "0-0")

    def refusal(*changes):
        with pytest.raises(AscError) as error:
            tune.main([*settings, *changes])
        return str(error.value)

    changed = refusal("optimizer.lr=interval(0.1,0.2)", "trainer.max_epochs=5")
    assert "the range optimizer.lr=tag" in changed and "trainer.max_epochs=4, not 5" in changed
    assert "other clips" in refusal(f"data.manifest={other}")
    Path("search", CONFIG_FILE).write_text("my own notes")
    assert "force=true" in refusal()
    assert trials_in("search") == trials_in(folder)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("trials.csv", "mine", "neither a search"),
        ("search.json", '{"version": 2}', "version 2"),
        ("search.json", "{", "damaged"),
    ],
)
def test_a_folder_with_other_files_is_left_alone(tmp_path, name, text, message):
    Path(name).write_text(text)
    with pytest.raises(AscError, match=message):
        SearchFolder(tmp_path).adopt({}, "clips")
    assert Path(name).read_text() == text


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("optimizer.rl=interval(0,1)", "Did you mean optimizer.lr"),
        ("batch_size=choice(0,8)", "batch_size=0 is not valid"),
        ("fold=0,1", "the same clips"),
        ("trials=0", "trials=0 is not valid"),
        ("study=here", "out=DIR"),
    ],
)
def test_mistakes_are_named_before_any_work(typed, message):
    with pytest.raises(AscError, match=message):
        SearchPlan([typed])


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ("tag(log,interval(0,1))", "cannot be searched"),
        ("interval(1,0)", "from a lower number"),
        ("interval(1)", "missing a required argument"),
        ("tag(log,choice(1,2))", "the only tag"),
        ("range(1,1e9)", "100,000"),
    ],
)
def test_a_wrong_range_is_named(sweep, message):
    with pytest.raises(AscError, match=message):
        distribution(f"x={sweep}", 0.5)


@pytest.mark.parametrize("experiment", config_options("experiment"))
def test_each_recipe_has_a_space_around_its_defaults(experiment):
    plan = SearchPlan([f"experiment={experiment}"])
    assert plan.starts_in_space and plan.ranges == plan.settings.space


def test_a_space_of_ones_own_loses_what_is_typed_or_missing(caplog):
    Path("space").mkdir()
    Path("space/mine.yaml").write_text("optimizer: sgd,adam\nbatch_size: range(8,64)\nnetwork.wide: range(1,4)\n")
    plan = SearchPlan(["space=mine", "batch_size=4", "crop.hop=range(10,30)"], ".")
    assert plan.start_values == {"optimizer": "sgd", "crop.hop": 22} and plan.starts_in_space
    assert "network.wide is not searched" in caplog.text


@pytest.mark.parametrize(
    "typed",
    [
        ["optimizer=adam", "+augment=level", "loss=balanced", "~augment.mixup", "network.widths.0=4", "crop.hop=3"],
        ["experiment=probe", "encoder=[timm,bands]", "data=custom", "data.root=é", "channels=2"],
        ["experiment=mine", "--config-dir", "own", "+trainer.gradient_clip_val=1"],
    ],
)
def test_the_config_file_gives_the_same_run_as_the_command(typed, tmp_path):
    Path("own/experiment").mkdir(parents=True)
    Path("own/experiment/mine.yaml").write_text("# @package _global_\ndefaults: [modern, _self_]\nbatch_size: 5\n")
    flags, file = parse_settings("train", typed), tmp_path / "a search" / CONFIG_FILE
    composer = Composer("train", flags.overrides, flags.config_dir)
    text, arguments = tuned_config(composer, composer.overrides, tmp_path / "a search")
    file.parent.mkdir(parents=True)
    file.write_text(text)
    assert settings_of([*arguments, "study=s"]) == settings_of([*typed, "study=s"])


@pytest.mark.parametrize(
    ("sweep", "start", "expected"),
    [
        ("range(8,33,8)", 8, {8, 16, 24, 32}),
        ("range(4,0,-1)", 8, {1, 2, 3, 4}),
        ("range(0.1,0.45,0.1)", 0.1, {0.1, 0.2, 0.3, 0.4}),
        ("interval(2,5)", 3, {2, 3, 4, 5}),
        ("tag(log,int(interval(1,4)))", None, {1, 2, 3, 4}),
        ("choice([1,2],true,adam,5x7)", None, {"[1,2]", "True", "adam", "5x7"}),
    ],
)
def test_a_small_space_is_tried_once(sweep, start, expected):
    space, trials = {"x": distribution(f"x={sweep}", start)}, []
    for number in range(4):
        trials.append(Trial(number=number, values=next_values(space, trials, [number]), state="complete", objective=0))
    assert {one.values["x"] for one in trials} == expected


@given(low=st.floats(1e-9, 1e3), ratio=st.floats(1.0001, 1e6), log=st.booleans(), seed=st.integers(0, 99))
def test_rounded_values_stay_in_their_interval(low, ratio, log, seed):
    space = {"x": optuna.distributions.FloatDistribution(low, low * ratio, log=log)}
    assert contains(space, next_values(space, [], [seed]))


def test_later_trials_gather_near_the_best():
    space, trials = {"x": distribution("x=interval(0,1)", 0)}, []
    for number in range(30):
        values = next_values(space, trials, [number])
        trials.append(Trial(number=number, values=values, state="complete", objective=abs(values["x"] - 0.8)))
    assert sum(one.objective < 0.15 for one in trials[10:]) >= 12  # random draws would give 6
