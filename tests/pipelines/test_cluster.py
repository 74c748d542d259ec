import json
import os
import signal
import socket

import psutil
import pytest
from distributed import LocalCluster

from browseflow.pipelines import build as building
from browseflow.pipelines import cluster
from browseflow.pipelines.build import build
from browseflow.pipelines.finishing import finish
from browseflow.pipelines.runner import ClusterError
from browseflow.schemas.errors import InputError
from tests.pipelines.logs import impressions


def test_local_workers_give_the_same_hash_though_one_is_killed(tmp_path, monkeypatch):
    log, processes, listening = impressions(3000), set(), set()
    expected = build("custom", log, tmp_path / "embedded").manifest.content_hash
    make_plan, killed = building.make_plan, tmp_path / "killed"

    def watched_plan(job, *arguments):
        processes.update(
            json.loads(path.read_text())["process"] for path in job.folder.glob("done */*")
        )
        for process in map(psutil.Process, {os.getpid(), *processes}):
            listening.update(c.laddr.ip for c in process.net_connections() if c.status == "LISTEN")
        return make_plan(job, *arguments)

    def fatal_finish(job, plan, shard):
        if shard == 3 and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return finish(job, plan, shard)

    monkeypatch.setattr(building, "make_plan", watched_plan)
    monkeypatch.setattr(building, "finish", fatal_finish)
    assert build("custom", log, tmp_path / "dask", workers=2).manifest.content_hash == expected
    assert killed.exists()
    assert len(processes - {os.getpid()}) == 2
    assert listening == {"127.0.0.1"}


def test_a_scheduler_that_has_no_worker_fails_promptly_and_works_once_it_has(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "NO_WORKER_SECONDS", 0)
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(
        n_workers=0, processes=False, scheduler_kwargs={"dashboard": False}, **settings
    ) as ours:
        with pytest.raises(ClusterError, match="no worker"):
            build("custom", impressions(100), tmp_path / "out", scheduler=ours.scheduler_address)
        ours.scale(1)
        ours.wait_for_workers(1)
        dataset = build(
            "custom", impressions(100), tmp_path / "out", scheduler=ours.scheduler_address
        )
    assert dataset.manifest.accounting.rows_read == 100


def test_an_unreachable_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            build("custom", impressions(100), tmp_path / "out", scheduler=address)


def test_other_options_reach_beam(tmp_path):
    flags = ["--runner", "FnApiRunner", "--direct_running_mode=in_memory"]
    assert build("custom", impressions(100), tmp_path / "out", beam_options=flags).manifest.users
    with pytest.raises(InputError, match="NoSuchRunner"):
        build("custom", impressions(100), tmp_path / "out", beam_options=["--runner=NoSuchRunner"])
