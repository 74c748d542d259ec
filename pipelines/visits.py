"""Pass 2: cut a bucket's rows into visits, and describe each visit for the plan."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from browseflow.pipelines.arrays import NO_TIME, changes, hashes, mix, run_starts, spans
from browseflow.pipelines.buckets import gather
from browseflow.pipelines.job import Job, Tally
from browseflow.pipelines.log import Log
from browseflow.pipelines.ordering import in_order, merge_repeats
from browseflow.pipelines.side_tables import look_up


def cut_visits(job: Job, bucket: int) -> Tally:
    """Write the bucket's rows and its visits, both by user and then by the visit's start."""
    tally, log = Tally(), job.log
    rows = gather(job, "rows", bucket, job.buckets)
    if rows is None:
        return tally
    unordered = "visit" in rows.column_names and not log.roles.keys() & {"position", "timestamp"}
    if unordered:
        rows = rows.append_column("line", pa.array(np.arange(len(rows))))
    rows = merge_repeats(in_order(rows), tally)
    rows, firsts = _by_session(rows) if "visit" in rows.column_names else _by_gap(rows, job.gap_ms)

    visits = _describe(log, rows, firsts)
    visits["bucket"] = np.full(len(firsts), bucket, np.int32)
    # Visits in no known order have no earlier ones, so each starts a history of its own.
    visits["follows"] = ~changes(visits["user"]) & (unordered | (visits["start"] != NO_TIME))
    visits["profile_hash"] = np.zeros(len(firsts), np.uint64)
    if log.profile.joined:
        side = gather(job, "users", bucket, job.buckets)
        joined, tally["count users_not_listed"] = look_up(log.profile, side, visits["user"])
        visits["profile"] = pa.table(joined).to_struct_array()
        visits["profile_hash"] = hashes(visits["profile"])
    if log.profile.inline:
        visits["profile_hash"] = mix(visits["profile_hash"], hashes(rows["profile"].take(firsts)))

    names = rows.column_names
    kept = {"item": rows["variant" if "variant" in names else "item"]}
    kept |= {
        name: rows[name] for name in ("time", "events", "click_time", "profile") if name in names
    }
    if "reach" in names:
        kept["reach"] = _reach_as_rank(rows, firsts)
    if log.served:
        kept["served_anew"] = _served_anew(rows["time"].to_numpy(), firsts)
        visits["first_page"] = _first_pages(kept["served_anew"], firsts)
    ordered = pa.table(kept).combine_chunks()
    with (
        job.writing(job.path("ordered", bucket)) as path,
        pa.ipc.new_file(path, ordered.schema) as file,
    ):
        file.write_table(ordered)
    with job.writing(job.path("visits", bucket)) as path:
        pq.write_table(pa.table(visits), path, use_dictionary=False)
    return tally


def read_ordered(job: Job, bucket: int) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(job.path("ordered", bucket)))).read_all()


def _by_gap(rows: pa.Table, gap_ms: int) -> tuple[pa.Table, np.ndarray]:
    opens = changes(rows["user"].to_numpy())
    opens[1:] |= np.diff(rows["time"].to_numpy()) > gap_ms
    return rows, np.flatnonzero(opens)


def _by_session(rows: pa.Table) -> tuple[pa.Table, np.ndarray]:
    user = rows["user"].to_numpy()
    firsts = np.flatnonzero(changes(user, rows["visit"].to_numpy()))
    clock = rows["line" if "line" in rows.column_names else "time"].to_numpy()
    order = np.lexsort([np.minimum.reduceat(clock, firsts), user[firsts]])
    moved = spans(firsts[order], np.diff(firsts, append=len(rows))[order])
    return rows.take(moved.values), moved.offsets[:-1]


def _describe(log: Log, rows: pa.Table, firsts: np.ndarray) -> dict:
    time = rows["time"].to_numpy()
    start, length = np.minimum.reduceat(time, firsts), np.diff(firsts, append=len(rows))
    user_id = rows["user_id"].take(firsts)
    if "session_id" in log.roles:
        session_id = rows["session_id"].take(firsts)
    else:
        session_id = pc.binary_join_element_wise(user_id, pa.array(start).cast(pa.string()), "@")
    depth = length
    if "seen" in rows.column_names:
        seen = rows["seen"].to_numpy() | (rows["events"].to_numpy() > 0)
        last_seen = np.maximum.reduceat(np.where(seen, np.arange(len(rows)), -1), firsts)
        depth = np.maximum(last_seen + 1 - firsts, 0)
    return {
        "user": rows["user"].to_numpy()[firsts],
        "user_id": user_id,
        "visit": hashes(session_id),
        "session_id": session_id,
        "start": start,
        "finish": np.maximum.reduceat(np.where(time == NO_TIME, -1, time), firsts),
        "first_row": firsts,
        "length": length,
        "depth": depth,
    }


def _reach_as_rank(rows: pa.Table, firsts: np.ndarray) -> np.ndarray:
    """For each clicked row, how many of its visit's rows had come into view. 0 for the others."""
    reach = rows["reach"].to_numpy()
    clicks = np.flatnonzero(~np.isnan(reach))
    visit = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(rows)))
    places = visit + 1j * rows["position"].to_numpy()  # complex numbers sort as pairs
    ranks = np.zeros(len(rows), np.int32)
    in_view = np.searchsorted(places, visit[clicks] + 1j * reach[clicks], "right")
    ranks[clicks] = in_view - firsts[visit[clicks]]
    return ranks


def _served_anew(time: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Whether a row opens a visit, or has another time than the last row with one."""
    is_first = np.zeros(len(time), bool)
    is_first[firsts] = True
    return is_first | changes(time[run_starts(is_first | (time != NO_TIME))])


def _first_pages(served_anew: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """The number of rows with which each visit was first served."""
    pages = np.append(np.flatnonzero(served_anew), len(served_anew))
    return pages[np.searchsorted(pages, firsts) + 1] - firsts
