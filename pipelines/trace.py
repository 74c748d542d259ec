"""Joining a scroll trace to its pages, which makes them a page log with `seen` and clicks."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from browseflow.pipelines import values
from browseflow.pipelines.arrays import hashes
from browseflow.pipelines.buckets import gather, scatter
from browseflow.pipelines.job import LEFT_OUT, Job, Tally
from browseflow.pipelines.log import ROLES, TRACE_COLUMNS, Log
from browseflow.pipelines.reading import Table
from browseflow.pipelines.sql import query
from browseflow.pipelines.times import plausible
from browseflow.schemas.errors import InputError

MAX_TRACE_EVENTS = 500
NO_STEPS = pa.schema(
    {"visit": pa.uint64(), "time": pa.int64(), "position": pa.float64(), "bit": pa.uint8()}
).empty_table()

# One row for each page row. A scroll has the bit 0.
JOIN = """
WITH
steps AS (
    SELECT *, max(position) FILTER (bit = 0) OVER (PARTITION BY visit ORDER BY time) AS reach
    FROM trace
    WHERE visit IN (SELECT visit FROM trace WHERE bit > 0)
),
clicks AS (
    SELECT visit, position, bit_or(bit) AS events, min(time) AS click_time,
           arg_min_null(reach, time) AS reach
    FROM steps WHERE bit > 0 GROUP BY ALL
),
scrolls AS (
    SELECT visit, max(position) AS furthest FROM trace WHERE bit = 0 GROUP BY ALL
)
SELECT row, coalesce(events, 0::UTINYINT) AS events, click_time::DOUBLE AS click_time, reach,
       coalesce(position <= furthest, false) AS seen
FROM pages LEFT JOIN clicks USING (visit, position) LEFT JOIN scrolls USING (visit)
ORDER BY row
"""

STRAYS = """
SELECT
    (SELECT count(*) FROM trace ANTI JOIN pages USING (visit))
        AS "trace of a session with no pages",
    (SELECT count(*) FROM trace
     SEMI JOIN pages USING (visit) ANTI JOIN pages USING (visit, position) WHERE bit > 0)
        AS "event at a position that was not served"
"""


def batches(log: Log, table: Table, tally: Tally) -> Iterator[pa.Table]:
    """The scrolls, and the events that were asked for."""
    names = pa.array(["scroll", *log.events.values()])
    bits = np.array([0, *(1 << bit for bit in range(len(log.events)))], np.uint8)
    for batch in table.batches({name: ROLES.get(name, values.text) for name in TRACE_COLUMNS}):
        kind = pc.index_in(pc.utf8_lower(batch["event"]), pc.utf8_lower(names))
        placed = pc.and_(batch["session_id"].is_valid(), batch["position"].is_valid())
        steps = batch.append_column("kind", kind).filter(pc.and_(kind.is_valid(), placed))
        tally["rows read"] += len(batch)
        others = pc.value_counts(batch["event"].filter(kind.is_null()))
        tally.update(
            {
                f"{LEFT_OUT}event {name!r} not asked for": count
                for name, count in map(dict.values, others.to_pylist())
            }
        )
        if len(tally) > MAX_TRACE_EVENTS:
            raise InputError(f"{table.label}: column 'event' has too many values to name events.")
        tally[LEFT_OUT + "trace row with no session_id or position"] += (
            len(batch) - kind.null_count - len(steps)
        )
        time = plausible(steps["timestamp"])
        columns = [hashes(steps["session_id"]), time, steps["position"], bits[steps["kind"]]]
        yield pa.table(columns, NO_STEPS.column_names)


def join_trace(job: Job, bucket: int) -> Tally:
    pages = gather(job, "pages", bucket, job.buckets)
    trace = gather(job, "trace", bucket, job.buckets) or NO_STEPS
    keys = (pages or NO_STEPS).select(["visit", "position"])
    keys = keys.append_column("row", pa.array(np.arange(len(keys))))
    if pages:
        joined = query(JOIN, pages=keys, trace=trace).drop_columns("row")
        for name in joined.column_names:
            pages = pages.append_column(name, joined[name])
        with scatter(job, "rows", bucket, job.buckets) as writer:
            writer.write(pages, "user")
    (strays,) = query(STRAYS, pages=keys, trace=trace).to_pylist()
    return Tally({LEFT_OUT + reason: count for reason, count in strays.items()})
