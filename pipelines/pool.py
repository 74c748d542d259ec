"""The pool from which tails are filled: a bounded sample of each split's visits."""

from typing import TYPE_CHECKING, NamedTuple

import numba
import numpy as np

from browseflow.pipelines.arrays import changes, spans
from browseflow.pipelines.catalogue import item_indices
from browseflow.pipelines.job import Job
from browseflow.pipelines.splits import Split
from browseflow.pipelines.visits import read_ordered
from browseflow.schemas.checksums import splitmix64
from browseflow.schemas.record import MAX_FEED, SPLITS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

POOL_VISITS = 50_000
POOL_ROWS = 400_000
SAME_PROFILE_AND_ITEM, SAME_PROFILE, SAME_ITEM, ANY_VISIT = range(LIKENESSES := 4)
_ROW_BITS = np.uint64(2**19 - 1)  # holds POOL_ROWS

scramble = numba.njit(splitmix64)


class Pool(NamedTuple):
    """A bounded sample of a split's visits in order of time, with their rows listed by context."""

    items: np.ndarray  # [rows] item index
    stops: np.ndarray  # [rows] where the row's visit ends
    times: np.ndarray  # [rows] when it starts
    users: np.ndarray  # [rows] hash
    visits: np.ndarray  # [rows] hash
    contexts: np.ndarray  # [c] sorted distinct hashes
    offsets: np.ndarray  # [c + 1] into `rows`
    rows: np.ndarray  # of each context in turn


def write_pool(job: Job, database: "DuckDBPyConnection", split: Split) -> None:
    """For each split, the visits that come first by a hash of their hash."""
    for index, name in enumerate(SPLITS):
        # The low bits, because a split by visit is decided by the high ones.
        chosen = database.sql(
            f"""SELECT * FROM (
                    SELECT bucket, first_row, least(length, {2 * MAX_FEED}) AS length,
                           start, user, visit, profile_hash, visit & 4294967295 AS draw
                    FROM visits WHERE {split.sql} = {index} ORDER BY draw, visit LIMIT {POOL_VISITS}
                ) QUALIFY sum(length) OVER (ORDER BY draw, visit) <= {POOL_ROWS}
                ORDER BY start, visit"""
        ).fetchnumpy()
        if len(chosen["visit"]):
            for field, array in _pool(job, chosen)._asdict().items():
                with (
                    job.writing(job.folder / "pool" / f"{name}-{field}") as path,
                    path.open("wb") as file,
                ):
                    np.save(file, array)


def read_pool(job: Job, split: str) -> Pool:
    paths = (job.folder / "pool" / f"{split}-{field}" for field in Pool._fields)
    return Pool(*(np.asarray(np.load(path, "r")) for path in paths))


def _pool(job: Job, chosen: dict[str, np.ndarray]) -> Pool:
    lengths = chosen["length"]
    rows = spans(chosen["first_row"], lengths)
    hashes = np.empty(len(rows.values), np.uint64)
    for bucket in np.unique(chosen["bucket"]):
        visits = np.flatnonzero(chosen["bucket"] == bucket)
        places = spans(rows.offsets[visits], lengths[visits]).values
        hashes[places] = read_ordered(job, bucket)["item"].to_numpy()[rows.values[places]]
    items = item_indices(job, hashes)
    previous = np.where(rows.columns > 0, np.roll(items, 1), -1)
    contexts = _contexts(chosen["profile_hash"].repeat(lengths), previous)
    # The row number in the low bits makes a plain sort stable, and is quicker than an argsort.
    keys = np.sort(contexts | np.arange(len(items), dtype=np.uint64), axis=None)
    contexts = keys & ~_ROW_BITS
    starts = np.flatnonzero(changes(contexts))
    return Pool(
        items,
        rows.offsets[1:].astype(np.int32).repeat(lengths),
        chosen["start"].repeat(lengths),
        chosen["user"].repeat(lengths),
        chosen["visit"].repeat(lengths),
        contexts[starts],
        np.append(starts, len(keys)).astype(np.int32),
        (keys & _ROW_BITS).astype(np.int32),
    )


@numba.njit(cache=True, nogil=True)
def context(likeness: int, profile: np.uint64, previous: int) -> np.uint64:
    """What a pool row shares with the feed: the profile, the item before it, both or neither."""
    key = scramble(np.uint64(likeness))
    if likeness in (SAME_PROFILE_AND_ITEM, SAME_PROFILE):
        key = scramble(key ^ profile)
    if likeness in (SAME_PROFILE_AND_ITEM, SAME_ITEM):
        key = scramble(key ^ np.uint64(previous + 1))
    return key & ~_ROW_BITS


@numba.njit(cache=True, nogil=True)
def _contexts(profiles: np.ndarray, previous: np.ndarray) -> np.ndarray:
    contexts = np.empty((LIKENESSES, len(previous)), np.uint64)
    for likeness in range(LIKENESSES):
        for row in range(len(previous)):
            contexts[likeness, row] = context(likeness, profiles[row], previous[row])
    return contexts
