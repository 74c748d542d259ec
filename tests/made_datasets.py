"""Small datasets written without the build, so that a test can plant anything in them."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from browseflow.schemas.checksums import content_hash, file_checksum, row_digest
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.manifest import Accounting, Manifest
from browseflow.schemas.record import sessions_schema
from browseflow.schemas.slots import slots_table

PROFILE = pa.struct([("group", pa.string())])
RECORD = {
    "timestamp": 1_700_000_000_000,
    "page": 0,
    "profile": {"group": "a"},
    "history_items": [],
    "history_depths": [],
    "history_clicks": [],
    "feed": [0, 1, 2, 3, 4],
    "depth": 4,
    "continues": False,
    "click_ranks": [2, 3],
    "click_positions": [2, 4],
    "click_events": [1, 1],
}


def sessions(*changes, prefix="s"):
    """For each dict, a new user's valid record with that dict's changes."""
    rows = [
        RECORD | {"session_id": f"{prefix}{i}", "user_id": f"user-{prefix}{i}"} | change
        for i, change in enumerate(changes)
    ]
    return pa.Table.from_pylist(rows, sessions_schema(PROFILE))


def catalogue(count=5, **attributes):
    keys = {"item_index": np.arange(count, dtype=np.int32), "item_id": map(str, range(count))}
    return pa.table({name: pa.array(values) for name, values in (keys | attributes).items()})


def write_dataset(folder, splits=None, items=None, slots=None, **fields):
    """Write `splits` (name -> sessions) with a manifest that matches them."""
    splits = splits or {name: sessions({}, {}, prefix=name) for name in ("train", "test")}
    tables = {"items/items-00000.parquet": catalogue() if items is None else items}
    digests = Counter(items=row_digest(tables["items/items-00000.parquet"]))
    for split, table in splits.items():
        tables[f"sessions/{split}-00000.parquet"] = table
        tables[f"slots/{split}-00000.parquet"] = (slots or slots_table)(table)
        digests[split] = row_digest(table)
    for name, table in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, folder / name)
    defaults = {
        "browseflow_version": "0.1.0",
        "source": "custom",
        "layout": "page log",
        "events": ["click"],
        "distance": "slots",
        "feed_size": 5,
        "tail": "logged",
        "depth": "observed",
        "positions": "traced",
        "click_order": "logged",
        "split_by": "time",
        "records": {split: table.num_rows for split, table in splits.items()},
        "users": len({user for table in splits.values() for user in table["user_id"].to_pylist()}),
        "accounting": Accounting(rows_read=22, rows_kept=20, left_out={"no user": 2}),
        "files": {name: file_checksum(folder / name) for name in tables},
        "content_hash": content_hash(digests),
    }
    manifest = Manifest(**defaults | fields)
    manifest.write(folder)
    (folder / "README.md").write_text(manifest.content_hash)
    return Dataset.open(folder)
