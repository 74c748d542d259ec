"""One build's settings and scratch folder: all that a worker needs to run a shard."""

import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from browseflow.pipelines.formats import File
from browseflow.pipelines.log import Log

# What a shard counted. The driver adds these up.
Tally = Counter[str]
LEFT_OUT = "left out: "

# On lists of integers, these write twice as fast as the defaults, and smaller files.
PARQUET = {
    "compression": "zstd",
    "use_dictionary": False,
    "write_statistics": False,
    "write_batch_size": 1 << 16,
}


@dataclass(frozen=True)
class Job:
    log: Log
    folder: Path
    gap_ms: int
    inputs: tuple[tuple[str, tuple[File, ...]], ...]  # the first pass's shards: table, pieces
    buckets: int  # of users
    item_buckets: int
    chunk_rows: int  # how many rows a shard holds before it writes them to their buckets
    threads: int  # how many shards one process runs at a time

    def path(self, kind: str, shard: int) -> Path:
        return self.folder / kind / f"{shard:05}"

    @property
    def dataset(self) -> Path:
        return self.folder / "dataset"

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Yield a name to write to. The file is at `path` only once it is whole."""
        partial = self.folder / f"{uuid.uuid4().hex}.partial"
        try:
            yield partial
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)  # on a full disk, this makes room to say so
