"""Small NumPy and Arrow steps that several stages share."""

import numpy as np
import pyarrow as pa

from browseflow.schemas.checksums import hash_values, splitmix64
from browseflow.schemas.ragged import Ragged

NO_TIME = np.iinfo(np.int64).max  # sorts last


def hashes(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """[n] uint64, by the record format's fixed hash."""
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    return np.concatenate([np.empty(0, np.uint64), *map(hash_values, chunks)])


def mix(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """One hash from a hash and other 64-bit values."""
    for other in others:
        first = splitmix64(first ^ other.view(np.uint64))
    return first


def changes(*columns: np.ndarray) -> np.ndarray:
    """[n] whether a row differs from the one before. The first row does."""
    changed = np.zeros(len(columns[0]), bool)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def run_starts(opens: np.ndarray) -> np.ndarray:
    """[n] for each row, the latest row so far at which `opens` holds."""
    return np.maximum.accumulate(np.where(opens, np.arange(len(opens)), 0))


def spans(starts: np.ndarray, lengths: np.ndarray) -> Ragged:
    """Row i counts from `starts[i]`, for `lengths[i]` values."""
    shift = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return Ragged.from_lengths(np.arange(len(shift)) + shift, lengths)


def distinct(table: pa.Table, key: str) -> pa.Table:
    """One row for each value of a column, in its order."""
    keys, rows = table[key].to_numpy(), np.arange(len(table))
    # Most repeats meet their twin in a small table, which spares the sort most of its rows.
    slots, holders = keys.astype(np.uint16), np.empty(1 << 16, np.int64)
    holders[slots] = rows
    holder = holders[slots]
    rows = np.flatnonzero((holder == rows) | (keys[holder] != keys))
    order = rows[np.argsort(keys[rows])]
    return table.take(order[changes(keys[order])])


def fields(column: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    """A struct column's fields by name."""
    return dict(zip(column.type.names, column.flatten(), strict=True))
