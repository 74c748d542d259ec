"""Running a stage's shards with Beam: in this process, on a Dask cluster, or on another runner.

Shards talk through files alone. Each leaves a marker with what it counted, so a stage that is run
again does only what is missing.
"""

import json
import logging
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from browseflow.pipelines.job import Job, Tally
from browseflow.schemas.errors import BrowseflowError, InputError, RuleError
from browseflow.terminal import progress

Work = Callable[[int], Tally]

# Beam's default runner would download a server, and its other modes open ports.
EMBEDDED = ("--runner=FnApiRunner", "--direct_running_mode=in_memory")


class ClusterError(BrowseflowError):
    """Workers failed. The shards that they finished are kept for the next try."""

    exit_code = 2


@dataclass(frozen=True)
class Stage:
    job: Job
    name: str
    work: Work

    def marker(self, shard: int) -> Path:
        return self.job.path(f"done {self.name}", shard)

    @property
    def failure(self) -> Path:
        return self.job.folder / "failure"

    def __call__(self, shards: Sequence[int]) -> None:
        """A Beam element: some shards, worked through by this machine's share of threads."""
        pool = ThreadPoolExecutor(self.job.threads)
        try:
            list(pool.map(self._run, shards))
        finally:
            pool.shutdown(cancel_futures=True)

    def _run(self, shard: int) -> None:
        if self.failure.exists():
            return
        try:
            self._mark(self.marker(shard), process=os.getpid(), tally=self.work(shard))
        except BrowseflowError as error:  # Beam would bury these in a traceback
            self._mark(self.failure, message=str(error), broke_rule=isinstance(error, RuleError))
        except MemoryError:
            self._mark(self.failure, message="Out of memory. Try a smaller --memory.")
        except OSError as error:
            self._mark(self.failure, message=f"Cannot write to {self.job.folder.parent}: {error}")

    def _mark(self, marker: Path, **result: object) -> None:
        with self.job.writing(marker) as path:
            path.write_text(json.dumps(result))


@dataclass(frozen=True)
class Runner:
    flags: Sequence[str] = EMBEDDED

    def run(self, job: Job, name: str, work: Work, shards: int) -> Tally:
        """Run what is left of a stage. Returns the sum of what all its shards counted."""
        stage = Stage(job, name, work)
        stage.failure.unlink(missing_ok=True)
        if pending := [shard for shard in range(shards) if not stage.marker(shard).exists()]:
            self._follow(stage, pending, shards)
        if stage.failure.exists():
            failure = json.loads(stage.failure.read_bytes())
            raise (RuleError if failure.get("broke_rule") else InputError)(failure["message"])
        total = Tally()
        for shard in range(shards):
            if not stage.marker(shard).exists():
                raise ClusterError(
                    f"The workers' files did not appear in {job.folder}. Every worker needs the "
                    "log and the output folder at the same paths, on a shared file system."
                )
            total.update(json.loads(stage.marker(shard).read_bytes())["tally"])
        return total

    def _follow(self, stage: Stage, pending: list[int], shards: int) -> None:
        """Show progress while another thread runs Beam, which turns Ctrl-C into a crash."""
        with progress() as bars, ThreadPoolExecutor(1) as thread:
            bar = bars.add_task(stage.name.capitalize(), total=shards)
            running = thread.submit(self.schedule, stage, pending)
            try:
                while wait([running], 0.5).not_done:
                    bars.update(bar, completed=len(list(stage.marker(0).parent.glob("*"))))
            except KeyboardInterrupt:
                stage.failure.touch()  # no further shard starts
                raise
            running.result()

    def schedule(self, stage: Stage, shards: list[int]) -> None:
        elements = [shards] if self.flags == EMBEDDED else [[shard] for shard in shards]
        pipeline(stage, elements, self.flags).run().wait_until_finish()


def import_beam() -> Any:
    # On import, Beam warns of cloud libraries that we do not use, through the root logger.
    logging.root.addHandler(quiet := logging.NullHandler())
    try:
        return import_module("apache_beam")
    finally:
        logging.root.removeHandler(quiet)


def pipeline(stage: Stage, elements: list[list[int]], flags: Sequence[str]) -> Any:
    beam = import_beam()
    try:
        graph = beam.Pipeline(argv=list(flags))
    except (ValueError, ImportError) as error:
        raise InputError(f"Beam refuses its options: {error}") from error
    _ = graph | beam.Create(elements) | stage.name >> beam.Map(stage.__call__)
    return graph
