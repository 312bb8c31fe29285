"""The paper's sweep and ensemble, through the commands."""

import json
import shlex
import shutil

import numpy as np
import pytest
import yaml

from tests.support import SMALL_DEMO, probabilities_in, read_rows, results_of, write_rows
from tests.wandb_logs import offline_runs

MEMBERS = [f"ch{channels}-{kind}" for channels in (1, 2, 4) for kind in ("crop", "full")]
RUNS = [f"{member}-fold{fold}" for member in MEMBERS for fold in range(4)]
SYSTEMS = ["6models_rf", "6models-4folds_rf", "4models-4folds_rf", "6models-4folds_avg"]


@pytest.fixture
def study(paper_study, tmp_path):
    return shutil.copytree(paper_study.study, tmp_path / "copy", ignore=shutil.ignore_patterns("wandb", "hydra"))


def test_the_sweep_trains_24_models(paper_study):
    runs = sorted((paper_study.study / "runs").iterdir())
    assert [run.name for run in runs] == RUNS
    for run in runs:
        config = yaml.safe_load((run / "config.yaml").read_text())
        assert run.name == f"ch{config['channels']}-{'crop' if config['cropping'] else 'full'}-fold{config['fold']}"
        assert (run / "model.safetensors").exists() and not (run / "checkpoint.pt").exists()
        assert "torch" in json.loads((run / "run.json").read_text())["versions"]
        rows = read_rows(run / "predictions.csv")
        assert list(rows[0])[:4] == ["filename", "split", "label", "airport"]
        assert [row["split"] for row in rows] == ["val"] * 20 + ["test"] * 40
    assert [path.name for path in paper_study.folder.iterdir()] == ["outputs"]


def test_the_terminal_says_what_where_and_what_next(paper_study):
    _, out, err = paper_study.training
    assert "24 of yang2019" in err and f"Next: python -m asc.ensemble study=outputs/{paper_study.study.name}" in err
    assert all(run in out for run in RUNS) and "synthetic" in out and "warn" not in err.lower()
    _, out, err = paper_study.ensembling
    assert all(name in out for name in SYSTEMS + MEMBERS) and "synthetic" in out and "(trained last)" in err


def test_the_systems_are_the_papers(paper_study):
    results = results_of(paper_study.study)
    assert (
        list(results["systems"]) == [*SYSTEMS, "6models-4folds_avg_calibrated"] and list(results["members"]) == MEMBERS
    )
    assert results["systems"]["4models-4folds_rf"]["members"] == MEMBERS[:4]
    assert results["synthetic"] and results["systems"]["6models-4folds_rf"]["accuracy"] > 0.5
    for score in [*results["systems"].values(), *results["members"].values()]:
        assert score["interval"][0] < score["accuracy"] <= score["interval"][1]


def test_the_systems_follow_the_papers_rules(paper_study):
    from sklearn.ensemble import RandomForestClassifier

    results = results_of(paper_study.study)
    labels = results["labels"]
    rows = {run: read_rows(paper_study.study / "runs" / run / "predictions.csv") for run in RUNS}

    def side_by_side(members, fold, split):
        chosen = [[row for row in rows[f"{member}-fold{fold}"] if row["split"] == split] for member in members]
        return np.hstack([probabilities_in(one, labels) for one in chosen]), chosen[0]

    def forest(members, folds):
        held_out = [side_by_side(members, fold, "val") for fold in folds]
        names, truth = (np.array([row[key] for _, part in held_out for row in part]) for key in ("filename", "label"))
        order = names.argsort()
        fitted = RandomForestClassifier(50, min_samples_leaf=2, random_state=0)
        fitted.fit(np.vstack([inputs for inputs, _ in held_out])[order], truth[order])
        return np.mean([fitted.predict_proba(side_by_side(members, fold, "test")[0]) for fold in folds], 0)

    mean = np.mean([side_by_side([member], fold, "test")[0] for member in MEMBERS for fold in range(4)], 0)
    expected = [forest(MEMBERS, [0]), forest(MEMBERS, range(4)), forest(MEMBERS[:4], range(4)), mean]
    truth = np.array([labels.index(row["label"]) for row in side_by_side(MEMBERS, 0, "test")[1]])
    for name, probabilities in zip(SYSTEMS, expected, strict=True):
        assert results["systems"][name]["accuracy"] == (probabilities.argmax(1) == truth).mean()
        loss = -np.log(probabilities[np.arange(len(truth)), truth].clip(2**-23)).mean()
        assert results["systems"][name]["log_loss"] == pytest.approx(loss, rel=1e-4)


def test_wandb_has_a_run_per_job_and_one_for_the_ensemble(paper_study):
    runs = {run.name: run for run in offline_runs(paper_study.study)}
    assert len(offline_runs(paper_study.study)) == 25 and sorted(runs) == [*RUNS, "ensemble"]
    assert {(run.group, run.exit_code) for run in runs.values()} == {(paper_study.study.name, 0)}
    for name in RUNS:
        config, history = runs[name].config, runs[name].history
        assert name == f"ch{config['channels']}-{'crop' if config['cropping'] else 'full'}-fold{config['fold']}"
        curves = read_rows(paper_study.study / "runs" / name / "curves.csv")
        assert [row["epoch"] for row in history] == [1, 2, 3, 4]
        for key in ("train/loss", "val/accuracy"):
            assert [row[key] for row in history] == [float(row[key]) for row in curves]
    scored = results_of(paper_study.study)["systems"]
    assert [runs["ensemble"].summary[f"accuracy/{name}"] for name in SYSTEMS] == [
        scored[name]["accuracy"] for name in SYSTEMS
    ]


def test_finished_runs_are_skipped(study, shell):
    before = {path: path.stat().st_mtime_ns for path in study.glob("runs/*/[!.]*")}
    finished = shell.ok("train", "-m", "channels=1,2,4", "fold=0,1,2,3", *SMALL_DEMO, f"study={study}")
    assert "24 already done" in finished.err
    assert before == {path: path.stat().st_mtime_ns for path in study.glob("runs/*/[!.]*")}


def test_missing_runs_are_named_with_a_command_that_repeats_them_exactly(study, shell, paper_study, own_cache):
    for run in ("ch4-crop-fold2", "ch1-full-fold0"):
        shutil.rmtree(study / "runs" / run)
    message = shell.refuses("ensemble", f"study={study}")
    assert "ch1-full-fold0, ch4-crop-fold2" in message
    assert "22 done" in shell.ok("status", f"study={study}").out
    assert "4models-4folds_avg" in shell.ok("ensemble", f"study={study}", "partial=true", "forest.trees=5").out

    for line in (line for line in message.splitlines() if "asc.train" in line):
        shell.ok("train", *shlex.split(line)[3:])
    for path in (f"runs/{run}/{name}" for run in RUNS for name in ("predictions.csv", "model.safetensors")):
        assert (study / path).read_bytes() == (paper_study.study / path).read_bytes()


def test_predictions_are_joined_by_clip_and_checked(study, shell, paper_study):
    path = study / "runs/ch2-crop-fold1/predictions.csv"
    rows = read_rows(path)
    write_rows(path, rows[::-1])
    shell.ok("ensemble", f"study={study}", "forest.trees=50")
    assert results_of(study)["systems"] == results_of(paper_study.study)["systems"]
    for damaged, cause in [(rows[1:], "held-out clips"), ([rows[0] | {"bus": "nan"}, *rows[1:]], "not probabilities")]:
        write_rows(path, damaged)
        message = shell.refuses("ensemble", f"study={study}")
        assert "ch2-crop-fold1" in message and cause in message


def test_other_members_and_folds_are_named_by_the_pattern(shell):
    sweep = ["channels=2,4", "cropping=true", "features.pae=ls,apes", "fold=1,3,all", "trainer.max_epochs=1"]
    shell.ok("train", "-m", *SMALL_DEMO, *sweep, "study=s")
    assert "fold=0,2" in shell.ok("ensemble", "forest.trees=5").err
    results = results_of(shell.folder / "s")
    names = ["3models_rf", "3models-2folds_rf", "1models-2folds_rf", "3models-2folds_avg", "3models-all_avg"]
    assert list(results["systems"]) == [*names, "3models-2folds_avg_calibrated"]
    assert results["default_system"] == "3models-2folds_avg_calibrated"
    assert "would overwrite" in shell.refuses("ensemble", "out=s/runs/ch2-crop-fold1")
    assert {"ch2-crop", "ch4-crop", "ch4-crop-apes", "ch2-crop-all"} <= set(results["members"])
    assert [one["question"] for one in results["comparisons"]][:2] == ["Does PAE help? (ls)", "Does PAE help? (apes)"]


def test_a_changed_setting_gets_its_own_study_or_is_named(shell, study):
    first, second = (shell.ok("train", *SMALL_DEMO, *change).err for change in (["seed=1"], ["optimizer.lr=0.02"]))
    assert len(list(shell.folder.glob("outputs/demo-yang2019-*"))) == 2 and first != second
    named = [*SMALL_DEMO, f"study={study}"]
    assert "trainer.max_epochs=4, not 1" in shell.refuses("train", *named, "trainer.max_epochs=1")
    assert "optimizer.lr=0.01, not 0.1" in shell.refuses("train", *named, "optimizer.lr=0.1", "seed=5")
    assert "several values of batch_size" in shell.refuses("train", "-m", *SMALL_DEMO, "batch_size=4,8", "study=new")


def test_the_full_size_networks_run_on_real_binaural_audio(real_data, shell):
    data = ["data=tau2019", f"data.root={real_data / 'tau2019-sample'}", "trainer.max_epochs=1", "study=s"]
    finished = shell.ok("train", "-m", *data, "channels=4", "fold=0")
    assert "23 training clips and 13 test clips" in finished.err and "Fold 0 has no training clips of" in finished.err
    shell.ok("ensemble", "forest.trees=5")
    results = results_of(shell.folder / "s")
    assert (results["clips"], len(results["labels"]), results["synthetic"]) == (13, 10, False)
    assert "Kaggle public leaderboard" in (shell.folder / "s/ensemble/report.html").read_text()
