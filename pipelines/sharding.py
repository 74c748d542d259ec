"""Dividing a log into shards that fit the memory, and that any worker can read."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq

from browseflow.pipelines.buckets import MAX_BUCKETS
from browseflow.pipelines.formats import File, Frame
from browseflow.pipelines.job import Job
from browseflow.pipelines.log import Log
from browseflow.pipelines.reading import Table, open_file

SHARD_BYTES = 32 << 20  # of CSV
MEMORY_PER_SHARD_BYTE = 10
BASE_MEMORY = 400 * 10**6  # the libraries


def on_disk(log: Log, folder: Path) -> Log:
    """The log with its data frames written to files and its paths absolute, for workers."""

    def stored(name: str, table: Table | None) -> Table | None:
        if table is None:
            return None
        parts = table.parts
        if isinstance(frame := parts[0], Frame):
            path = folder / f"{name}.parquet"
            pq.write_table(frame.table, path, 1 << 17)
            parts = (replace(open_file(path, ()), label=frame.label),)
        return Table(tuple(replace(file, path=file.path.absolute()) for file in _files(parts)))

    return replace(
        log,
        rows=stored("log", log.rows) or log.rows,
        trace=stored("trace", log.trace),
        items=replace(log.items, table=stored("items", log.items.table)),
        profile=replace(log.profile, table=stored("users", log.profile.table)),
    )


def input_files(log: Log) -> dict[str, list[File]]:
    tables = {"log": log.rows, "trace": log.trace}
    tables |= {"items": log.items.table, "users": log.profile.table}
    return {name: _files(table.parts) if table else [] for name, table in tables.items()}


def make_job(
    log: Log, folder: Path, identity: object, gap_ms: int, memory: int, workers: int
) -> Job:
    """Shards are reused only under the same `identity`. All other scratch folders are deleted."""
    spare = max(memory - BASE_MEMORY, memory // 4) // MEMORY_PER_SHARD_BYTE
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    files = input_files(log)
    size = {name: sum(file.size for file in each) for name, each in files.items()}
    log_size = size["log"] + size["trace"]
    # A small log still gives every worker a few shards.
    shard = min(SHARD_BYTES, spare, max(log_size // (4 * workers), 1 << 12) if workers else spare)
    buckets = min(1 + (log_size + size["users"]) // shard, MAX_BUCKETS)
    digest = hashlib.sha256(json.dumps([identity, shard], sort_keys=True).encode()).hexdigest()
    for other in folder.iterdir():
        if other.is_dir() and other.name != digest[:32]:
            shutil.rmtree(other)
    (folder / digest[:32]).mkdir(exist_ok=True)
    return Job(
        log,
        folder / digest[:32],
        gap_ms,
        inputs=tuple(
            (name, group) for name, each in files.items() for group in _groups(each, shard)
        ),
        buckets=buckets,
        item_buckets=min(1 + (size["log"] // 8 + size["items"]) // shard, MAX_BUCKETS),
        chunk_rows=max(shard // 64, 1 << 16),
        threads=max(min(cores, spare // shard), 1),
    )


def _groups(files: Iterable[File], size: int) -> Iterator[tuple[File, ...]]:
    """Large files cut up and small ones put together, in order, into about `size` bytes each."""
    group: list[File] = []
    held = 0
    for piece in (piece for file in files for piece in file.pieces(size)):
        group.append(piece)
        if (held := held + piece.size) >= size // 2:
            yield tuple(group)
            group, held = [], 0
    if group:
        yield tuple(group)


def _files(parts: Sequence[object]) -> list[File]:
    return [part for part in parts if isinstance(part, File)]
