import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import SMALL_DEMO, Shell, write_corpus

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated_user(tmp_path_factory):
    """An empty cache and no W&B account. GPUs are for the tests that ask for one."""
    home = tmp_path_factory.mktemp("user")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        patch.setenv("ASC_CACHE", str(home / "cache"))
        patch.setenv("NETRC", str(home / "netrc"))
        for kind in ("CONFIG", "CACHE", "DATA"):
            patch.setenv(f"WANDB_{kind}_DIR", str(home / "wandb"))
        yield


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ASC_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("ASC_TEST_DATA"):
        pytest.skip("ASC_TEST_DATA is not set")
    return Path(os.environ["ASC_TEST_DATA"])


@pytest.fixture
def corpus(tmp_path):
    """A list of small stereo recordings."""
    return write_corpus(tmp_path / "corpus")


@pytest.fixture(scope="session")
def paper_study(tmp_path_factory):
    """The paper's sweep and ensemble on a small demo corpus. Tests that change it take a copy."""
    shell = Shell(tmp_path_factory.mktemp("paper"))
    shell.training = shell.ok("train", "-m", "channels=1,2,4", "fold=0,1,2,3", *SMALL_DEMO)
    shell.ensembling = shell.ok("ensemble", "forest.trees=50")
    [shell.study] = (shell.folder / "outputs").glob("demo-*")
    return shell
