"""Feeds files: the logged feeds to re-rank, and rankings read back."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from browseflow.pipelines import values
from browseflow.pipelines.reading import TableSource, open_table
from browseflow.pipelines.sql import query
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError
from browseflow.schemas.ragged import Ragged
from browseflow.schemas.record import MAX_FEED, NUMBER

KEYS = {"session_id": values.text, "position": values.number, "item_id": values.text}


@dataclass(frozen=True)
class Ranking:
    """A feed for each of some records."""

    records: np.ndarray  # [n] rows of the split, ascending
    feeds: Ragged  # rows of `items`
    items: pa.Table  # the dataset's catalogue, and after it any items of the ranking's own


def export(dataset: str | Path | Dataset, split: str = "test") -> pa.Table:
    """The logged feeds, a row for each item. `filler` marks items that were never served there."""
    return pa.concat_tables(export_batches(dataset, split))


def export_batches(dataset: str | Path | Dataset, split: str = "test") -> Iterator[pa.Table]:
    """`export`, a part at a time."""
    dataset = Dataset.open(dataset)
    for sessions in dataset.batches(split, columns=["session_id", "user_id", "feed", "depth"]):
        yield feed_rows(dataset, sessions)


def feed_rows(dataset: Dataset, sessions: pa.Table) -> pa.Table:
    feeds = Ragged.from_arrow(sessions["feed"])
    rows = sessions.select(["session_id", "user_id"]).take(feeds.rows)
    rows = rows.append_column("position", pa.array(feeds.columns + 1, pa.int16()))
    items = dataset.items.drop_columns("item_index").take(feeds.values)
    names = [*rows.column_names, *items.column_names, "filler"]
    if len(set(names)) < len(names):
        raise InputError("An item attribute has the name of a feeds file's own column. Rename it.")
    return pa.table([*rows.columns, *items.columns, is_filler(dataset, sessions)], names)


def is_filler(dataset: Dataset, sessions: pa.Table) -> np.ndarray:
    feeds = Ragged.from_arrow(sessions["feed"])
    unseen = feeds.columns >= sessions["depth"].to_numpy()[feeds.rows]
    return unseen & (not dataset.manifest.outcome_space.tail_is_real)


def read_feeds(source: TableSource, session_ids: pa.ChunkedArray, items: pa.Table) -> Ranking:
    """A feeds file or frame, for any of the split's `session_ids`. Positions give only order."""
    table = open_table(source, KEYS)
    kinds = {
        field.name: values.number if field.type == NUMBER else values.text
        for field in items.drop_columns(["item_index", "item_id"]).schema
        if table.has(field.name)
    }
    rows, label = table.read(KEYS | kinds), table.label
    if not len(rows):
        raise InputError(f"{label} has no rows.")
    needed = list(KEYS) if items["item_id"].null_count == 0 else ["session_id", "position"]
    for name in needed:
        if rows[name].null_count:
            first = rows.select(list(KEYS)).filter(rows[name].is_null())[:1].to_pylist()[0]
            raise InputError(f"{label} has a row with no {name}: {first}.")
    found = pc.index_in(rows["session_id"], session_ids)
    if found.null_count:
        strangers = rows["session_id"].filter(found.is_null()).unique()
        raise InputError(
            f"{label} names {len(strangers):,} sessions that are not in this split, such as "
            f"{strangers[0].as_py()!r}. Check --split; `bf-data export` lists the sessions."
        )

    record, position = found.to_numpy(), rows["position"].to_numpy()
    order = np.lexsort((position, record))
    records, lengths = np.unique(record, return_counts=True)
    if (tied := (np.diff(record[order]) == 0) & (np.diff(position[order]) == 0)).any():
        row = order[tied.argmax()]
        session = rows["session_id"][row].as_py()
        raise InputError(f"{label} has two items at position {position[row]:g} of {session!r}.")
    if lengths.max() > MAX_FEED:
        raise InputError(
            f"{label} gives session {session_ids[records[lengths.argmax()]].as_py()!r} "
            f"{lengths.max():,} items. A feed holds at most {MAX_FEED}."
        )
    own_items, item_of_row = _complete(rows.select(["item_id", *kinds]), items, label)
    feeds = Ragged.from_lengths(len(items) + item_of_row[order], lengths)
    return Ranking(records, feeds, pa.concat_tables([items, own_items]))


def _complete(given: pa.Table, items: pa.Table, label: str) -> tuple[pa.Table, np.ndarray]:
    """The distinct items of `given` with every attribute, and which of them each row is."""
    # Numbered columns keep users' names out of the SQL.
    alias = {name: f"c{index}" for index, name in enumerate(items.column_names)}
    known = [alias[name] for name in given.column_names]
    missing = [name for name in items.column_names[1:] if name not in given.column_names]
    given = given.rename_columns(known).append_column("row", pa.array(np.arange(len(given))))
    distinct = given.group_by(known, use_threads=False).aggregate([("row", "list")])
    members = Ragged.from_arrow(distinct["row_list"])
    item_of_row = members.rows[members.values.argsort()]
    distinct = distinct.select(known).append_column("c0", pa.array(np.arange(len(distinct))))

    if missing:
        agrees = " AND ".join(f"wanted.{name} IS NOT DISTINCT FROM items.{name}" for name in known)
        looked_up = ", ".join(f"items.{alias[name]}" for name in missing)
        distinct = query(
            f"""
            WITH variants AS (
                SELECT wanted.*, {looked_up}, {agrees} AS agrees
                FROM wanted LEFT JOIN items ON wanted.c1 IS NOT DISTINCT FROM items.c1
            ), closest AS (
                SELECT * FROM variants QUALIFY agrees = max(agrees) OVER (PARTITION BY c0)
            )
            SELECT DISTINCT * EXCLUDE (agrees) FROM closest ORDER BY c0
            """,
            wanted=distinct,
            items=items.rename_columns(alias),
        )
        if (repeated := np.diff(distinct["c0"].to_numpy()) == 0).any():
            pair = distinct[int(repeated.argmax()) :][:2]
            varying = [name for name in missing if len(pair[alias[name]].unique()) > 1]
            raise InputError(
                f"Item {pair['c1'][0].as_py()!r} was logged with more than one value of "
                f"{varying[0]!r}, so {label} needs that column."
            )
    own = distinct.select(list(alias.values())).rename_columns(items.column_names)
    return own.set_column(0, "item_index", pc.add(own[0], len(items))).cast(
        items.schema
    ), item_of_row
