"""The `items` table. An item's index is the rank of its hash, which says nothing of its use."""

import numba
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from browseflow.pipelines.arrays import distinct, fields
from browseflow.pipelines.buckets import gather
from browseflow.pipelines.job import PARQUET, Job, Tally
from browseflow.pipelines.side_tables import look_up
from browseflow.schemas.checksums import row_digest


def list_items(job: Job, bucket: int) -> Tally:
    """Pass 2 for items: the distinct ones of a bucket, with their attributes."""
    shown, attributes = gather(job, "shown", bucket, job.item_buckets), job.log.items
    if shown is None:
        return Tally()
    key = "variant" if attributes.inline else "item"
    shown = distinct(shown, key)
    columns = {"item_id": shown["item_id"]}
    if attributes.inline:
        columns |= fields(shown["item_attributes"])
    tally = Tally({"count items": len(shown)})
    if attributes.joined:
        side = gather(job, "items", bucket, job.item_buckets)
        joined, tally["count items_not_listed"] = look_up(
            attributes, side, shown["item"].to_numpy()
        )
        columns |= joined
    items = pa.table(columns)
    with (
        job.writing(job.path("catalogue", bucket)) as path,
        pa.ipc.new_file(path, items.schema) as file,
    ):
        file.write_table(items)
    with job.writing(job.path("item_hashes", bucket)) as path:
        shown[key].to_numpy().tofile(path)
    return tally


def index_items(job: Job) -> list[int]:
    """Store all item hashes in order. Returns each bucket's first index, and then the total."""
    offsets = [0]
    with job.writing(job.folder / "item_index") as path, path.open("wb") as file:
        for bucket in range(job.item_buckets):
            part = job.path("item_hashes", bucket)
            offsets.append(
                offsets[-1] + file.write(part.read_bytes() if part.exists() else b"") // 8
            )
    return offsets


def item_indices(job: Job, item_hashes: np.ndarray) -> np.ndarray:
    index = np.asarray(np.memmap(job.folder / "item_index", np.uint64, "r"))
    return _find_all(index, item_hashes)


def write_items(job: Job, offsets: list[int], bucket: int) -> Tally:
    """Pass 3 for items."""
    first, stop = offsets[bucket : bucket + 2]
    if first == stop:
        return Tally()
    items = pa.ipc.open_file(pa.memory_map(str(job.path("catalogue", bucket)))).read_all()
    items = items.add_column(0, "item_index", pa.array(np.arange(first, stop, dtype=np.int32)))
    name = f"items/items-{bucket:05}.parquet"
    with job.writing(job.dataset / name) as path:
        pq.write_table(items, path, 1 << 17, **PARQUET)
    return Tally({"digest items": row_digest(items)})


@numba.njit(cache=True, nogil=True)
def find(ordered: np.ndarray, value: np.uint64) -> int:
    """Where a hash is among sorted distinct hashes, or -1.

    Hashes are about uniform, so a value's size says where to look: four reads, not twenty.
    """
    low, high, spacing = 0, len(ordered) - 1, len(ordered) / 2.0**64
    at, guesses = int(value * spacing), 12
    while low <= high:
        at = min(max(at, low), high) if guesses > 0 else (low + high) // 2
        if ordered[at] == value:
            return at
        if ordered[at] < value:
            low = at + 1
        else:
            high = at - 1
        at += int((float(value) - float(ordered[at])) * spacing)
        guesses -= 1
    return -1


@numba.njit(cache=True, nogil=True)
def _find_all(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    found = np.empty(len(values), np.int32)
    recent = np.zeros(1 << 16, np.int32)  # by a hash's low bits: most rows show popular items
    for row, value in enumerate(values):
        slot = np.uint16(value)
        if ordered[recent[slot]] != value:
            recent[slot] = find(ordered, value)
        found[row] = recent[slot]
    return found
