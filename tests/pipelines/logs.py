"""Small logs, and a dataset's rows in a form that is easy to assert on."""

import numpy as np
import pyarrow as pa

START = 1_700_000_000
HOUR = 3600


def table(header, *rows):
    """`table("a b", (1, 2), (3, 4))`"""
    return pa.Table.from_pylist([dict(zip(header.split(), row, strict=True)) for row in rows])


def impressions(rows=1500, users=25, seed=0):
    """Bursts of activity over ten days, with ties in time and some repeated rows."""
    rng = np.random.default_rng(seed)
    burst = rng.integers(rows // 6, size=rows)
    user, hour = rng.integers(users, size=rows)[burst], rng.integers(240, size=rows)[burst]
    return pa.table(
        {
            "user_id": np.char.add("u", user.astype(str)),
            "timestamp": START + hour * HOUR + rng.integers(4, size=rows),
            "item_id": np.char.add("i", rng.integers(120, size=rows).astype(str)),
            "click": (rng.random(rows) < 0.2).astype(int),
        }
    )


def records(dataset):
    """Each record by session_id, with its split, and item ids in place of indices."""
    ids = dataset.items["item_id"].to_pylist()
    return {
        row["session_id"]: row
        | {"split": split}
        | {name: [ids[index] for index in row[name]] for name in ("feed", "history_items")}
        for split, count in dataset.manifest.records.items()
        if count
        for row in dataset.sessions(split).to_pylist()
    }


def seen(record):
    return record["feed"][: record["depth"]]
