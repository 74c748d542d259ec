"""What the card and `bf-data show` say about a dataset's outcomes, in one streaming pass."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from browseflow.schemas.dataset import Dataset
from browseflow.schemas.record import MAX_FEED, SPLITS

MIN_SEEN = 30  # a click rate over fewer impressions is noise


@dataclass(frozen=True)
class Statistics:
    splits: pa.Table  # a row for each split that has records
    depths: np.ndarray  # records by depth, from 1
    click_counts: np.ndarray  # records by number of clicks, from 0
    click_rates: np.ndarray  # clicks over impressions by rank, from 1
    events: dict[str, int]

    @property
    def curves(self) -> list[tuple[str, int, np.ndarray]]:
        """Each plot's title, first x and values."""
        return [
            ("Records by depth", 1, self.depths / self.depths.sum()),
            ("Records by click count", 0, self.click_counts / self.click_counts.sum()),
            ("Click rate by rank", 1, self.click_rates),
        ]

    def cells(self) -> list[list[str]]:
        """`splits` as text, under a row of headings."""
        styles = ["", ",", ",", ",", ".2f", ".2%", ".1%", ".1%"]
        rows = [list(map(format, row.values(), styles)) for row in self.splits.to_pylist()]
        return [[name.replace("_", " ").capitalize() for name in self.splits.column_names], *rows]


def describe(dataset: Dataset) -> Statistics:
    rows, totals, event_sets = [], np.zeros((3, MAX_FEED + 1), np.int64), np.zeros(256, np.int64)
    for split in filter(dataset.manifest.records.get, SPLITS):
        counts, continues = np.zeros_like(totals), 0
        columns = ["depth", "continues", "click_ranks", "click_events"]
        for table in dataset.batches(split, 1 << 16, columns):
            ranks = table["click_ranks"]
            values = (table["depth"], pc.list_value_length(ranks), pc.list_flatten(ranks))
            counts += [np.bincount(each.to_numpy(), minlength=MAX_FEED + 1) for each in values]
            sets = pc.list_flatten(table["click_events"]).to_numpy()
            event_sets += np.bincount(sets, minlength=len(event_sets))
            continues += pc.sum(table["continues"]).as_py()
        records, clicks = counts[0].sum(), counts[2].sum()
        seen = counts[0] @ np.arange(MAX_FEED + 1)
        rows.append(
            {
                "split": split,
                "records": records,
                "items_seen": seen,
                "clicks": clicks,
                "mean_depth": seen / records,
                "click_rate": clicks / seen,
                "no_click": counts[1, 0] / records,
                "continues": continues / records,
            }
        )
        totals += counts
    depths = np.trim_zeros(totals[0, 1:], "b")
    seen_at = depths[::-1].cumsum()[::-1]
    seen_at = seen_at[seen_at >= min(MIN_SEEN, seen_at[0])]
    return Statistics(
        splits=pa.Table.from_pylist(rows),
        depths=depths,
        click_counts=np.trim_zeros(totals[1], "b"),
        click_rates=totals[2, 1 : len(seen_at) + 1] / seen_at,
        events={
            name: int(event_sets @ (np.arange(len(event_sets)) >> bit & 1))
            for bit, name in enumerate(dataset.manifest.events)
        },
    )
