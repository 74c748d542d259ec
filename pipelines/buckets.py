"""The shuffle: rows go to disk by the top bits of a hash, and come back a bucket at a time.

A bucket is a range of hashes, so the buckets in order hold the rows in one order of hashes,
however many there are.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from browseflow.pipelines.job import Job

BUCKET_BITS = 16
MAX_BUCKETS = 1 << BUCKET_BITS


class BucketWriter:
    """One Arrow file, whose batch i belongs to bucket i modulo the number of buckets."""

    def __init__(self, path: Path, buckets: int, stack: ExitStack) -> None:
        self._path, self._buckets, self._stack = path, buckets, stack
        self._writer: pa.ipc.RecordBatchFileWriter | None = None
        path.touch()

    def write(self, table: pa.Table, by: str) -> None:
        if not len(table):
            return
        if self._writer is None:
            self._writer = self._stack.enter_context(pa.ipc.new_file(self._path, table.schema))
        top = table[by].to_numpy() >> np.uint64(64 - BUCKET_BITS)
        bucket = (top * np.uint64(self._buckets) >> np.uint64(BUCKET_BITS)).astype(np.uint16)
        order = np.argsort(bucket, kind="stable")
        (batch,) = table.combine_chunks().take(order).to_batches()
        counts = np.bincount(bucket, minlength=self._buckets)
        for stop, count in zip(np.cumsum(counts), counts, strict=True):
            self._writer.write_batch(batch.slice(stop - count, count))


@contextmanager
def scatter(job: Job, kind: str, shard: int, buckets: int) -> Iterator[BucketWriter]:
    with job.writing(job.path(kind, shard)) as path, ExitStack() as stack:
        yield BucketWriter(path, buckets, stack)


def gather(job: Job, kind: str, bucket: int, buckets: int) -> pa.Table | None:
    """A bucket's rows in the order in which they were written, or None if it has none."""
    batches: list[pa.RecordBatch] = []
    for path in sorted((job.folder / kind).glob("*")):
        if path.stat().st_size:
            with pa.OSFile(str(path)) as file:
                reader = pa.ipc.open_file(file)
                batches += map(reader.get_batch, range(bucket, reader.num_record_batches, buckets))
    return pa.Table.from_batches(batches).combine_chunks() if any(map(len, batches)) else None
