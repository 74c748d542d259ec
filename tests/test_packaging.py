"""The wheel is whole, and does the main job among a user's own modules of the same names."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
INSIDE = ("schemas", "pipelines", "dataset_cards")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    source, skip = folder / "source", shutil.ignore_patterns("__pycache__")
    for name in ("browseflow", *INSIDE):
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=skip)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    (source / "browseflow/custom").mkdir(exist_ok=True)
    (source / "browseflow/custom/manifest.json").write_text("{}")
    build = f"from setuptools.build_meta import build_wheel; build_wheel({str(folder)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    return zipfile.ZipFile(next(folder.glob("*.whl")))


def test_the_wheel_holds_every_module_and_template_and_no_dataset(wheel):
    expected = {
        f"{'browseflow/' * (top != 'browseflow')}{path.relative_to(ROOT).as_posix()}"
        for top in ("browseflow", *INSIDE)
        for path in (ROOT / top).rglob("*")
        if path.suffix in (".py", ".jinja", ".css", ".sql", ".typed")
    }
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_the_main_job_runs_from_the_wheel_offline(wheel, cli, tmp_path):
    wheel.extractall(tmp_path / "site")
    (tmp_path / "schemas.py").write_text("raise SystemExit('the user\\'s schemas')")
    (tmp_path / "pipelines").mkdir()
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), str(tmp_path)])}
    env |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hf")}

    def run(*command):
        done = cli(*command, env=env)
        assert done.returncode == 0, done.stderr
        return done.stdout

    missing = cli("bf", "train", env=env)
    assert missing.returncode == 2
    assert "bf-data build" in missing.stderr
    assert "Traceback" not in missing.stderr
    run("bf-data", "build", "taobao", "--synthetic", 300, "--feed-size", 10)
    run("bf-data", "validate", "browseflow/taobaobrowse")
    where = run("python", "-c", "import browseflow.schemas.record as r; print(r.__file__)")
    assert Path(where.strip()).is_relative_to(tmp_path / "site")
    assert "synthetic" in run("bf", "train", "--max-epochs", 1).lower()
    run("bf", "sample", "runs/taobaobrowse-browseflow-0", "--out", "samples.csv")
    scores = json.loads(run("bf", "eval", "runs/taobaobrowse-browseflow-0", "--json"))
    assert 0 < scores["metrics"]["energy_score"]["value"] < 1
