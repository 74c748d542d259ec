import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

if "PYTEST_XDIST_WORKER" in os.environ:
    # The workers already fill the cores, and torch's threads would spin against each other.
    os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real logs, which are not part of the repository."""
    folder = os.environ.get("BROWSEFLOW_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("BROWSEFLOW_TEST_DATA names no folder")
    return Path(folder).resolve()


@pytest.fixture
def cli(tmp_path):
    """Run an installed program in an empty folder, as a user would: `cli("bf", "train")`."""

    def run(program, *arguments, env=None):
        return subprocess.run(
            [Path(sys.executable).with_name(program), *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {"COLUMNS": "200"} | (env or {}),
            capture_output=True,
            text=True,
            timeout=600,
        )

    return run


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A synthetic scroll trace with pages of 8 and three events."""
    from browseflow.synthetic import build_synthetic

    out = tmp_path_factory.mktemp("shop") / "dataset"
    return build_synthetic("taobao", 1500, out, feed_size=8, events=["click", "cart", "buy"])


@pytest.fixture(scope="session")
def shop_run(shop):
    from browseflow.training import train

    return train(shop, out=shop.folder.with_name("run"), max_epochs=2)
