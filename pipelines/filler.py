"""Tails for an impression log, which does not say what lay below the point where a user left.

A tail takes the same user's next impressions in that split. It then copies runs from a pool of
the split's other visits, from the most alike to the least (see `_context`), each run chosen by a
hash of the session id among those nearest in time. It skips items that the feed already holds,
since a repeat would mark the filler, until nothing else is left.
"""

from typing import TYPE_CHECKING, NamedTuple

import numba
import numpy as np

from browseflow.pipelines.arrays import changes, spans
from browseflow.pipelines.catalogue import find, item_indices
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
NEAREST_ROWS = 8  # to draw from; four times as many after each draw that adds nothing
FRUITLESS_DRAWS = 5  # in a row, before a likeness is given up
SOURCES = ("filler_from_same_user", "filler_from_other_visits", "filler_repeated")

_splitmix64 = numba.njit(splitmix64)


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


class Gaps(NamedTuple):
    """n records to fill, as places among their bucket's rows."""

    starts: np.ndarray
    depths: np.ndarray
    limits: np.ndarray  # where the user's impressions in this split end
    times: np.ndarray  # when the visit starts
    users: np.ndarray  # hashes
    visits: np.ndarray
    profiles: np.ndarray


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
        *(chosen[name].repeat(lengths) for name in ("start", "user", "visit")),
        contexts[starts],
        np.append(starts, len(keys)).astype(np.int32),
        (keys & _ROW_BITS).astype(np.int32),
    )


_ROW_BITS = np.uint64(2**19 - 1)  # holds POOL_ROWS


@numba.njit(cache=True, nogil=True)
def _context(likeness: int, profile: np.uint64, previous: int) -> np.uint64:
    """What a pool row shares with the feed: the profile, the item before it, both or neither."""
    key = _splitmix64(np.uint64(likeness))
    if likeness in (SAME_PROFILE_AND_ITEM, SAME_PROFILE):
        key = _splitmix64(key ^ profile)
    if likeness in (SAME_PROFILE_AND_ITEM, SAME_ITEM):
        key = _splitmix64(key ^ np.uint64(previous + 1))
    return key & ~_ROW_BITS


@numba.njit(cache=True, nogil=True)
def _contexts(profiles: np.ndarray, previous: np.ndarray) -> np.ndarray:
    contexts = np.empty((LIKENESSES, len(previous)), np.uint64)
    for likeness in range(LIKENESSES):
        for row in range(len(previous)):
            contexts[likeness, row] = _context(likeness, profiles[row], previous[row])
    return contexts


@numba.njit(cache=True, nogil=True)
def fill(
    items: np.ndarray, gaps: Gaps, pool: Pool, size: int, item_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """[n, size] feeds from a bucket's `items`, and how much filler each of `SOURCES` gave."""
    feeds = np.empty((len(gaps.starts), size), np.int32)
    held = np.zeros(item_count, np.bool_)
    counts = np.zeros(3, np.int64)
    for record, feed in enumerate(feeds):
        start, depth = gaps.starts[record], gaps.depths[record]
        for rank in range(depth):
            feed[rank] = items[start + rank]
            held[feed[rank]] = True
        stop = min(gaps.limits[record], start + 4 * size)
        own = length = _extend(feed, depth, held, items, start + depth, stop)
        draw, likeness, fruitless = gaps.visits[record], 0, 0
        now = _place(pool.times, gaps.times[record], draw) if length < size else 0
        while length < size and likeness < LIKENESSES:
            before, draw = length, _splitmix64(draw)
            at = find(pool.contexts, _context(likeness, gaps.profiles[record], feed[length - 1]))
            if at >= 0:
                rows = pool.rows[pool.offsets[at] : pool.offsets[at + 1]]
                row = _near(rows, now, NEAREST_ROWS << 2 * fruitless, draw)
                # The user's earlier visits are in the history, where they would be recognised.
                stranger = pool.users[row] != gaps.users[record]
                if stranger or (likeness == ANY_VISIT and pool.visits[row] != gaps.visits[record]):
                    length = _extend(feed, length, held, pool.items, row, pool.stops[row])
            fruitless = 0 if length > before else fruitless + 1
            if at < 0 or fruitless == FRUITLESS_DRAWS * (2 if likeness == ANY_VISIT else 1):
                likeness, fruitless = likeness + 1, 0
        for rank in range(length):
            held[feed[rank]] = False
        for rank in range(length, size):
            feed[rank] = feed[rank - length]
        counts[0] += own - depth
        counts[1] += length - own
        counts[2] += size - length
    return feeds, counts


@numba.njit(cache=True, nogil=True)
def _place(times: np.ndarray, time: int, draw: np.uint64) -> int:
    """The pool row at a time. Among equal times, as in a log with none, the draw decides."""
    first = np.searchsorted(times, time, "left")
    return first + np.int64(draw % np.uint64(np.searchsorted(times, time, "right") - first + 1))


@numba.njit(cache=True, nogil=True)
def _near(rows: np.ndarray, now: int, count: int, draw: np.uint64) -> int:
    """One of the `count` among sorted `rows` that lie around the row `now`."""
    count = min(count, len(rows))
    first = min(max(np.searchsorted(rows, now) - count // 2, 0), len(rows) - count)
    return rows[first + np.int64(draw % np.uint64(count))]


@numba.njit(cache=True, nogil=True, inline="always")
def _extend(
    feed: np.ndarray, length: int, held: np.ndarray, items: np.ndarray, row: int, stop: int
) -> int:
    """Append the items of rows `row` to `stop` that are new to the feed. Returns its length."""
    while row < stop and length < len(feed):
        if not held[items[row]]:
            held[items[row]] = True
            feed[length] = items[row]
            length += 1
        row += 1
    return length
