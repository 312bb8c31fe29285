import re

import pytest

from asc.report.dashboard import build_workspace
from tests.report.pages import Page
from tests.support import SMALL_DEMO, results_of, sound, write_audio
from tests.wandb_logs import offline_runs

KERNELS = ["3x3", "5x5", "7x7", "5x3", "5x7", "5x9", "3x5", "7x5", "9x5"]
SMALL_AKCNN = ["experiment=akcnn", "network.widths=[4,8]", "trainer.max_epochs=2"]


def test_the_page_is_self_contained_and_shows_the_results(paper_study):
    page, results = Page(paper_study.study / "ensemble"), results_of(paper_study.study)
    assert page.links and all(link.startswith(("data:", "../")) for link in page.links)
    assert len(page.players) == len(results["mistakes"]) > 0
    assert "script" not in page.tags and not re.search(r"url\(|@import", page.text)
    for name, score in (results["systems"] | results["members"]).items():
        assert f"{name} {score['accuracy']:.1%} {100 * score['interval'][0]:.1f} to" in page.text
    for words in [
        "synthetic",
        "city seen in training",
        "ambient, right (ls)",
        "python -m asc.train -m",
        "seeds is missing",
    ]:
        assert words in page.text
    assert "Theirs" not in page.text and "theirs" not in page.text


def test_comparisons_set_like_against_like(paper_study):
    results = results_of(paper_study.study)
    sides = {one["question"]: [side["members"] for side in one["sides"]] for one in results["comparisons"]}
    assert sides["Does PAE help?"] == [["ch4-crop", "ch4-full"], ["ch2-crop", "ch2-full"]]
    assert sides["Does cropping help?"] == [[f"ch{n}-{kind}" for n in (1, 2, 4)] for kind in ("crop", "full")]
    assert sides["Does the forest beat the average?"] == [["6models-4folds_rf"], ["6models-4folds_avg"]]
    for one in results["comparisons"]:
        assert one["difference"] == pytest.approx(one["sides"][0]["accuracy"] - one["sides"][1]["accuracy"])
        assert (one["verdict"] == "Within noise") == (one["interval"][0] <= 0 <= one["interval"][1])
    assert {name: part["clips"] for name, part in results["breakdowns"]["city seen in training"].items()} == {
        "seen": 20,
        "unseen": 20,
    }


def test_both_papers_mix_and_seeds_count_but_other_clips_are_refused(paper_study, shell):
    data = [setting for setting in SMALL_DEMO if setting.startswith("data.")]
    shell.ok(
        "train", "-m", *data, *SMALL_AKCNN, "network.weight_norm=true,false", "seed=0,1", "fold=0,1,2,3", "study=wang"
    )
    shell.ok("ensemble", f"study=[{paper_study.study},wang]", "forest.trees=5", "out=both/ensemble")
    results = results_of(shell.folder / "both")
    assert "10models-4folds_rf" in results["systems"] and {"ch1-crop", "k5x7-plain-seed1"} <= set(results["members"])
    questions = {one["question"]: one for one in results["comparisons"]}
    assert questions["Does weight normalisation help?"]["seeds"] == 2
    assert f"Is {paper_study.study.name} better than wang?" in questions
    shell.ok("predict", "both", write_audio(shell.folder / "a.wav", sound(0)))

    shell.ok("train", *data, *SMALL_AKCNN, "data.folds=3", "study=other")
    assert "other clips or folds" in shell.refuses("ensemble", "study=[wang,other]")


def test_the_second_papers_protocol_gives_its_tables(shell):
    sets = {part: shell.folder / f"TUT-acoustic-scenes-2016-{part}" for part in ("development", "evaluation")}
    for number, label in enumerate(["beach", "cafe/restaurant"]):
        for fold in range(5):
            name, listed = f"audio/a{number}{fold}_0_30.wav", f"evaluation_setup/fold{fold + 1}_evaluate.txt"
            folder, line = sets["development"], f"{name}\t{label}"
            if fold == 4:
                folder, listed, line = sets["evaluation"], "evaluation_setup/evaluate.txt", f"{line}\t{name}"
            write_audio(folder / name, sound([number, fold], 30, 500 + 3000 * number))
            (folder / listed).parent.mkdir(exist_ok=True)
            with (folder / listed).open("a", newline="") as file:
                file.write(line + "\r\n")
    sweep = ["data=tut2016", f"data.root={sets['development']}", "fold=all", f"network.kernel={','.join(KERNELS)}"]
    assert "8 training clips and 2 test clips of 30 s" in shell.ok("train", "-m", *SMALL_AKCNN, *sweep, "study=s").err
    shell.ok("ensemble")
    results, page = results_of(shell.folder / "s"), Page(shell.folder / "s/ensemble")
    assert list(results["systems"]) == ["9models-all_avg"] and len(results["comparisons"]) == 8
    assert re.findall(r"(\dx\d) k\1 ", page.text) == KERNELS
    assert "Is 5x7 better than 5x5?" in page.text and "Theirs, 5x7" in page.text and "57.7%" in page.text


def test_every_dashboard_panel_names_something_that_runs_log(paper_study):
    runs = offline_runs(paper_study.study)
    logged = {key.split(".")[0] for run in runs for row in [run.summary, *run.history] for key in row}
    configured = {key for run in runs for key in run.config}
    workspace = build_workspace("team", "asc", paper_study.study.name)
    assert paper_study.study.name in workspace._to_model().model_dump_json()
    for panel in (panel for section in workspace.sections for panel in section.panels):
        names = [name for field in ("y", "metrics", "media_keys") for name in getattr(panel, field, [])]
        names += [getattr(panel, field) for field in ("x", "table_name") if hasattr(panel, field)]
        names += [query["tableKey"] for query in getattr(panel, "query", {}).values()]
        assert names and set(names) <= logged, panel
        assert not hasattr(panel, "groupby") or panel.groupby.name in configured


@pytest.mark.parametrize("action", ["save", "sync"])
def test_the_dashboard_asks_for_a_login_without_prompting(paper_study, action):
    assert "wandb login" in paper_study.refuses("dashboard", action)
