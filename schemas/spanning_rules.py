"""The rules that span a dataset's files. They work on 64-bit hashes of the ids."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from browseflow.schemas.checksums import content_hash
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.record import SPLITS
from browseflow.schemas.rules import Violation
from browseflow.schemas.shard_checks import Findings, hash_column


def spanning_violations(
    dataset: Dataset, items: Findings, shards: list[Findings]
) -> Iterator[Violation]:
    yield from _against_manifest(dataset, items, shards)
    if not items.rows or not any(shard.rows for shard in shards):
        yield Violation("not_empty", "a dataset has records and items")
        return
    if len(items.schemas) > 1 or len(set().union(*(shard.schemas for shard in shards))) > 1:
        yield Violation("same_columns", "the files of a table have the same columns")
    if repeats := len(_repeated(_keys([items], "item"))):
        yield Violation("items_unique", "no two items have the same id and attributes", repeats)
    if len(hashes := _repeated(_keys(shards, "session"))):
        counts = _find(dataset, "session_id", hashes)
        # Two different ids may share a hash.
        if ids := counts.field("values").filter(counts.field("counts").to_numpy() > 1):
            yield Violation.of("session_id_unique", "a session_id is in one record only", ids)
    yield from _user_violations(dataset, shards)
    for split in SPLITS:
        yield from _page_violations(split, [shard for shard in shards if shard.split == split])


def _against_manifest(
    dataset: Dataset, items: Findings, shards: list[Findings]
) -> Iterator[Violation]:
    records, digests = Counter[str](), Counter(items=items.digest)
    for shard in shards:
        records[shard.split] += shard.rows
        digests[shard.split] += shard.digest
    if records != Counter(dataset.manifest.records):
        found = [f"{split} has {records[split]}" for split in SPLITS]
        yield Violation("records", "the manifest counts each split's records", examples=found)
    if content_hash(digests) != dataset.manifest.content_hash:
        yield Violation("content_hash", "the rows hash to the manifest's content_hash")


def _user_violations(dataset: Dataset, shards: list[Findings]) -> Iterator[Violation]:
    users, history = _keys(shards, "user"), _keys(shards, "history")
    order = np.lexsort((history, users))
    users, history = users[order], history[order]
    starts = np.flatnonzero(np.append(True, users[1:] != users[:-1]))
    if len(starts) != dataset.manifest.users:
        yield Violation("users", "the manifest counts the users", examples=[f"{len(starts)} found"])

    earlier = np.arange(len(users)) - np.repeat(starts, np.diff(starts, append=len(users)))
    if len(hashes := users[history > earlier]):
        statement = "a record's history is no longer than its user's earlier records"
        ids = _find(dataset, "user_id", hashes).field("values")
        yield Violation.of("history_is_earlier", statement, ids)

    if dataset.manifest.split_by == "user":
        splits = [_keys([s for s in shards if s.split == split], "user") for split in SPLITS]
        if len(hashes := _repeated(np.concatenate([np.unique(users) for users in splits]))):
            ids = _find(dataset, "user_id", hashes).field("values")
            yield Violation.of("split_by_user", "a user is in one split only", ids)


def _page_violations(split: str, shards: list[Findings]) -> Iterator[Violation]:
    pages = _keys(shards, "page")
    continued = pages[_keys(shards, "continues").astype(bool)]
    if not np.array_equal(np.sort(continued + 1), np.sort(pages[pages > 0])):
        statement = "each record that continues has a next page in its split, and no other has"
        yield Violation("pages_follow", statement, examples=[split])


def _keys(parts: list[Findings], name: str) -> np.ndarray:
    columns = [keys[name].to_numpy() for part in parts for keys in part.keys]
    return np.concatenate(columns) if columns else np.empty(0, np.uint64)


def _repeated(hashes: np.ndarray) -> np.ndarray:
    hashes = np.sort(hashes)
    return hashes[1:][hashes[1:] == hashes[:-1]]


def _find(dataset: Dataset, column: str, hashes: np.ndarray) -> pa.StructArray:
    """The ids behind these hashes, each with its number of records."""
    found = [
        table.filter(np.isin(hash_column(table, column), hashes))
        for file in dataset.file_names("sessions")
        for table in dataset.read(file, columns=[column])
    ]
    return pa.concat_tables(found)[column].value_counts()
