"""The rules that an outcome keeps, whether it was logged or simulated."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from browseflow.schemas.outcomes import Outcomes, OutcomeSpace
from browseflow.schemas.ragged import Ragged
from browseflow.schemas.record import MAX_FEED


@dataclass(frozen=True)
class OutcomeRule:
    statement: str
    # (outcomes, feed lengths, space) -> [n] bool, true where the rule is broken
    broken: Callable[[Outcomes, np.ndarray, OutcomeSpace], np.ndarray]
    applies: Callable[[OutcomeSpace], bool] = lambda space: True


def rows_with(lists: Ragged, marked: np.ndarray) -> np.ndarray:
    """[n] bool: the rows that hold a marked value."""
    rows = np.zeros(len(lists), bool)
    rows[np.searchsorted(lists.offsets, np.flatnonzero(marked), "right") - 1] = True
    return rows


def rows_outside(lists: Ragged, low: int, high: int) -> np.ndarray:
    return rows_with(lists, (lists.values < low) | (lists.values > high))


def rows_where(
    first: Ragged, compare: Callable[[np.ndarray, np.ndarray], np.ndarray], second: Ragged
) -> np.ndarray:
    """The rows in which two lists compare so at some place. Rows of unequal length are skipped."""
    aligned = first.lengths == second.lengths
    if not aligned.all():
        first, second = (lists.keep(aligned[lists.rows]) for lists in (first, second))
    return rows_with(first, compare(first.values, second.values))


def _falls(lists: Ragged) -> np.ndarray:
    falls = np.append(False, lists.values[1:] < lists.values[:-1])[: len(lists.values)]
    return rows_with(lists, falls & (lists.columns > 0))


def _repeats(ranks: Ragged) -> np.ndarray:
    keys = np.sort(ranks.rows * (MAX_FEED + 2) + ranks.values.clip(0, MAX_FEED + 1))
    return rows_with(ranks, np.diff(keys, prepend=-1) == 0)


OUTCOME_RULES = {
    "depth_in_feed": OutcomeRule(
        "depth is from 1 to the feed's length",
        lambda o, feed, _: (o.depth < 1) | (o.depth > feed),
    ),
    "continues_at_end": OutcomeRule(
        "continues implies that depth is the feed's length",
        lambda o, feed, _: o.continues & (o.depth != feed),
    ),
    "click_lists_align": OutcomeRule(
        "click_ranks, click_positions and click_events have one length",
        lambda o, *_: (o.counts != o.positions.lengths) | (o.counts != o.events.lengths),
    ),
    "rank_from_one": OutcomeRule(
        "click ranks start at 1",
        lambda o, *_: rows_with(o.ranks, o.ranks.values < 1),
    ),
    "rank_once": OutcomeRule(
        "a rank is clicked at most once",
        lambda o, *_: _repeats(o.ranks),
    ),
    "rank_within_position": OutcomeRule(
        "a click's rank is at most its position",
        lambda o, *_: rows_where(o.ranks, np.greater, o.positions),
    ),
    "position_within_depth": OutcomeRule(
        "a click's position is at most the depth",
        lambda o, *_: rows_with(o.positions, o.positions.values > o.depth[o.positions.rows]),
    ),
    "positions_never_fall": OutcomeRule(
        "click positions never decrease",
        lambda o, *_: _falls(o.positions),
    ),
    "events_known": OutcomeRule(
        "a click's events are a non-empty set of the dataset's events",
        lambda o, _, space: rows_outside(o.events, 1, 2 ** len(space.events) - 1),
    ),
    "depth_assumed": OutcomeRule(
        "where the log has no depth, depth is the feed's length",
        lambda o, feed, _: o.depth != feed,
        applies=lambda space: not space.depth_varies,
    ),
    "positions_derived": OutcomeRule(
        "where the log has no scroll trace, a position is the highest rank clicked so far",
        lambda o, *_: rows_where(o.ranks.running_max(), np.not_equal, o.positions),
        applies=lambda space: not space.positions_vary,
    ),
    "clicks_in_feed_order": OutcomeRule(
        "where the log has no click order, clicks are in feed order",
        lambda o, *_: _falls(o.ranks),
        applies=lambda space: not space.order_varies,
    ),
}
