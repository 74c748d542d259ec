"""The rules of a `sessions` row, on their own and as a pandera schema."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from browseflow.schemas.outcome_rules import (
    OUTCOME_RULES,
    OutcomeRule,
    rows_outside,
    rows_where,
    rows_with,
)
from browseflow.schemas.outcomes import Outcomes, OutcomeSpace
from browseflow.schemas.ragged import Ragged
from browseflow.schemas.record import (
    CATEGORY,
    HISTORY_ITEMS,
    HISTORY_RECORDS,
    MAX_FEED,
    NUMBER,
    sessions_schema,
)

if TYPE_CHECKING:
    from pandera.pyarrow import DataFrameSchema

EXAMPLES = 3
COLUMNS = "sessions has the columns of the record format"
NO_NULLS = "only timestamp and profile may hold nulls"

# Rule name -> what it states, and the rows of a table that break it.
Rules = dict[str, tuple[str, Callable[[pa.Table], np.ndarray]]]


@dataclass(frozen=True)
class Violation:
    rule: str
    statement: str  # what should hold
    count: int = 1
    examples: list[str] = field(default_factory=list)  # session ids, file names or columns

    @classmethod
    def of(cls, rule: str, statement: str, names: pa.Array | pa.ChunkedArray) -> Self:
        return cls(rule, statement, len(names), [str(name) for name in names[:EXAMPLES]])

    def __str__(self) -> str:
        where = f", such as {', '.join(map(repr, self.examples))}" if self.examples else ""
        return f"{self.rule}: {self.statement} (broken by {self.count:,}{where})"


def outcome_violations(
    outcomes: Outcomes, feed_lengths: np.ndarray, space: OutcomeSpace
) -> dict[str, np.ndarray]:
    """For each of `OUTCOME_RULES` that is broken, the [n] mask of the rows that break it."""
    rules = ((name, rule) for name, rule in OUTCOME_RULES.items() if rule.applies(space))
    masks = {name: rule.broken(outcomes, feed_lengths, space) for name, rule in rules}
    return {name: mask for name, mask in masks.items() if mask.any()}


def check_sessions(table: pa.Table, space: OutcomeSpace, item_count: int) -> list[Violation]:
    """Every rule that these rows break. Wrong columns or nulls hide the remaining rules."""
    if wrong := wrong_columns(table.schema, expected_sessions(table.schema)):
        return [Violation.of("columns", COLUMNS, wrong)]
    table = table.combine_chunks()
    if (nulls := _has_nulls(table)).any():
        return [Violation.of("no_nulls", NO_NULLS, table["session_id"].filter(nulls))]
    ids = table["session_id"]
    of_contexts = [
        Violation.of(name, statement, ids.filter(rows))
        for name, (statement, broken) in _context_rules(item_count).items()
        if (rows := broken(table)).any()
    ]
    masks = outcome_violations(Outcomes.from_table(table), _lengths(table, "feed"), space)
    return of_contexts + [
        Violation.of(name, OUTCOME_RULES[name].statement, ids.filter(rows))
        for name, rows in masks.items()
    ]


def pandera_schema(space: OutcomeSpace, item_count: int) -> "DataFrameSchema":
    """The same rules, for a pandera pipeline over Arrow tables of `sessions`.

    `check_sessions` calls the rules itself, which spares each process pandera's start-up.
    """
    from pandera.pyarrow import Check, DataFrameSchema

    def check(name: str, statement: str, broken: Callable[[pa.Table], np.ndarray]) -> Check:
        return Check(lambda data: not broken(data.table).any(), name=name, error=statement)

    def has_wrong_columns(table: pa.Table) -> np.ndarray:
        return np.array(len(wrong_columns(table.schema, expected_sessions(table.schema))))

    def breaks(rule: OutcomeRule, table: pa.Table) -> np.ndarray:
        return rule.broken(Outcomes.from_table(table), _lengths(table, "feed"), space)

    rules: Rules = {"columns": (COLUMNS, has_wrong_columns), "no_nulls": (NO_NULLS, _has_nulls)}
    rules |= _context_rules(item_count)
    rules |= {
        name: (rule.statement, partial(breaks, rule))
        for name, rule in OUTCOME_RULES.items()
        if rule.applies(space)
    }
    return DataFrameSchema(checks=[check(name, *rule) for name, rule in rules.items()])


def expected_sessions(found: pa.Schema) -> pa.Schema:
    """The `sessions` schema, with whichever profile attributes `found` has."""
    profile = found.field("profile").type if found.names.count("profile") == 1 else None
    is_struct = isinstance(profile, pa.StructType)
    return sessions_schema(pa.struct(attribute_fields(profile)) if is_struct else None)


def attribute_fields(fields: "pa.StructType | list[pa.Field]") -> list[pa.Field]:
    return [pa.field(f.name, NUMBER if f.type == NUMBER else CATEGORY) for f in fields]


def wrong_columns(found: pa.Schema, expected: pa.Schema) -> pa.Array:
    """A line for each column that is missing, extra, misplaced or of another type."""
    have, want = ({f.name: f.type for f in schema} for schema in (found, expected))
    lines = [
        f"{name} is {have.get(name, 'missing')}, not {want.get(name, 'absent')}"
        for name in want | have
        if have.get(name) != want.get(name)
    ]
    if not lines and found.names != expected.names:
        lines = [f"the order is {', '.join(found.names)}"]
    return pa.array(lines, pa.string())


def _has_nulls(table: pa.Table) -> np.ndarray:
    nulls = np.zeros(table.num_rows, bool)
    for name in set(table.column_names) - {"timestamp", "profile"}:
        column = table[name]
        if column.null_count:
            nulls |= column.is_null().to_numpy()
        if pa.types.is_list(column.type) and (values := pc.list_flatten(column)).null_count:
            nulls |= rows_with(Ragged.from_arrow(column), values.is_null().to_numpy())
    return nulls


def _lengths(table: pa.Table, name: str) -> np.ndarray:
    return pc.list_value_length(table[name]).to_numpy()


def _context_rules(item_count: int) -> Rules:
    def lists(table: pa.Table, name: str) -> Ragged:
        return Ragged.from_arrow(table[name])

    return {
        "page_from_zero": ("page is 0 or more", lambda t: t["page"].to_numpy() < 0),
        "feed_length": (
            f"a feed has 1 to {MAX_FEED} items",
            lambda t: (_lengths(t, "feed") < 1) | (_lengths(t, "feed") > MAX_FEED),
        ),
        "feed_items_known": (
            "a feed holds item_index values of the items table",
            lambda t: rows_outside(lists(t, "feed"), 0, item_count - 1),
        ),
        "history_items_known": (
            "history_items holds item_index values of the items table",
            lambda t: rows_outside(lists(t, "history_items"), 0, item_count - 1),
        ),
        "history_length": (
            f"history has at most {HISTORY_ITEMS} items and {HISTORY_RECORDS} records",
            lambda t: (
                (_lengths(t, "history_items") > HISTORY_ITEMS)
                | (_lengths(t, "history_depths") > HISTORY_RECORDS)
            ),
        ),
        "history_lists_align": (
            "history_depths and history_clicks have one length",
            lambda t: _lengths(t, "history_depths") != _lengths(t, "history_clicks"),
        ),
        "history_outcomes": (
            f"an earlier record has a depth from 1 to {MAX_FEED}, and from 0 to that many clicks",
            lambda t: rows_where(
                lists(t, "history_depths"),
                lambda depth, clicks: (depth < clicks.clip(1)) | (depth > MAX_FEED) | (clicks < 0),
                lists(t, "history_clicks"),
            ),
        ),
    }
