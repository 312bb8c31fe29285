import contextlib
import csv
import io
import shutil

import numpy as np
import pytest

import asc
from asc import AscError, compare, train
from asc.console import display
from asc.inference.trained_on import hashed
from asc.study.folder import Study, last_sweep, trained_last
from tests.support import job_of, listed, read_rows, write_corpus, write_rows
from tests.wandb_logs import offline_runs

SMALL = ["experiment=student", "excerpts=null", "batch_size=4", "trainer.max_epochs=1", "network.widths=[4,4]"]
SMALL += ["trainer.accelerator=cpu", "wandb.mode=disabled"]


def printed(verb, *arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), display():
        verb.main(list(arguments))
    return out.getvalue(), err.getvalue()


def compared(*arguments):
    out, err = printed(compare, "format=csv", *arguments)
    return list(csv.DictReader(io.StringIO(out))), " ".join(err.split())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Two shares by two seeds by two folds, cross-validated."""
    folder = tmp_path_factory.mktemp("compare")
    settings = [*listed(write_corpus(folder / "corpus", test_places=0)), *SMALL]
    with contextlib.chdir(folder):
        out, err = printed(train, "-m", *settings, "data.share=0.3,1", "seed=0,1", "fold=0,1")
    return folder, settings, out, err


@pytest.fixture
def studies(trained, tmp_path, monkeypatch):
    shutil.copytree(trained[0] / "outputs", tmp_path / "outputs")
    monkeypatch.chdir(tmp_path)
    return [Study.open(folder) for folder in last_sweep()]


def cross_validated(study, member, folds):
    rows = [row for fold in folds for row in read_rows(study.run(f"{member}-fold{fold}").predictions_file)]
    return np.mean([max(study.manifest.labels, key=lambda label: float(row[label])) == row["label"] for row in rows])


def test_a_sweep_ends_in_one_short_table_and_one_suggestion(trained, studies):
    *_, out, err = trained
    assert [line.split()[0] for line in out.splitlines() if "4 of 4" in line] == ["0.3", "1"]
    assert err.count("Next:") == 1 and err.endswith("Next: python -m asc.compare\n")
    table, _ = printed(compare)
    assert max(map(len, (out + table).splitlines())) <= 100 and max(len(study.name) for study in studies) <= 55
    assert table.split()[:3] == ["data.share", "verdict", "hours"]


def test_a_row_has_the_mean_and_deviation_of_its_seeds_and_its_hours(studies):
    rows, _ = compared()
    for row, study in zip(rows, studies, strict=True):
        by_seed = [cross_validated(study, member, [0, 1]) for member in ("student-ch1", "student-ch1-seed1")]
        assert float(row["accuracy"]) == pytest.approx(np.mean(by_seed))
        assert float(row["deviation"]) == pytest.approx(np.std(by_seed, ddof=1))
        learnt = [len(asc.load(study.run(f"student-ch1-fold{fold}").folder).trained_on.clips) for fold in (0, 1)]
        assert float(row["hours"]) * 3600 == pytest.approx(0.6 * np.mean(learnt))
    assert float(rows[0]["hours"]) < float(rows[1]["hours"]) / 2 and rows[0]["clips"] == rows[1]["clips"]
    assert [row["verdict"] for row in rows].count("best") == 1
    in_python = asc.Study(studies[0].folder).compare(studies[1].folder, verbose=False)
    assert [str(row["accuracy"]) for row in in_python.rows] == [row["accuracy"] for row in rows]
    assert read_rows(in_python.path / "comparison.csv") == rows


def test_withheld_clips_teach_neither_a_model_nor_its_ensemble(studies):
    results = asc.Study(studies[0].folder).ensemble(verbose=False)
    assert [row["system"] for row in results.systems] == ["2models-2folds_avg"]
    kept = [row for row in read_rows(studies[0].folder / "clips.csv") if row["withheld"] == "False"]
    assert len(kept) == 12 and asc.load(results.path).trained_on.clips == {hashed(row["digest"]) for row in kept}


def test_files_and_wandb_get_the_table_and_the_plot(studies, shell):
    (shell.folder / "tables").mkdir()
    (shell.folder / "tables/comparison.tex").write_text("mine")
    with pytest.raises(AscError, match="force=true"):
        printed(compare, "out=tables")
    latex = shell.ok("compare", "format=latex", "out=tables", "force=true", "wandb.mode=offline").out
    assert (shell.folder / "tables/comparison.tex").read_text("utf-8") == latex and r"\toprule" in latex
    assert (shell.folder / "tables/hours.png").read_bytes().startswith(b"\x89PNG")
    [run] = offline_runs(shell.folder / "tables")
    assert run.history[0]["comparison.nrows"] == 2 and run.history[0]["hours._type"] == "image-file"


def test_unfinished_seeds_are_named_and_left_out_only_when_asked(studies):
    studies[1].run("student-ch1-seed1-fold1").predictions_file.unlink()
    with pytest.raises(AscError, match=r"(?s)lacks 1 run: student-ch1-seed1-fold1.*partial=true"):
        compared()
    rows, notes = compared("partial=true")
    assert [row["seeds"] for row in rows] == ["2", "1"] and "1 unfinished run" in notes and "1 or 2 seeds" in notes
    assert float(rows[1]["accuracy"]) == pytest.approx(cross_validated(studies[1], "student-ch1", [0, 1]))
    studies[1].run("student-ch1-fold0").predictions_file.unlink()
    assert [row["study"] for row in compared("partial=true")[0]] == [str(studies[0])]


def test_only_common_folds_count_and_other_clips_are_not_paired(trained, studies):
    printed(train, "-m", *trained[1], "optimizer.lr=0.1", "data.clip_seconds=null,0.3", "fold=1")
    same, other = last_sweep()
    assert trained_last() == [other]
    rows, notes = compared(f"study=[{studies[1]},{same},{other}]")
    by_seed = [cross_validated(studies[1], member, [1]) for member in ("student-ch1", "student-ch1-seed1")]
    assert float(rows[0]["accuracy"]) == pytest.approx(np.mean(by_seed)) and "Only fold 1 is used" in notes
    assert [row["clips"] for row in rows] == ["set 1", "set 1", "set 2"]
    assert rows[2]["verdict"] == rows[2]["difference"] == "" and "best" in (rows[0]["verdict"], rows[1]["verdict"])


def test_a_study_is_held_to_the_clips_of_its_subset_not_to_its_spelling(trained, studies, tmp_path):
    names = [{"filename": clip.filename} for clip in studies[0].manifest.clips[::2]]
    subset = write_rows(tmp_path / "half.csv", names)
    command = [*trained[1], f"data.subset={subset}", "study=half"]
    printed(train, *command)
    write_rows(subset, names[::-1])
    assert "1 already done" in printed(train, *command)[1]
    write_rows(subset, names[1:])
    with pytest.raises(AscError, match="subset now names other clips"):
        printed(train, *command)


def test_a_folder_with_a_long_name_from_an_earlier_release_is_still_used(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    changed = {"batch_size": 4, "optimizer.lr": 0.5, "trainer.max_epochs": 3}
    typed = [f"{setting}={value}" for setting, value in changed.items()]
    assert job_of(typed).study.name.startswith("demo-yang2019-batch_size-4-lr-0.5-max_epochs-3-")
    earlier = "demo-yang2019-batch_size-4-optimizer.lr-0.5-trainer.max_epochs-3"
    (tmp_path / "outputs" / earlier).mkdir(parents=True)
    assert job_of(typed).study.name == earlier
