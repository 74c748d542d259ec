"""Checking one file of sessions, with its slots, or the files of items."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from browseflow.schemas import slots
from browseflow.schemas.checksums import hash_values, row_digest
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.manifest import Manifest
from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.record import ITEM_KEYS, OUTCOME_SCHEMA, SLOT_COUNT, SLOTS_SCHEMA, SPLITS
from browseflow.schemas.rules import Violation, attribute_fields, check_sessions, wrong_columns

SESSION_ROWS = 32_768
SLOT_ROWS = 2048


@dataclass
class Findings:
    """What some files broke, and what the rules that span files need to know of their rows."""

    split: str  # or "items"
    violations: list[Violation] = field(default_factory=list)
    complete: bool = True  # false if wrong columns or nulls stopped the reading
    rows: int = 0
    digest: int = 0
    schemas: set[pa.Schema] = field(default_factory=set)
    keys: list[pa.Table] = field(default_factory=list)  # 22 bytes a record

    def add(self, table: pa.Table) -> None:
        self.rows += table.num_rows
        self.digest += row_digest(table)
        self.schemas.add(table.schema.remove_metadata())

    def flag(self, rule: str, statement: str, names: pa.Array | pa.ChunkedArray) -> None:
        if len(names):
            self.violations.append(Violation.of(rule, statement, names))


def hash_column(table: pa.Table, name: str) -> np.ndarray:
    return hash_values(table[name].combine_chunks())


def check_items(dataset: Dataset) -> Findings:
    found = Findings("items")
    for file in dataset.file_names("items"):
        for table in dataset.read(file):
            attributes = [f for f in table.schema if f.name not in ITEM_KEYS.names]
            expected = pa.schema([*ITEM_KEYS, *attribute_fields(attributes)])
            if wrong := wrong_columns(table.schema, expected):
                found.flag("item_columns", "items has the columns of the record format", wrong)
                return replace(found, complete=False)
            index = table["item_index"]
            misplaced = index.to_numpy() != found.rows + np.arange(table.num_rows)
            found.flag("item_index", "item_index counts the rows from 0", index.filter(misplaced))
            row = table.drop_columns("item_index").to_struct_array().combine_chunks()
            found.keys.append(pa.table({"item": hash_values(row)}))
            found.add(table)
    return found


def check_shard(dataset: Dataset, file: str, item_count: int) -> Findings:
    manifest = dataset.manifest
    found = Findings(file.removeprefix("sessions/").partition("-")[0])
    outcomes = []
    for table in dataset.read(file, SESSION_ROWS):
        found.violations += check_sessions(table, manifest.outcome_space, item_count)
        if any(violation.rule in ("columns", "no_nulls") for violation in found.violations):
            return replace(found, complete=False)
        found.add(table)
        found.keys.append(_keys(table))
        outcomes.append(table.select(["session_id", *OUTCOME_SCHEMA.names]))
        for rule, statement, broken in _manifest_rules(table, manifest, found.split):
            found.flag(rule, statement, table["session_id"].filter(broken))
    # Outcomes that break a rule have no slots to compare with.
    if not found.violations:
        _check_slots(dataset, file.replace("sessions/", "slots/"), outcomes, found)
    return found


def _keys(table: pa.Table) -> pa.Table:
    return pa.table(
        {
            "session": hash_column(table, "session_id"),
            "user": hash_column(table, "user_id"),
            "history": pc.list_value_length(table["history_depths"]).cast(pa.uint8(), safe=False),
            "page": table["page"],
            "continues": table["continues"],
        }
    )


def _manifest_rules(
    table: pa.Table, manifest: Manifest, split: str
) -> Iterator[tuple[str, str, np.ndarray]]:
    lengths = pc.list_value_length(table["feed"]).to_numpy()
    if manifest.tail == "filled":
        statement = "with filled tails every feed has feed_size items, or it gives the depth away"
        yield "feed_size", statement, lengths != manifest.feed_size
    else:
        yield "feed_size", "a feed has at most feed_size items", lengths > manifest.feed_size
    if len(manifest.split_cuts) == len(SPLITS) - 1:
        cuts = [-np.inf, *(round(cut.timestamp() * 1000) for cut in manifest.split_cuts), np.inf]
        start, end = cuts[SPLITS.index(split) :][:2]
        times = table["timestamp"].cast(pa.int64()).to_numpy()
        outside = (table["page"].to_numpy() == 0) & ((times < start) | (times >= end))
        yield "split_by_time", "a visit starts between its split's cut times", outside


def _check_slots(dataset: Dataset, file: str, outcomes: list[pa.Table], found: Findings) -> None:
    sessions = pa.concat_tables(outcomes or [OUTCOME_SCHEMA.empty_table()]).combine_chunks()
    statement = "slots holds the encoding of each row of sessions, in the same order"
    start = 0
    for table in dataset.read(file, SLOT_ROWS):
        if wrong := wrong_columns(table.schema, SLOTS_SCHEMA):
            return found.flag("slot_columns", "slots has the columns of the record format", wrong)
        part = sessions.slice(start, table.num_rows)
        start += table.num_rows
        if part.num_rows < table.num_rows or table["slots"].null_count:
            return found.flag("slots_match", statement, pa.array([file]))
        stored = pc.list_flatten(table["slots"]).to_numpy().reshape(-1, SLOT_COUNT)
        same = (stored == slots.encode(Outcomes.from_table(part))).all(axis=1)
        same &= pc.equal(table["session_id"], part["session_id"]).fill_null(False).to_numpy()
        found.flag("slots_match", statement, part["session_id"].filter(~same))
    if start < sessions.num_rows:
        found.flag("slots_match", statement, sessions["session_id"][start:])
    return None
