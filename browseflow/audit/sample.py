"""A bounded sample of a dataset's records, with every attribute turned into levels."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from browseflow.audit.model import binned, quantile_edges
from browseflow.schemas.checksums import hash_values
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.ragged import Ragged
from browseflow.schemas.record import NUMBER

AHEAD = 8  # how many items below a rank are read
FOLDS = 3
MAX_THINNING = 8


@dataclass(frozen=True)
class Sample:
    """n records. Items are numbered from 0, in the catalogue's order."""

    groups: np.ndarray  # [n] hash of the user, or of the record where users are few
    depth: np.ndarray  # [n]
    continues: np.ndarray  # [n]
    lengths: np.ndarray  # [n] of the whole feed
    feeds: Ragged  # cut AHEAD items below the depth
    history: Ragged
    profile: list[np.ndarray]  # each [n]
    period: np.ndarray  # [n] which sixth of the records, by time
    past: list[np.ndarray]  # each [n]: the page, and the user's earlier depths
    attributes: list[np.ndarray]  # each [items]; the first is the item itself

    @property
    def folds(self) -> np.ndarray:
        return (self.groups % np.uint64(FOLDS)).astype(np.intp)


def draw_sample(dataset: Dataset, size: int) -> Sample:
    """Records of every split, chosen by a hash of their id, with about `size` items to read."""
    total = sum(dataset.manifest.records.values())
    parts = [
        part
        for split, count in dataset.manifest.records.items()
        if count
        for part in _thinned(dataset, split, size * count / total)
    ]
    table = pa.concat_tables(parts).sort_by("session_id").combine_chunks()
    users, records = (hash_values(table[name].chunk(0)) for name in ("user_id", "session_id"))
    depth = table["depth"].to_numpy().astype(np.intp)
    whole, history = Ragged.from_arrow(table["feed"]), Ragged.from_arrow(table["history_items"])
    feeds = whole.keep(whole.columns < (depth + AHEAD)[whole.rows])
    used, items = np.unique(np.append(feeds.values, history.values), return_inverse=True)
    depths = Ragged.from_arrow(table["history_depths"])
    with np.errstate(invalid="ignore"):
        mean_depth = np.bincount(depths.rows, depths.values, len(depths)) / depths.lengths
    times = table["timestamp"].cast(pa.int64()).to_numpy().astype(float)
    profile = table["profile"].flatten() if "profile" in table.column_names else []
    return Sample(
        groups=users if len(np.unique(users)) >= 30 else records,
        depth=depth,
        continues=table["continues"].to_numpy(),
        lengths=whole.lengths,
        feeds=Ragged(items[: len(feeds.values)], feeds.offsets),
        history=Ragged(items[len(feeds.values) :], history.offsets),
        profile=[_levels(column) for column in profile],
        period=binned(times, quantile_edges(times, 6)),
        past=[table["page"].to_numpy().clip(0, 3), binned(mean_depth, quantile_edges(mean_depth))],
        attributes=[np.arange(len(used)), *map(_levels, _attributes(dataset, used))],
    )


def _thinned(dataset: Dataset, split: str, size: float) -> list[pa.Table]:
    parts, share = [], None
    for table in dataset.batches(split, 4096):
        costs = table["depth"].to_numpy() + AHEAD
        if share is None:
            # Thinning spreads the sample over more users; a large split is not read to its end.
            share = max(size / (costs.mean() * dataset.manifest.records[split]), 1 / MAX_THINNING)
        chosen = hash_values(table["session_id"].chunk(0)) / 2**64 < share
        chosen &= np.cumsum(costs * chosen) - costs < size
        parts.append(table.filter(chosen))
        if (size := size - costs[chosen].sum()) <= 0:
            break
    return parts


def _attributes(dataset: Dataset, used: np.ndarray) -> list[pa.ChunkedArray]:
    parts = [
        table.filter(np.isin(table["item_index"].to_numpy(), used, kind="table"))
        for file in dataset.file_names("items")
        for table in dataset.read(file)
    ]
    return pa.concat_tables(parts).drop_columns(["item_index", "item_id"]).columns


def _levels(column: pa.ChunkedArray) -> np.ndarray:
    if column.type == NUMBER:
        values = column.to_numpy()
        return binned(values, quantile_edges(values))
    levels = pc.dictionary_encode(column.combine_chunks(), null_encoding="encode").indices
    return levels.to_numpy().astype(np.intp)
