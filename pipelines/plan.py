"""Between the passes: reduce all visits to the few decisions that every bucket must share."""

import glob
from dataclasses import dataclass
from typing import TYPE_CHECKING

from browseflow.pipelines.catalogue import index_items
from browseflow.pipelines.job import Job
from browseflow.pipelines.options import Options
from browseflow.pipelines.pool import write_pool
from browseflow.pipelines.splits import Split, choose_split
from browseflow.pipelines.sql import spilling
from browseflow.schemas.errors import InputError
from browseflow.schemas.record import MAX_FEED

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MIN_FILLED_FEED = 10


@dataclass(frozen=True)
class Plan:
    feed_size: int
    page_size: int | None  # of a page log that served a further page only to those who got there
    cut_where_served: bool  # each serving starts a record
    split: Split
    item_offsets: list[int]  # each item bucket's first index, and then the total
    users: int
    busiest_user_share: float  # of impressions


def make_plan(job: Job, options: Options, memory: int) -> Plan:
    log = job.log
    with spilling(memory // 2, job.folder / "spill") as database:
        files = glob.escape(str(job.folder / "visits")) + "/*"
        database.read_parquet(files, hive_partitioning=False).create_view("all_visits")
        database.execute("CREATE VIEW visits AS SELECT * FROM all_visits WHERE depth > 0")
        [(users, busiest)] = database.sql(
            """SELECT count(*), max(seen) / sum(seen)
               FROM (SELECT sum(depth) AS seen FROM visits GROUP BY user)"""
        ).fetchall()
        if not users:
            raise InputError(
                f"No row of {log.rows.label} was seen. Check `seen`, or that the trace has the "
                "log's session ids and calls its scrolls `scroll`."
            )
        page_size, by_serving = None, False
        if log.served:
            feed_size, page_size, by_serving = _page_size(database, job)
        else:
            feed_size = _filled_size(database)
        if options.feed_size is not None:
            feed_size, by_serving = options.feed_size, False
        if "session_id" in log.roles:
            _check_ids(database, job, feed_size)
        asked = options.split_by or log.split_by
        split = choose_split(
            database, asked, job.gap_ms if log.outcome_space.depth_varies else None, users
        )
        item_offsets = index_items(job)
        if not log.served:
            write_pool(job, database, split)
    return Plan(feed_size, page_size, by_serving, split, item_offsets, users, busiest)


def _filled_size(database: "DuckDBPyConnection") -> int:
    """The 99th percentile of visit length, kept within 10 to 200."""
    [(length,)] = database.sql(
        """SELECT min(length) FROM (
               SELECT length, sum(count(*)) OVER (ORDER BY length) AS so_far,
                      sum(count(*)) OVER () AS total
               FROM visits GROUP BY length
           ) WHERE 100 * so_far >= 99 * total"""
    ).fetchall()
    return min(max(length, MIN_FILLED_FEED), MAX_FEED)


def _page_size(database: "DuckDBPyConnection", job: Job) -> tuple[int, int | None, bool]:
    """The feed size, the page size if visits were served in pages, and whether times mark them.

    A second page is served only to a user who got that far, so a feed that held both pages
    would give the depth away by its length.
    """
    [(longest, longest_first, mean_first, later_pages)] = database.sql(
        """SELECT max(length), max(first_page), avg(first_page),
                  bool_or(first_page < length)
                  AND avg((first_page = depth AND depth < length)::INT) < 0.5
           FROM visits"""
    ).fetchall()
    # Outside a trace, a row's time may be when it was seen, a few rows at a time. Nor do times
    # mark pages if they mostly change just below the depth.
    if later_pages and mean_first >= (2 if job.log.trace else 8):
        return min(longest_first, MAX_FEED), longest_first, True
    # Without serve times, pages show in lengths that are multiples of one size, where the
    # longer ones belong to users who got well down the first page.
    sizes = database.sql(
        """WITH usual AS (SELECT length AS size FROM visits WHERE length > 1
                          GROUP BY length ORDER BY count(*) DESC, length LIMIT 5)
           SELECT size FROM visits, usual WHERE length >= size GROUP BY size
           HAVING avg((length % size = 0 AND 2 * depth > size)::INT) FILTER (length > size) >= 0.9
              AND count(*) >= 0.8 * (SELECT count(*) FROM visits)
           ORDER BY size LIMIT 1"""
    )
    for (size,) in sizes.fetchall() if job.log.outcome_space.depth_varies else []:
        return min(size, MAX_FEED), size, False
    return min(longest, MAX_FEED), None, False


def _check_ids(database: "DuckDBPyConnection", job: Job, feed_size: int) -> None:
    log = job.log
    if "user_id" in log.roles:
        shared = database.sql(
            """SELECT session_id, min(user_id), max(user_id) FROM all_visits
               WHERE visit = (SELECT min(visit) FROM (
                   SELECT visit FROM all_visits GROUP BY visit HAVING count(*) > 1))
               GROUP BY session_id"""
        )
        for session, first, second in shared.fetchall():
            raise InputError(
                f"{log.rows.label}: session_id {session!r} has more than one user_id ({first!r} "
                f"and {second!r}). A session_id names one list shown to one user: put the user "
                "into the id, or fill in the missing users."
            )
    paged = "first_page < length" if log.served else "false"
    taken = database.sql(
        f"""SELECT session_id FROM visits WHERE regexp_matches(session_id, '#\\d+$')
            AND regexp_replace(session_id, '#\\d+$', '') IN (
                SELECT session_id FROM visits WHERE depth > {feed_size} OR {paged}) LIMIT 1"""
    )
    for (session,) in taken.fetchall():
        raise InputError(
            f"{log.rows.label}: session_id {session!r} is also what a later page of another "
            "session would be called. Use another character than # in the ids."
        )
