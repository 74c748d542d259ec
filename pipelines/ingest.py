"""Pass 1: read a piece of the raw files, hash its ids, and send its rows to their buckets."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from browseflow.pipelines import side_tables, trace, values
from browseflow.pipelines.arrays import NO_TIME, distinct, hashes, mix
from browseflow.pipelines.buckets import BUCKET_BITS, scatter
from browseflow.pipelines.job import LEFT_OUT, Job, Tally
from browseflow.pipelines.log import ROLES, Log
from browseflow.pipelines.reading import Table
from browseflow.pipelines.times import plausible
from browseflow.pipelines.values import Kind
from browseflow.schemas.errors import InputError


def ingest(job: Job, shard: int) -> Tally:
    name, pieces = job.inputs[shard]
    table, log, tally = Table(pieces), job.log, Tally()
    if name == "log":
        _ingest_log(job, shard, table, tally)
        return tally
    if name == "trace":
        batches, buckets = trace.batches(log, table, tally), job.buckets
    elif name == "users":
        batches, buckets = side_tables.batches(log.profile, table, log.ids), job.buckets
    else:
        batches, buckets = side_tables.batches(log.items, table, log.ids), job.item_buckets
    with scatter(job, name, shard, buckets) as writer:
        for chunk in _chunks(batches, job.chunk_rows):
            writer.write(chunk, "visit" if name == "trace" else "id")
    return tally


def _ingest_log(job: Job, shard: int, table: Table, tally: Tally) -> None:
    # A trace has no users, so its pages first meet it in buckets of visits.
    kind, by = ("pages", "visit") if job.log.trace else ("rows", "user")
    batches = (_usable(job.log, batch, tally) for batch in table.batches(_columns(job.log)))
    item_columns = ["item_id", "item_attributes"]
    with (
        scatter(job, kind, shard, job.buckets) as rows,
        scatter(job, "shown", shard, job.item_buckets) as items,
    ):
        for chunk in _chunks((_keyed(job.log, batch) for batch in batches), job.chunk_rows):
            present = [name for name in item_columns if name in chunk.column_names]
            variant = ["variant"] if job.log.items.inline else []
            shown = chunk.select(["item", *variant, *present])
            items.write(distinct(shown, "variant" if variant else "item"), "item")
            rows.write(chunk.drop_columns(present), by)


def _columns(log: Log) -> dict[str, tuple[str, Kind]]:
    kinds = ROLES | {"user_id": log.ids, "item_id": log.ids}
    columns = {role: (column, kinds[role]) for role, column in log.roles.items()}
    if not log.trace:
        columns |= {f"event {name}": (column, values.flag) for name, column in log.events.items()}
    for group, attributes in ("item", log.items), ("profile", log.profile):
        columns |= {f"{group} {name}": (name, kind) for name, kind in attributes.inline.items()}
    if log.only:
        columns["only"] = (log.only.column, values.integer)
    return columns


def _usable(log: Log, batch: pa.Table, tally: Tally) -> pa.Table:
    """The rows that can be placed in a visit. The others are counted by their first reason."""
    tally["rows read"] += len(batch)
    needs = {}
    if log.only:
        needs[log.only.reason] = pc.equal(batch["only"], log.only.value).fill_null(False)
    if "timestamp" in log.roles:
        times = plausible(batch["timestamp"])
        batch = batch.drop_columns("timestamp").append_column("timestamp", times)
    if "session_id" in log.roles:
        needs["no session_id"] = batch["session_id"].is_valid()
    else:
        needs["no user_id"] = batch["user_id"].is_valid()
        needs["no time from 1970 to 2099"] = batch["timestamp"].is_valid()
    if "item_id" in log.roles and not log.items.inline:
        needs["no item_id"] = batch["item_id"].is_valid()
    usable = np.ones(len(batch), bool)
    for reason, met in needs.items():
        before = np.count_nonzero(usable)
        usable &= met.to_numpy()
        tally[LEFT_OUT + reason] += int(before - np.count_nonzero(usable))
    return batch if usable.all() else batch.filter(usable)


def _keyed(log: Log, batch: pa.Table) -> pa.Table:
    """The columns that every later stage works on."""
    rows = {role: batch[role] for role in log.roles}
    if "session_id" in rows:
        rows["visit"] = hashes(sessions := rows["session_id"])
        if "user_id" not in rows:
            rows["user_id"] = sessions
        elif rows["user_id"].null_count:  # marked, or visit 7 would get the history of user 7
            anonymous = pc.binary_join_element_wise("visit", sessions, ":")
            rows["user_id"] = pc.coalesce(rows["user_id"], anonymous)
    rows["user"] = hashes(rows["user_id"])
    times = rows.pop("timestamp", None)
    rows["time"] = np.full(len(batch), NO_TIME) if times is None else times.fill_null(NO_TIME)
    if "position" in rows and rows["position"].null_count:
        owner = "session_id" if "session_id" in rows else "user_id"
        example = rows[owner].filter(rows["position"].is_null())[0].as_py()
        raise InputError(
            f"{log.rows.label}: column {log.roles['position']!r} is empty in a row of {owner} "
            f"{example!r}. Give every row a position, or remove the column."
        )
    if not log.trace:
        rows["events"] = np.zeros(len(batch), np.uint8)
        for bit, name in enumerate(log.events):
            rows["events"] |= batch[f"event {name}"].to_numpy().view(np.uint8) << bit
    if log.profile.inline:
        rows["profile"] = _struct(batch, "profile", log.profile.inline)
    return pa.table(rows | _item_keys(log, batch))


def _item_keys(log: Log, batch: pa.Table) -> dict[str, pa.ChunkedArray | np.ndarray]:
    """`item` is the id's hash. With attributes in the log, `variant` is the whole row's."""
    if not log.items.inline:
        return {"item": hashes(batch["item_id"])}
    attributes = _struct(batch, "item", log.items.inline)
    row = hashes(attributes)
    ids = batch["item_id"] if "item_id" in log.roles else pa.nulls(len(batch), pa.string())
    if ids.null_count:
        ids = pc.coalesce(ids, pa.array(row).cast(pa.string()))
    item = hashes(ids)
    # Variants keep the id's top bits, so that they share its bucket with its side-table row.
    low = np.uint64(2 ** (64 - BUCKET_BITS) - 1)
    variant = item & ~low | mix(item, row) & low
    return {"item_id": ids, "item_attributes": attributes, "item": item, "variant": variant}


def _struct(batch: pa.Table, group: str, names: Mapping[str, Kind]) -> pa.ChunkedArray:
    return pa.table({name: batch[f"{group} {name}"] for name in names}).to_struct_array()


def _chunks(batches: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    for batch in filter(len, batches):
        held.append(batch)
        if sum(map(len, held)) >= rows:
            yield pa.concat_tables(held)
            held = []
    if held:
        yield pa.concat_tables(held)
