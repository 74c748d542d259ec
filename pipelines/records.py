"""Cutting a bucket's visits into records, with their outcomes and history."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from browseflow.pipelines.arrays import changes, run_starts, spans
from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.ragged import Ragged
from browseflow.schemas.record import HISTORY_ITEMS, HISTORY_RECORDS


@dataclass(frozen=True)
class Records:
    """The n pages that were reached, in the order of their rows."""

    visit: np.ndarray  # [n] row of the bucket's visits
    page: np.ndarray  # [n]
    start: np.ndarray  # [n] row of the bucket's rows
    length: np.ndarray  # [n] of rows
    outcomes: Outcomes
    earliest: np.ndarray  # [n] the first record that may enter this one's history

    def history(self, chosen: np.ndarray, items: np.ndarray) -> dict[str, pa.Array]:
        """The history columns of some records. `items` are the item indices of the rows."""
        ranks, earliest = self.outcomes.ranks, self.earliest[chosen]
        records = _last(earliest, chosen, HISTORY_RECORDS)
        clicks = _last(ranks.offsets[earliest], ranks.offsets[chosen], HISTORY_ITEMS)
        clicked = items[self.start[ranks.rows] + ranks.values - 1]
        return {
            name: Ragged(values.astype(kind)[at.values], at.offsets).to_arrow(
                pa.from_numpy_dtype(kind)
            )
            for name, values, at, kind in (
                ("history_items", clicked, clicks, np.int32),
                ("history_depths", self.outcomes.depth, records, np.int16),
                ("history_clicks", self.outcomes.counts, records, np.int16),
            )
        }


def cut_records(rows: pa.Table, visits: pa.Table, feed_size: int, where_served: bool) -> Records:
    first_rows = visits["first_row"].to_numpy()
    runs = np.flatnonzero(rows["served_anew"].to_numpy()) if where_served else first_rows
    pages = spans(0 * runs, -(-np.diff(runs, append=len(rows)) // feed_size))
    start = runs[pages.rows] + pages.values * feed_size
    length = np.diff(start, append=len(rows))
    visit = np.searchsorted(first_rows, start, "right") - 1
    above = start - first_rows[visit]  # rows of the visit's earlier pages
    to_go = visits["depth"].to_numpy()[visit] - above
    start, length, visit, above, to_go = (
        x[to_go > 0] for x in (start, length, visit, above, to_go)
    )

    depth = np.minimum(to_go, length).astype(np.int16)
    outcomes = Outcomes(depth, to_go > length, *_clicks(rows, start, above, depth))
    page = np.arange(len(visit)) - run_starts(changes(visit))
    earliest = run_starts(changes(run_starts(~visits["follows"].to_numpy())[visit]))
    return Records(visit, page, start, length, outcomes, earliest)


def _clicks(
    rows: pa.Table, start: np.ndarray, above: np.ndarray, depth: np.ndarray
) -> tuple[Ragged, Ragged, Ragged]:
    """Ranks, positions and events. Clicks at one time, or at none, keep the feed's order."""
    events = rows["events"].to_numpy()
    clicks = np.flatnonzero(events)
    record = np.searchsorted(start, clicks, "right") - 1
    if "click_time" in rows.column_names:
        clicks = clicks[np.lexsort([rows["click_time"].take(clicks).to_numpy(), record])]
    counts = np.bincount(record, minlength=len(start))
    ranks = reached = clicks - start[record] + 1
    if "reach" in rows.column_names:
        reached = np.clip(rows["reach"].to_numpy()[clicks] - above[record], ranks, depth[record])
    return (
        Ragged.from_lengths(ranks, counts),
        Ragged.from_lengths(reached, counts).running_max(),
        Ragged.from_lengths(events[clicks], counts),
    )


def _last(starts: np.ndarray, stops: np.ndarray, most: int) -> Ragged:
    lengths = np.minimum(stops - starts, most)
    return spans(stops - lengths, lengths)
