"""Simulated visits in progress: each page's clicks join the history that judges the next."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from browseflow.models.simulator import Contexts, Simulator
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.ragged import Ragged
from browseflow.schemas.record import HISTORY_ITEMS, HISTORY_RECORDS

HISTORIES = {
    "history_items": (HISTORY_ITEMS, pa.int32()),
    "history_depths": (HISTORY_RECORDS, pa.int16()),
    "history_clicks": (HISTORY_RECORDS, pa.int16()),
}


class LiveVisits:
    """`count` users, each starting from the first record of a logged visit.

    A page's candidates are a page that the log served to that user, in its logged order, and after
    it items from other pages of the split. A visit's pages follow the user's records in the log,
    round and round.
    """

    def __init__(self, dataset: Dataset, split: str, count: int, candidates: int) -> None:
        self.items, self.candidate_count = dataset.items, candidates
        order = [(name, "ascending") for name in ("user_id", "timestamp", "page")]
        self.logged = Contexts.of(dataset.sessions(split).sort_by(order), self.items)
        records = self.logged.records.combine_chunks()
        self._starts = np.flatnonzero(records["page"].to_numpy() == 0)
        self._logged_histories = {name: Ragged.from_arrow(records[name]) for name in HISTORIES}
        self._constant = records.drop_columns(["page", "feed", *HISTORIES])
        user = pc.rank(records["user_id"], tiebreaker="min").to_numpy().astype(np.int64) - 1
        following = np.arange(1, len(user) + 1)
        self._next_record = np.where(np.append(np.diff(user), 1) == 0, following, user)

        self.start = np.zeros(count, np.int64)  # rows of `logged`
        self._source = np.zeros(count, np.int64)
        self.page = np.zeros(count, np.int64)
        self.candidates = np.zeros((count, candidates), np.int64)
        # Oldest first, and -1 in front of the oldest.
        self.histories = {name: np.full((count, size), -1) for name, (size, _) in HISTORIES.items()}

    def begin(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        self.start[rows] = self._source[rows] = rng.choice(self._starts, len(rows))
        self.page[rows] = 0
        for name, logged in self._logged_histories.items():
            self.histories[name][rows] = -1
            self._remember(name, rows, logged.take(self.start[rows]))
        self._offer(rows, rng)

    def show(
        self, simulator: Simulator, rows: np.ndarray, pages: np.ndarray, rng: np.random.Generator
    ) -> Outcomes:
        """Show the users in `rows` their `pages` [rows, page size] of `item_index` values."""
        outcomes = simulator.sample(self._contexts(rows, pages), 1, rng)
        ranks, one_each = outcomes.ranks, np.ones(len(rows), np.int64)
        self._remember(
            "history_items", rows, Ragged(pages[ranks.rows, ranks.values - 1], ranks.offsets)
        )
        self._remember("history_depths", rows, Ragged.from_lengths(outcomes.depth, one_each))
        self._remember("history_clicks", rows, Ragged.from_lengths(outcomes.counts, one_each))
        self.page[rows] += 1
        self._source[rows] = self._next_record[self._source[rows]]
        self._offer(rows, rng)
        return outcomes

    def _contexts(self, rows: np.ndarray, pages: np.ndarray) -> Contexts:
        records = self._constant.take(self.start[rows])
        records = records.append_column("page", pa.array(self.page[rows], pa.int32()))
        lists = {name: (self.histories[name][rows], kind) for name, (_, kind) in HISTORIES.items()}
        for name, (grid, kind) in (lists | {"feed": (pages, pa.int32())}).items():
            column = Ragged.from_lengths(grid[grid >= 0], (grid >= 0).sum(axis=1))
            records = records.append_column(name, column.to_arrow(kind))
        return Contexts(records, self.items)

    def _remember(self, name: str, rows: np.ndarray, new: Ragged) -> None:
        old = self.histories[name][rows]
        joined = np.hstack([old, new.padded()])
        latest = new.lengths[:, None] + np.arange(old.shape[1])
        self.histories[name][rows] = np.take_along_axis(joined, latest, axis=1)

    def _offer(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        feeds, count = self.logged.feeds, self.candidate_count
        own = feeds.take(self._source[rows]).padded(2 * count, -1)
        offered = np.where(own >= 0, own, rng.choice(feeds.values, own.shape))
        # Drawn items that repeat an earlier one go last, and so are offered only if items run out.
        by_item = offered.argsort(axis=1, kind="stable")
        repeats = np.diff(np.take_along_axis(offered, by_item, axis=1), prepend=-1) == 0
        np.put_along_axis(repeats, by_item, repeats.copy(), axis=1)
        order = (repeats & (own < 0)).argsort(axis=1, kind="stable")[:, :count]
        self.candidates[rows] = np.take_along_axis(offered, order, axis=1)
