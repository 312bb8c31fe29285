"""The package works without its checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, SMALL_DEMO


def run(*command, **options):
    finished = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_sweep_and_the_ensemble_run_from_an_install(tmp_path, source):
    project, site = tmp_path / "project", tmp_path / "site"
    for name in ("asc", "conf"):
        shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, project)
    pip, offline = [sys.executable, "-m", "pip"], ["--no-deps", "--no-index", "--no-build-isolation"]
    if source == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", tmp_path, project)
        [package] = tmp_path.glob("asc_lab-*.whl")
    else:
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        for step in (["init"], ["add", "."], [*author, "commit", "-m", "test"]):
            run("git", *step, cwd=project)
        package = f"git+{project.as_uri()}"
    run(*pip, "install", *offline, "--target", site, package)
    shutil.rmtree(project)

    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site), "CUDA_VISIBLE_DEVICES": ""}}
    where = run(sys.executable, "-c", "import asc.conf, asc; print(asc.conf.__file__, asc.__file__)", **options)
    assert where.count(str(site)) == 2 and (site / "asc/data/corpora/zenodo.yaml").exists()
    run(site / "bin/asc", "train", "-m", "channels=4", "fold=0,1", *SMALL_DEMO, "trainer.max_epochs=1", **options)
    assert "2models-2folds_rf" in run(site / "bin/asc", "ensemble", "forest.trees=5", **options)


def test_make_help_lists_the_targets():
    listed = run("make", "help", cwd=ROOT)
    assert all(f"make {target} " in listed for target in ("demo", "test", "ensemble", "paper", "dashboard", "bench"))
