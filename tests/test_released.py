"""`released/study-v1` was written by asc 0.1.0: two tiny models on the synthetic corpus, and their ensemble.

The project holds no weights, so each model file is kept as its description and its tensors' names and shapes. The
tests fill those in and write them in format 1, with none of asc's code.
"""

import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
import xxhash

import asc
from asc.commands.sweep import Sweep
from asc.study.folder import Study
from tests.support import RATE, ROOT, results_of, sound

STUDY = ROOT / "tests/released/study-v1"
STUMP = {"roots": [0], "features": [0], "thresholds": [0.5], "children": [[-1, -2]], "leaves": np.eye(10)[:2]}


def filled(name, dtype, shape):
    if name.startswith("forests/"):
        return np.array(STUMP[name.rpartition("/")[2]], dtype)
    values = np.random.default_rng(list(name.encode())).normal(0, 0.3, shape)
    return np.array(1 + abs(values) if name.endswith(("running_var", "spread")) else values, dtype)


@pytest.fixture
def released(tmp_path):
    study = shutil.copytree(STUDY, tmp_path / "released")
    for path in study.glob("**/model.json"):
        kept = json.loads(path.read_text())
        tensors = {name: filled(name, *kind) for name, kind in sorted(kept["tensors"].items())}
        checksum = xxhash.xxh3_64(json.dumps(kept["description"]).encode())
        for name, tensor in tensors.items():
            checksum.update(f"{name} torch.{tensor.dtype} {list(tensor.shape)}".encode() + tensor.tobytes())
        header = {"version": 1, "checksum": checksum.hexdigest(), "description": kept["description"]}
        safetensors.numpy.save_file(tensors, path.with_suffix(".safetensors"), {"asc": json.dumps(header)})
    return study


def test_it_predicts_and_is_scored_as_before_now_with_costs(released, shell):
    study, clip = shutil.copytree(released, shell.folder / "s"), sound(0, 1)
    shell.ok("ensemble", "study=s", "forest.trees=3")
    before, after = results_of(released), results_of(study)
    assert after["members"]["ch4-crop"]["accuracy"] == before["members"]["ch4-crop"]["accuracy"]
    assert all(row["multiply_adds"] > 0 for row in after["costs"]) and len(after["costs"]) == len(after["systems"]) + 1
    old, new = (asc.load(one, device="cpu").predict_proba(clip, RATE) for one in (released, study))
    np.testing.assert_array_equal(old, new)
    assert old.sum() == pytest.approx(1)


def test_the_command_that_trained_it_still_suits_it(released):
    study = Study(released)
    [job] = Sweep(study.plan["overrides"]).jobs()
    assert study.run(job.settings.name).finished
    study.check_settings(job.settings)
