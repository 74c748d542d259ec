"""What the pandas and Polars scripts share: the fixed hashes, the columns and the writing.

They make the same records as `bf-data build kuairand`, except that a tail only cycles through
the user's own impressions. They validate nothing, and write no manifest, checksums or card.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from browseflow.pipelines.arrays import hashes
from browseflow.schemas.record import SLOTS_SCHEMA, SPLITS
from browseflow.schemas.slots import slots_table

GAP_MS = 30 * 60_000
LOG_COLUMNS = ["user_id", "video_id", "time_ms", "is_like", "tab"]
VIDEO_COLUMNS = ["author_id", "video_type", "upload_type", "video_duration", "music_type", "tag"]
USER_COLUMNS = ["user_active_degree", "is_live_streamer", "is_video_author"]
USER_COLUMNS += [f"{name}_user_num_range" for name in ("follow", "fans", "friend")]
USER_COLUMNS += ["register_days_range", *(f"onehot_feat{i}" for i in (0, 1, 2, 6, 9, 10, 11))]


def id_hashes(ids: np.ndarray) -> np.ndarray:
    return hashes(pa.array(ids).cast(pa.string()))


def plan(starts: np.ndarray, lengths: np.ndarray) -> tuple[int, np.ndarray]:
    """The feed size, and the times at which validation and test begin."""
    size = np.clip(np.quantile(lengths, 0.99, method="inverted_cdf"), 10, 200)
    return int(size), np.sort(starts)[[len(starts) * 8 // 10, len(starts) * 9 // 10]]


def write(out: Path, sessions: pa.Table, splits: np.ndarray, items: pa.Table) -> None:
    for table in "sessions", "slots", "items":
        (out / table).mkdir(parents=True, exist_ok=True)
    pq.write_table(items, out / "items" / "items-0.parquet")
    for index, split in enumerate(SPLITS):
        part = sessions.filter(splits == index)
        pq.write_table(part, out / "sessions" / f"{split}-0.parquet")
        with pq.ParquetWriter(out / "slots" / f"{split}-0.parquet", SLOTS_SCHEMA) as writer:
            for first in range(0, len(part), 4096):
                writer.write_table(slots_table(part.slice(first, 4096)))
