import json
import os
import shutil
import signal
import subprocess
import sys

import pyarrow.csv
import pytest

from browseflow.pipelines import build as building
from browseflow.pipelines.atomic import locked
from browseflow.pipelines.build import build
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError, RuleError
from browseflow.schemas.validation import validate
from tests.pipelines.logs import impressions

pytestmark = pytest.mark.usefixtures("quick")


@pytest.fixture
def log(tmp_path):
    pyarrow.csv.write_csv(impressions(300), tmp_path / "log.csv")
    return tmp_path / "log.csv"


@pytest.fixture
def out(tmp_path):
    """An earlier dataset, of other rows."""
    return build("custom", impressions(100, seed=1), tmp_path / "it's [a] *" / "data").folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def raising(error):
    def fail(*arguments, **keywords):
        raise error

    return fail


def interrupt(monkeypatch, log, out):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(building, "make_plan", raising(KeyboardInterrupt()))
        build("custom", log, out)


def test_a_rebuild_replaces_the_dataset_and_leaves_no_scratch_or_path(log, out, tmp_path):
    before = Dataset.open(out).manifest.content_hash
    assert build("custom", log, out).manifest.content_hash != before
    assert validate(out).valid
    assert [path for path in out.parent.iterdir() if path.is_dir()] == [out]
    assert tmp_path.name not in (out / "manifest.json").read_text()


@pytest.mark.parametrize("stranger", ["notes.txt", "sessions/mine.parquet", ".git/HEAD"])
def test_other_files_are_never_overwritten(log, out, tmp_path, stranger):
    for folder in out, tmp_path / "someone's":
        (folder / stranger).parent.mkdir(parents=True, exist_ok=True)
        (folder / stranger).write_text("mine")
        before = contents(folder)
        with pytest.raises(InputError, match="no part of a browseflow dataset"):
            build("custom", log, folder)
        assert contents(folder) == before
    with pytest.raises(InputError, match="is a file"):
        build("custom", log, log)


def test_another_programs_manifest_and_a_newer_format_are_refused(log, out):
    for manifest, message in (
        ({"name": "app"}, "not a browseflow"),
        ({"format_version": 9}, "format 9"),
    ):
        (out / "manifest.json").write_text(json.dumps(manifest))
        with pytest.raises(InputError, match=message):
            build("custom", log, out)


def test_two_builds_cannot_share_a_target(log, out):
    with locked(out), pytest.raises(InputError, match="Another process"):
        build("custom", log, out)
    assert validate(out).valid


def test_invalid_records_are_never_published(log, out, monkeypatch):
    before = contents(out)
    monkeypatch.setattr("browseflow.pipelines.records.HISTORY_RECORDS", 99)
    with pytest.raises(RuleError, match="history_length"):
        build("custom", impressions(600, users=1), out)
    assert contents(out) == before


def test_a_full_disk_leaves_the_earlier_dataset_and_frees_the_space(log, out, monkeypatch):
    before = contents(out)
    full = OSError(28, "No space left on device")
    monkeypatch.setattr("pyarrow.parquet.ParquetWriter.write_table", raising(full))
    with pytest.raises(InputError, match="No space left"):
        build("custom", log, out)
    assert contents(out) == before
    assert [path for path in out.parent.iterdir() if path.is_dir()] == [out]


def test_an_interrupted_build_reuses_its_shards(log, out, tmp_path, monkeypatch):
    expected, before = build("custom", log, tmp_path / "whole").manifest, contents(out)
    interrupt(monkeypatch, log, out)
    assert contents(out) == before
    for stage in "ingest", "cut_visits":
        monkeypatch.setattr(building, stage, raising(AssertionError("done before")))
    assert build("custom", log, out).manifest == expected


@pytest.mark.parametrize("change", ["option", "input"])
def test_shards_of_other_inputs_or_options_are_not_reused(log, out, tmp_path, monkeypatch, change):
    interrupt(monkeypatch, log, out)
    options = {"gap": "1s"} if change == "option" else {}
    if change == "input":  # the same size and time of change
        times = log.stat()
        log.write_text(log.read_text().replace(",0\n", ",1\n", 5))
        os.utime(log, ns=(times.st_atime_ns, times.st_mtime_ns))
    fresh = build("custom", log, tmp_path / "fresh", **options)
    assert build("custom", log, out, **options).manifest == fresh.manifest


# Imports once, and then forks a build that is killed at each step in turn.
KILLED_BUILDS = """
import os, shutil, signal, sys
import pandera.pyarrow
from browseflow.pipelines import atomic, build, finishing, runner, workspace
log, steps = sys.argv[1], sys.argv[2:]
runner.Runner.schedule = lambda self, stage, shards: stage(shards)
for step, out in zip(steps[::2], steps[1::2]):
    if not os.fork():
        module, name = step.split(".")
        setattr(globals()[module], name, lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL))
        build.build("custom", log, out)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
STEPS = (
    "build.ingest",
    "build.make_plan",
    "finishing.slots_table",
    "workspace.swap_in",
    "shutil.rmtree",
)


def test_after_kill_9_at_any_step_the_dataset_is_whole_and_a_rerun_succeeds(log, out, tmp_path):
    old, new = (
        d.manifest.content_hash for d in (Dataset.open(out), build("custom", log, tmp_path / "new"))
    )
    outs = {step: shutil.copytree(out, tmp_path / step) for step in STEPS}
    arguments = [word for pair in outs.items() for word in pair]
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_BUILDS, log, *arguments], capture_output=True, text=True
    )
    assert killed.stdout.split() == [str(-signal.SIGKILL)] * len(STEPS), killed.stderr
    for step, folder in outs.items():
        assert validate(folder).valid
        # The first deletion is that of the old dataset, just after the swap.
        assert Dataset.open(folder).manifest.content_hash == (new if step == STEPS[-1] else old)
        assert build("custom", log, folder).manifest.content_hash == new
        assert validate(folder).valid
