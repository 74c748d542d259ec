"""Putting a bucket's rows in the order in which they were shown, and merging repeats."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from browseflow.pipelines.arrays import NO_TIME, changes, hashes, mix
from browseflow.pipelines.job import LEFT_OUT, Tally

REPEAT = LEFT_OUT + "repeat of another row, merged into it"
CLASH = LEFT_OUT + "another item at the same position, merged into it"


def in_order(rows: pa.Table) -> pa.Table:
    """By user, session, position and time. Ties fall by a hash of (user, time, item).

    Without session ids, time comes before position, which may start again at each request.
    """
    names = rows.column_names
    user, time, item = (rows[name].to_numpy() for name in ("user", "time", "item"))
    keys = {"user": user}
    if "visit" in names:
        keys |= {name: rows[name] for name in ("visit", "position") if name in names}
    keys["time"] = time
    if "position" in names:
        keys["position"] = rows["position"]
    else:
        if (time == NO_TIME).any():  # only here does the order of the file count
            keys["line"] = np.where(time == NO_TIME, np.arange(len(rows)), 0)
        if "seen" in names:
            keys["unseen"] = ~rows["seen"].to_numpy()
    keys["tie"] = mix(user, time, item)
    # Which of two repeats stands for both must not depend on the file either.
    if "variant" in names:
        keys["variant"] = rows["variant"]
    if "profile" in names:
        keys["profile"] = hashes(rows["profile"])
    # Arrow sorts much faster once a plain NumPy sort has brought each user's rows together.
    low = np.uint64(2**32 - 1)
    rough = np.sort(user & ~low | np.arange(len(rows), dtype=np.uint64)) & low
    order = pc.sort_indices(pa.table(keys).take(rough), [(name, "ascending") for name in keys])
    return rows.take(rough[order.to_numpy()])


def merge_repeats(rows: pa.Table, tally: Tally) -> pa.Table:
    """One row for each (session, position), or else (user, time, item), with the events joined."""
    names = rows.column_names
    place = [rows[name].to_numpy() for name in ("user", "visit", "position") if name in names]
    time, item = rows["time"].to_numpy(), rows["item"].to_numpy()
    if "visit" in names and "position" in names:
        is_first = changes(*place)
    elif "position" in names:
        is_first = changes(*place, time, item)
    else:
        is_first = changes(*place, time, item) | (time == NO_TIME)
    if is_first.all():
        return rows
    firsts = np.flatnonzero(is_first)
    clashes = int(np.count_nonzero(~is_first & changes(item)))
    tally.update({CLASH: clashes, REPEAT: len(rows) - len(firsts) - clashes})

    merged = rows.take(firsts)
    joins = {
        "events": np.bitwise_or,
        "seen": np.logical_or,
        "click_time": np.fmin,
        "reach": np.fmin,
    }
    for name in joins.keys() & names:
        column = rows[name].to_numpy()
        if name in ("click_time", "reach"):
            column = np.where(rows["events"].to_numpy() > 0, column, np.nan)
        joined = pa.array(joins[name].reduceat(column, firsts), from_pandas=True)
        merged = merged.set_column(names.index(name), name, joined)
    return merged
