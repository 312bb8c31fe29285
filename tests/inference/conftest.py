import os
from pathlib import Path

import pytest
import soundfile

from tests.support import SMALL_DEMO, Shell, read_rows


@pytest.fixture(scope="session")
def clips(paper_study):
    """The demo's test clips: their paths and labels."""
    rows = [row for row in read_rows(paper_study.study / "clips.csv") if row["split"] == "test"]
    [folder] = [
        path.parent.parent
        for path in Path(os.environ["ASC_CACHE"]).glob(f"demo/*/{rows[0]['filename']}")
        if soundfile.info(path).duration == pytest.approx(0.6)
    ][:1]
    return [folder / row["filename"] for row in rows], [row["label"] for row in rows]


@pytest.fixture(scope="session")
def other_networks(tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("networks"))
    data = [setting for setting in SMALL_DEMO if setting.startswith(("data.", "batch"))]
    shell.ok("train", *data, "experiment=akcnn", "network.widths=[16,16]", "trainer.max_epochs=8", "study=a")
    shell.ok("train", *SMALL_DEMO, "features.pae=apes", "features.pae_bands=2", "study=b")
    return {run.name: run for run in shell.folder.glob("*/runs/*")}


@pytest.fixture(scope="session")
def exported(paper_study, tmp_path_factory):
    """The paper's 24 models with their forest and a temperature, as `model.safetensors` and `model.onnx` in a shell."""
    from asc.inference import model_file

    shell = Shell(tmp_path_factory.mktemp("exported"))
    description, tensors = model_file.read_model_file(paper_study.study / "ensemble/model.safetensors")
    description.systems["warm"] = description.systems["6models-4folds_rf"].model_copy(update={"temperature": 0.7})
    description.default_system = "warm"
    model_file.write_model_file(shell.folder / "model.safetensors", description, tensors)
    shell.printed = shell.ok("export", "model.safetensors", "--onnx", "model.onnx").out
    return shell
