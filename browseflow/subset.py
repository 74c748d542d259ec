"""A fixed random part of a split, for when scoring all of it would take too long."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from browseflow.schemas.checksums import hash_values, splitmix64
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Subset(Dataset):
    """A dataset in which one split yields only some of its records."""

    split: str
    chosen: np.ndarray  # [the split's records] bool

    def batches(
        self, split: str, rows: int = 8192, columns: Sequence[str] | None = None
    ) -> Iterator[pa.Table]:
        if split != self.split:
            yield from super().batches(split, rows, columns)
            return
        start, waiting = 0, None
        for batch in super().batches(split, columns=columns):
            kept = batch.filter(self.chosen[start : start + len(batch)])
            start += len(batch)
            waiting = kept if waiting is None else pa.concat_tables([waiting, kept])
            while len(waiting) >= rows:
                yield waiting[:rows].combine_chunks()
                waiting = waiting[rows:]
        if waiting is not None and len(waiting):
            yield waiting.combine_chunks()


def at_most(dataset: Dataset, split: str, records: int | None) -> Dataset:
    if records is None or records >= dataset.manifest.records.get(split, 0):
        return dataset
    chosen = choose(dataset.sessions(split, ["session_id"])["session_id"], records)
    counts = dataset.manifest.records | {split: records}
    manifest = dataset.manifest.model_copy(update={"records": counts})
    return Subset(dataset.folder, manifest, dataset.name, split=split, chosen=chosen)


def choose(session_ids: pa.ChunkedArray, records: int | None) -> np.ndarray:
    """[n] bool: the ids that hash lowest, and so the same ones however they are stored."""
    if records is not None and records < 1:
        raise InputError(f"The number of records to score must be 1 or more, not {records}.")
    hashes = np.concatenate([splitmix64(hash_values(chunk)) for chunk in session_ids.chunks])
    chosen = np.zeros(len(hashes), bool)
    chosen[np.argsort(hashes)[:records]] = True
    return chosen
