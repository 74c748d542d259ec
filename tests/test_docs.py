"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from browseflow.cli.apps import data_app, model_app
from browseflow.synthetic import build_synthetic
from browseflow.training import train

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, languages):
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    dataset = build_synthetic("taobao", 800, folder / "browseflow/taobaobrowse", feed_size=10)
    train(dataset, out=folder / "runs/taobaobrowse-browseflow-0", max_epochs=1)
    return folder


@pytest.fixture
def workplace(prepared, tmp_path, monkeypatch):
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)


WALK_THROUGH = ROOT / "docs/walk-through.md"
WITH_CODE = [page for page in PAGES if blocks(page, "python") and page != WALK_THROUGH]


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_python_examples_run(page, workplace):
    names = {"__name__": "example"}
    for _, code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), names)
    assert len(names) > 2


def test_the_walk_through_runs_to_a_verdict(workplace):
    names = {"__name__": "example"}
    for language, code in blocks(WALK_THROUGH, "python|sh"):
        if language == "python":
            exec(compile(code, WALK_THROUGH.name, "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            app = {"bf": model_app, "bf-data": data_app}[program]
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert result.exit_code == 0, result.output
    assert "Winner" in result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", [p for p in PAGES if "bf" in p.read_text()], ids=lambda p: p.name)
def test_commands_and_their_options_exist(page):
    programs = {"bf": get_command(model_app), "bf-data": get_command(data_app)}
    text = page.read_text().replace("\\\n", " ")
    for program, name, rest in re.findall(r"(?<![\w/-])(bf|bf-data) ([a-z]+)([^`#&\n]*)", text):
        known = {option for each in programs[program].commands[name].params for option in each.opts}
        if "--runner" not in rest:  # the options after it are Beam's
            assert set(re.findall(r"--[\w-]+", rest)) <= known, rest
