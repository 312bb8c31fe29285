"""`released/study-v1` was written by asc 0.1.0: two tiny models on the synthetic corpus, and their ensemble."""

import shutil

import numpy as np

import asc
from asc.commands.sweep import Sweep
from asc.study.folder import Study
from tests.support import RATE, ROOT, results_of, sound

STUDY = ROOT / "tests/released/study-v1"


def test_it_predicts_and_is_scored_as_before_now_with_costs(shell):
    study, clip = shutil.copytree(STUDY, shell.folder / "s"), sound(0, 1)
    shell.ok("ensemble", "study=s", "forest.trees=3")
    before, after = results_of(STUDY), results_of(study)
    assert after["members"]["ch4-crop"]["accuracy"] == before["members"]["ch4-crop"]["accuracy"]
    assert all(row["multiply_adds"] > 0 for row in after["costs"]) and len(after["costs"]) == len(after["systems"]) + 1
    np.testing.assert_array_equal(*(asc.load(one, device="cpu").predict_proba(clip, RATE) for one in (STUDY, study)))


def test_the_command_that_trained_it_still_suits_it():
    study = Study(STUDY)
    [job] = Sweep(study.plan["overrides"]).jobs()
    assert study.run(job.settings.name).finished
    study.check_settings(job.settings)
