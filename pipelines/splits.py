"""80/10/10 on whole visits: by time, by a hash of the user, or by a hash of the visit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pyarrow as pa

from browseflow.pipelines.arrays import NO_TIME
from browseflow.pipelines.sql import query
from browseflow.schemas.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

SplitBy = Literal["time", "user", "visit"]

# What each kind of split puts in order, over the `visits` view.
ORDERED_BY: dict[SplitBy, str] = {
    "time": f"CASE WHEN start < {NO_TIME} THEN start ELSE -1 END",
    "user": "user",
    "visit": "visit",
}
FEW_USERS = 10
TOLERATED_SHARE = 0.05  # of visits without a time, and of test visits that may be cut short


@dataclass(frozen=True)
class Split:
    by: SplitBy
    cuts: tuple[int, ...]  # the values at which validation and test begin; none for a lone visit
    reason: str = ""

    @property
    def sql(self) -> str:
        """0, 1 or 2 for train, validation or test."""
        passed = (f"({ORDERED_BY[self.by]} >= {int(cut)})::TINYINT" for cut in self.cuts)
        return " + ".join(["0::TINYINT", *passed])

    def of(self, visits: pa.Table) -> np.ndarray:
        return query(f"SELECT {self.sql} FROM visits", visits=visits)[0].to_numpy()


def choose_split(
    database: "DuckDBPyConnection", asked: str | None, gap_ms: int | None, users: int
) -> Split:
    """`gap_ms` is how near the log's end a visit may be cut short; None if that cannot happen."""
    reason = "as asked"
    if asked != "user":
        cuts = _cuts(database, "time")
        unusable, cut_short = _faults_of_time(database, Split("time", cuts), gap_ms)
        if unusable and asked == "time":
            raise InputError(f"Cannot split by time, since {unusable}. Use --split-by user.")
        if asked == "time":
            return Split("time", cuts, f"as asked, although {cut_short}" if cut_short else reason)
        if not (reason := unusable or cut_short):
            return Split("time", cuts, "test visits are the latest")
    if users < (3 if asked == "user" else FEW_USERS):
        few = f"there are too few users ({users})"
        return Split("visit", _cuts(database, "visit"), few if asked else f"{reason}, and {few}")
    return Split("user", _cuts(database, "user"), reason)


def _cuts(database: "DuckDBPyConnection", by: SplitBy) -> tuple[int, ...]:
    """Exact quantiles, by a sort that can spill to disk."""
    distinct = "DISTINCT" if by == "user" else ""
    database.execute(
        f"CREATE OR REPLACE TABLE units AS SELECT {distinct} {ORDERED_BY[by]} AS value "
        "FROM visits ORDER BY value"
    )
    [(count,)] = database.sql("SELECT count(*) FROM units").fetchall()
    places = [max(min(count * 8 // 10, count - 2), 1), count * 9 // 10] if count > 1 else []
    at = "SELECT value FROM units LIMIT 1 OFFSET ?"
    return tuple(database.execute(at, [place]).fetchall()[0][0] for place in places)


def _faults_of_time(
    database: "DuckDBPyConnection", split: Split, gap_ms: int | None
) -> tuple[str, str]:
    """Why the times cannot give a split, and why its test part may be biased. Empty if not."""
    [(timeless, train, test, near_end)] = database.execute(
        f"""SELECT avg((start = {NO_TIME})::INT), avg((split = 0)::INT), avg((split = 2)::INT),
                   avg((finish + ? >= (SELECT max(finish) FROM visits))::INT) FILTER (split = 2)
            FROM (SELECT *, {split.sql} AS split FROM visits)""",
        [gap_ms],
    ).fetchall()
    if timeless > TOLERATED_SHARE:
        return (
            "the log has no times" if timeless == 1 else f"{timeless:.0%} of visits have no time",
            "",
        )
    if train < 0.3 or test > 0.5:
        return "too many visits start at the same time", ""
    if (near_end or 0) > TOLERATED_SHARE:
        return "", f"the log's end may have cut short {near_end:.0%} of the latest visits"
    return "", ""
