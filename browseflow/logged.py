"""The logged side of a comparison with a samples file: a dataset's split, or a plain table."""

from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from browseflow.metrics.results import Scope
from browseflow.outcome_rows import REQUIRED, ROWS_SHOWN, read_rows
from browseflow.pipelines import values
from browseflow.pipelines.reading import TableSource, open_table
from browseflow.schemas.checksums import content_hash, row_digest
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError
from browseflow.schemas.outcomes import Outcomes, OutcomeSpace
from browseflow.schemas.record import MAX_EVENTS, MAX_FEED, OUTCOME_SCHEMA


@dataclass(frozen=True)
class Logged:
    table: pa.Table  # session_id, user_id, feed_size and the outcome columns
    space: OutcomeSpace
    scope: Scope
    has_continues: bool = True


def scope_of(dataset: Dataset, split: str) -> Scope:
    """The number of users is left at 0 for whoever reads them."""
    manifest = dataset.manifest
    return Scope(
        dataset=Path(dataset.name).resolve().name,
        source=manifest.source,
        layout=manifest.layout,
        synthetic=manifest.synthetic,
        content_hash=manifest.content_hash,
        split=split,
        records=manifest.records.get(split, 0),
        users=0,
        distance=manifest.distance,
        version=version("browseflow"),
    )


def logged_split(dataset: Dataset, split: str) -> Logged:
    columns = ["session_id", "user_id", *OUTCOME_SCHEMA.names]
    table = pa.concat_tables(
        batch.select(columns).append_column("feed_size", pc.list_value_length(batch["feed"]))
        for batch in dataset.batches(split, columns=[*columns, "feed"])
    )
    return Logged(table, dataset.manifest.outcome_space, scope_of(dataset, split))


def logged_table(source: TableSource) -> Logged:
    """A row for each session: a samples file's columns, `feed_size`, and perhaps `user_id`."""
    file = open_table(source, [*REQUIRED, "feed_size"])
    has_users = file.has("user_id")
    more = {"feed_size": values.integer} | ({"user_id": values.text} if has_users else {})
    any_events = tuple(f"event {number}" for number in range(1, MAX_EVENTS + 1))
    parts = []
    for rows in read_rows(file, more):
        rows.require_values("feed_size")
        sizes, ids = rows.table["feed_size"].to_numpy(), rows.table["session_id"]
        rows.refuse((sizes < 1) | (sizes > MAX_FEED), f"feed_size must be from 1 to {MAX_FEED}.")
        users = pc.coalesce(rows.table["user_id"], ids) if has_users else ids
        part = rows.outcomes(sizes, any_events).to_table()
        for name, column in [("session_id", ids), ("user_id", users), ("feed_size", [sizes])]:
            part = part.append_column(name, column)
        parts.append(part)
    table = pa.concat_tables(parts)

    ids, counts = pc.value_counts(table["session_id"]).flatten()
    if repeated := ids.filter(pc.greater(counts, 1))[:ROWS_SHOWN].to_pylist():
        raise InputError(
            f"{file.label} must have one row for each logged session, and has several for "
            f"{', '.join(map(repr, repeated))}. Is it the samples file?"
        )
    event_count = int(Outcomes.from_table(table).events.values.max(initial=1)).bit_length()
    scope = Scope(
        dataset=Path(file.label).name,
        source="plain table",
        layout="a row for each session",
        synthetic=False,
        content_hash=content_hash({"sessions": row_digest(table)}),
        split="all",
        records=len(table),
        users=0,
        distance="slots",
        version=version("browseflow"),
    )
    if not has_users:
        scope = replace(scope, notes=("With no user_id column, each session counts as a user.",))
    return Logged(table, OutcomeSpace(any_events[:event_count]), scope, file.has("continues"))
