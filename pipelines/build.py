"""A raw log to a validated dataset, in three passes over buckets of users."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from browseflow.dataset_cards.card import write_card
from browseflow.pipelines.catalogue import find, list_items
from browseflow.pipelines.cluster import dask_runner
from browseflow.pipelines.finishing import finish
from browseflow.pipelines.ingest import ingest
from browseflow.pipelines.job import Job, Tally
from browseflow.pipelines.log import Log
from browseflow.pipelines.options import BYTES, Options, quantity
from browseflow.pipelines.ordering import CLASH
from browseflow.pipelines.plan import Plan, make_plan
from browseflow.pipelines.reading import TableSource
from browseflow.pipelines.runner import Runner, import_beam
from browseflow.pipelines.sharding import input_files, make_job, on_disk
from browseflow.pipelines.sources.registry import default_out, open_log
from browseflow.pipelines.summary import checksums, describe, left_out, world_behind
from browseflow.pipelines.trace import join_trace
from browseflow.pipelines.visits import cut_visits
from browseflow.pipelines.workspace import check_target, publish, workspace
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError

MIN_MEMORY = 100 * 10**6
TOLERATED_CLASHES = 0.01


def build(
    source: str,
    raw: TableSource = None,
    out: str | Path | None = None,
    *,
    gap: str = "30m",
    feed_size: int | None = None,
    split_by: str | None = None,
    events: Sequence[str] = (),
    tab: int | None = None,
    columns: Mapping[str, str] | None = None,
    rows: str | None = None,
    trace: TableSource = None,
    items: TableSource = None,
    users: TableSource = None,
    item_attributes: Sequence[str] = (),
    profile_attributes: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    memory: str = "2GB",
    beam_options: Sequence[str] = (),
    world: dict[str, JsonValue] | None = None,
) -> Dataset:
    """Build `source`'s log at `raw` into the folder `out`, as `bf-data build` does.

    For `custom`, each of `raw`, `trace`, `items` and `users` may be a data frame. `columns` maps
    roles to the log's names. `world` marks a data frame as synthetic; files say so themselves.
    """
    options = Options(
        *(gap, feed_size, split_by, events, tab, columns or {}, rows),
        *(trace, items, users, item_attributes, profile_attributes),
    )
    memory_bytes = quantity("--memory", memory, BYTES, "800MB or 4GB")
    if memory_bytes < MIN_MEMORY:
        raise InputError(f"--memory must be at least {MIN_MEMORY // 10**6}MB.")
    if workers is not None and (workers < 1 or scheduler):
        raise InputError("--workers is 1 or more, and does not go with --scheduler.")
    target = default_out(source) if out is None else Path(out).expanduser()
    check_target(target)
    log = open_log(source, raw, options)
    world = world or world_behind([*log.inputs, *(file.path for file in input_files(log)["log"])])

    with workspace(target) as folder:
        log = on_disk(log, folder)
        sums = _input_checksums(log)
        order = {name: list(files.items()) for name, files in sums.items()}
        identity = [version("browseflow"), source, log.layout, options.for_manifest(), order]
        job = make_job(
            log, folder, identity, options.gap_ms, memory_bytes, workers or 2 * bool(scheduler)
        )
        with _runner(workers, scheduler, beam_options) as runner:
            plan, tally = _run_passes(job, runner, options, memory_bytes)
        inputs = checksums(list(log.inputs)) if log.inputs else _by_name(sums)
        manifest = describe(source, job, options, plan, tally, inputs, world)
        manifest.write(job.dataset)
        write_card(job.dataset, manifest)
        publish(job, target)
    return Dataset.open(target)


def _input_checksums(log: Log) -> dict[str, dict[str, str]]:
    tables = input_files(log)
    with ThreadPoolExecutor(1) as thread:
        sums = thread.map(checksums, ([file.path for file in files] for files in tables.values()))
        # Meanwhile load Beam, and numba by way of one kernel, while the other cores are idle.
        import_beam()
        find(np.zeros(1, np.uint64), np.uint64(0))
        return dict(zip(tables, sums, strict=True))


def _run_passes(job: Job, runner: Runner, options: Options, memory: int) -> tuple[Plan, Tally]:
    label, shards = job.log.rows.label, job.buckets + job.item_buckets
    tally = runner.run(job, "reading", partial(ingest, job), len(job.inputs))
    if job.log.trace:
        tally.update(runner.run(job, "joining the trace", partial(join_trace, job), job.buckets))
    tally.update(runner.run(job, "cutting visits", partial(_second_pass, job), shards))
    if not (job.folder / "visits").exists():
        reasons = "".join(f" Left out: {n:,} for {why}." for why, n in left_out(tally).items())
        raise InputError(f"{label} has no rows to build from.{reasons}")
    if tally[CLASH] > TOLERATED_CLASHES * tally["rows read"]:
        raise InputError(
            f"{label}: {tally[CLASH]:,} rows have another item's session_id and position. A "
            "session_id names one list: if positions start again with each request or page, use "
            "the request's id (--column session_id=NAME) or let the positions run on."
        )
    plan = make_plan(job, options, memory)
    tally.update(runner.run(job, "writing records", partial(finish, job, plan), shards))
    return plan, tally


def _second_pass(job: Job, shard: int) -> Tally:
    return cut_visits(job, shard) if shard < job.buckets else list_items(job, shard - job.buckets)


@contextmanager
def _runner(workers: int | None, scheduler: str | None, flags: Sequence[str]) -> Iterator[Runner]:
    if workers or scheduler:
        with dask_runner(workers, scheduler, flags) as runner:
            yield runner
    elif not flags:
        yield Runner()
    elif any(flag.partition("=")[0] == "--runner" for flag in flags):
        yield Runner(flags)
    else:
        raise InputError(f"Unknown option {flags[0]}. Options for Beam need --runner as well.")


def _by_name(sums: dict[str, dict[str, str]]) -> dict[str, str]:
    """One list of input files. A name that two tables share gets its table in front."""
    names = [name for files in sums.values() for name in files]
    prefixed = len(set(names)) < len(names)
    return {
        f"{table}/{name}" if prefixed else name: checksum
        for table, files in sums.items()
        for name, checksum in files.items()
    }
