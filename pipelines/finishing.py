"""Pass 3: finish a bucket's records against the plan, check them, and write its shards."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from browseflow.pipelines import filler
from browseflow.pipelines.arrays import NO_TIME, changes, fields, spans
from browseflow.pipelines.catalogue import item_indices, write_items
from browseflow.pipelines.job import LEFT_OUT, PARQUET, Job, Tally
from browseflow.pipelines.plan import Plan
from browseflow.pipelines.pool import read_pool
from browseflow.pipelines.records import Records, cut_records
from browseflow.pipelines.visits import read_ordered
from browseflow.schemas.checksums import row_digest
from browseflow.schemas.errors import RuleError
from browseflow.schemas.ragged import Ragged
from browseflow.schemas.record import SLOTS_SCHEMA, SPLITS, sessions_schema
from browseflow.schemas.rules import check_sessions
from browseflow.schemas.slots import slots_table

RECORDS_AT_ONCE = 16_384
SLOTS_AT_ONCE = 4096


def finish(job: Job, plan: Plan, shard: int) -> Tally:
    if shard >= job.buckets:
        return write_items(job, plan.item_offsets, shard - job.buckets)
    if not job.path("visits", shard).exists():
        return Tally()
    bucket = _Bucket(job, plan, shard)
    for index, split in enumerate(SPLITS):
        if len(chosen := np.flatnonzero(bucket.splits[bucket.records.visit] == index)):
            tables = bucket.sessions(split, chosen)
            bucket.tally[f"digest {split}"] = _write(
                job, plan, f"{split}-{shard:05}.parquet", tables
            )
            bucket.tally[f"split {split}"] = len(chosen)
    return bucket.tally


class _Bucket:
    def __init__(self, job: Job, plan: Plan, shard: int) -> None:
        self.job, self.plan = job, plan
        self.rows = read_ordered(job, shard)
        self.visits = pq.ParquetFile(job.path("visits", shard)).read().combine_chunks()
        self.items = item_indices(job, self.rows["item"].to_numpy())
        self.splits = plan.split.of(self.visits)
        self.records = cut_records(self.rows, self.visits, plan.feed_size, plan.cut_where_served)
        self.tally = _count(job, self.records, len(self.rows))

    def sessions(self, split: str, records: np.ndarray) -> Iterator[pa.Table]:
        for first in range(0, len(records), RECORDS_AT_ONCE):
            chosen = records[first : first + RECORDS_AT_ONCE]
            visits = self.visits.take(self.records.visit[chosen])
            start, page = self.records.start[chosen], self.records.page[chosen]
            suffix = pa.array(page, mask=page == 0).cast(pa.string())
            time = self.rows["time"].to_numpy()[start]
            profile = self._profile(visits, start)
            outcomes = self.records.outcomes.take(chosen).to_table()
            columns = {
                "session_id": pc.binary_join_element_wise(
                    visits["session_id"], suffix, "#", null_handling="skip"
                ),
                "user_id": visits["user_id"],
                "timestamp": pa.array(time, mask=time == NO_TIME),
                "page": page,
                "profile": profile,
                **self.records.history(chosen, self.items),
                "feed": self._feeds(split, chosen, visits).to_arrow(pa.int32()),
                **dict(zip(outcomes.column_names, outcomes.columns, strict=True)),
            }
            yield pa.table(columns, sessions_schema(None if profile is None else profile.type))

    def _profile(self, visits: pa.Table, start: np.ndarray) -> pa.ChunkedArray | None:
        attributes: dict[str, pa.ChunkedArray] = {}
        if self.job.log.profile.inline:
            attributes |= fields(self.rows["profile"].take(start))
        if self.job.log.profile.joined:
            attributes |= fields(visits["profile"])
        return pa.table(attributes).to_struct_array() if attributes else None

    def _feeds(self, split: str, chosen: np.ndarray, visits: pa.Table) -> Ragged:
        start, length = self.records.start[chosen], self.records.length[chosen]
        if self.job.log.served:
            rows = spans(start, length)
            return Ragged(self.items[rows.values], rows.offsets)
        opens = ~self.visits["follows"].to_numpy() | changes(self.splits)
        stops = np.append(self.visits["first_row"].to_numpy()[opens], len(self.rows))
        limits = stops[np.searchsorted(stops, start, "right")]
        keys = (np.array(visits[name]) for name in ("start", "user", "visit", "profile_hash"))
        feeds, counts = filler.fill(
            self.items,
            filler.Gaps(start, length, limits, *keys),
            read_pool(self.job, split),
            self.plan.feed_size,
            self.plan.item_offsets[-1],
        )
        self.tally.update(
            {f"count {name}": int(counts[at]) for at, name in enumerate(filler.SOURCES)}
        )
        return Ragged(feeds.ravel(), np.arange(len(feeds) + 1) * self.plan.feed_size)


def _count(job: Job, records: Records, rows: int) -> Tally:
    outcomes = records.outcomes
    counts = {
        "visits": np.count_nonzero(records.page == 0),
        "records": len(outcomes),
        "impressions": outcomes.depth.sum(),
        "clicks": outcomes.counts.sum(),
        "records_without_clicks": np.count_nonzero(outcomes.counts == 0),
    }
    for bit, event in enumerate(job.log.events):
        counts[f"{event}_events"] = np.count_nonzero(outcomes.events.values >> bit & 1)
    tally = Tally({f"count {name}": int(count) for name, count in counts.items()})
    tally.update(f"depth {depth}" for depth in np.flatnonzero(np.bincount(outcomes.depth)))
    tally[LEFT_OUT + "on a page that was never reached"] = int(rows - records.length.sum())
    tally["seen to the end"] = int(np.count_nonzero(outcomes.depth == records.length))
    return tally


def _write(job: Job, plan: Plan, name: str, tables: Iterable[pa.Table]) -> int:
    """Write a shard of `sessions` and of `slots`. Returns its digest."""
    digest, sessions = 0, None
    with ExitStack() as stack:

        def writer(table: str, schema: pa.Schema) -> pq.ParquetWriter:
            path = stack.enter_context(job.writing(job.dataset / table / name))
            return stack.enter_context(pq.ParquetWriter(path, schema, **PARQUET))

        slots = writer("slots", SLOTS_SCHEMA)
        for table in tables:
            if broken := check_sessions(table, job.log.outcome_space, plan.item_offsets[-1]):
                raise RuleError("\n".join(["The built records break rules:", *map(str, broken)]))
            digest += row_digest(table)
            sessions = sessions or writer("sessions", table.schema)
            sessions.write_table(table)
            for first in range(0, len(table), SLOTS_AT_ONCE):
                slots.write_table(slots_table(table.slice(first, SLOTS_AT_ONCE)))
    return digest
