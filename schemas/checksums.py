"""Checksums of files, and a hash of rows that ignores their order and their shards.

The row hash is part of record format 1 and never changes. It is built from SplitMix64 and
multilinear hashing, and guards against accidents. Files are guarded by SHA-256.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from browseflow.schemas.ragged import Ragged

_NULL = np.uint64(0x6E756C6C6E756C6C)
_BATCH_ROWS = 8192
_SHORT_TEXT = 40  # bytes


def file_checksum(path: Path) -> str:
    """SHA-256, as `sha256sum` prints it."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 24):  # large, as each block waits its turn for the GIL
            digest.update(block)
    return digest.hexdigest()


def row_digest(table: pa.Table) -> int:
    """The sum of the rows' hashes. Add the digests of a table's shards to get the table's."""
    batches = table.to_batches(_BATCH_ROWS)
    return sum(int(hash_values(batch.to_struct_array()).sum()) for batch in batches) % 2**64


def content_hash(digests: Mapping[str, int]) -> str:
    """A dataset's hash, from the summed `row_digest` of each split's sessions and of "items"."""
    parts = {name: digest % 2**64 for name, digest in digests.items() if digest}
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def splitmix64(values: np.ndarray) -> np.ndarray:
    """Steele, Lea and Flood's mixing function, on uint64."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def hash_values(array: pa.Array) -> np.ndarray:
    """[n] uint64: a hash of each string, list or struct. A number stands for itself."""
    kind = array.type
    if pa.types.is_struct(kind):
        hashes = _hash_fields(len(array), zip(kind.names, array.flatten(), strict=True))
    elif pa.types.is_list(kind):
        lengths = _integers(pc.list_value_length(array))
        hashes = _hash_lists(Ragged.from_lengths(hash_values(array.flatten()), lengths), lengths)
    elif pa.types.is_string(kind):
        hashes = _hash_strings(array)
    elif pa.types.is_floating(kind):
        hashes = array.to_numpy(zero_copy_only=False).view(np.uint64)
    else:
        hashes = _integers(array).view(np.uint64)
    if array.null_count:
        return np.where(array.is_null().to_numpy(zero_copy_only=False), _NULL, hashes)
    return hashes


def _integers(array: pa.Array) -> np.ndarray:
    array = array.cast(pa.int64())
    return (array.fill_null(0) if array.null_count else array).to_numpy()


def _hash_fields(rows: int, fields: Iterable[tuple[str, pa.Array]]) -> np.ndarray:
    hashes = np.zeros(rows, np.uint64)
    for name, values in fields:
        salt = np.uint64(int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], "little"))
        hashes = splitmix64(splitmix64(hashes ^ salt) + hash_values(values))
    return hashes


def _hash_strings(strings: pa.StringArray) -> np.ndarray:
    text = _utf8_bytes(strings)
    lengths = text.lengths
    if lengths.min(initial=_SHORT_TEXT) < (width := lengths.max(initial=0)) <= _SHORT_TEXT:
        # Zeros add nothing to a sum, and rows of one width are summed four times as fast.
        text = _utf8_bytes(pc.ascii_rpad(strings, width, "\0"))
    return _hash_lists(text, lengths)


def _hash_lists(lists: Ragged, lengths: np.ndarray) -> np.ndarray:
    """SplitMix64 of a list's length, plus the sum of value j times the odd key j."""
    stored = lists.lengths  # longer than `lengths` where the lists are padded with zeros
    width = stored.max(initial=0)
    keys = splitmix64(np.arange(1, width + 1, dtype=np.uint64) << np.uint64(32)) | np.uint64(1)
    if (stored == width).all():
        sums = lists.values.reshape(len(lists), width) @ keys
    else:
        running = np.zeros(len(lists.values) + 1, np.uint64)
        np.cumsum(keys[lists.columns] * lists.values, out=running[1:])
        sums = np.diff(running[lists.offsets])
    return splitmix64(splitmix64(lengths.astype(np.uint64)) + sums)


def _utf8_bytes(strings: pa.StringArray) -> Ragged:
    _, offset_buffer, text = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(strings) + 1, 4 * strings.offset)
    values = np.frombuffer(text or b"", np.uint8)[offsets[0] : offsets[-1]]
    return Ragged(values, (offsets - offsets[0]).astype(np.int64))
