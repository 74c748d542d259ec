"""Tails for an impression log, which does not say what lay below the point where a user left.

A tail takes the same user's next impressions in that split. It then copies runs from a pool of
the split's other visits, from the most alike to the least (see `pool.context`), each run chosen
by a hash of the session id among those nearest in time. It skips items that the feed already
holds, since a repeat would mark the filler, until nothing else is left.
"""

from typing import NamedTuple

import numba
import numpy as np

from browseflow.pipelines.catalogue import find
from browseflow.pipelines.pool import ANY_VISIT, LIKENESSES, Pool, context, scramble

NEAREST_ROWS = 8  # to draw from; four times as many after each draw that adds nothing
FRUITLESS_DRAWS = 5  # in a row, before a likeness is given up
SOURCES = ("filler_from_same_user", "filler_from_other_visits", "filler_repeated")


class Gaps(NamedTuple):
    """n records to fill, as places among their bucket's rows."""

    starts: np.ndarray
    depths: np.ndarray
    limits: np.ndarray  # where the user's impressions in this split end
    times: np.ndarray  # when the visit starts
    users: np.ndarray  # hashes
    visits: np.ndarray
    profiles: np.ndarray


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
            before, draw = length, scramble(draw)
            at = find(pool.contexts, context(likeness, gaps.profiles[record], feed[length - 1]))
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
    places = np.searchsorted(times, time, "right") - first + 1
    return int(first + np.int64(draw % np.uint64(places)))


@numba.njit(cache=True, nogil=True)
def _near(rows: np.ndarray, now: int, count: int, draw: np.uint64) -> int:
    """One of the `count` among sorted `rows` that lie around the row `now`."""
    count = min(count, len(rows))
    first = min(max(int(np.searchsorted(rows, now)) - count // 2, 0), len(rows) - count)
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
