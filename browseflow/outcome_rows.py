"""Outcomes as users write them: a row each, with the optional columns left out."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from browseflow.pipelines import values
from browseflow.pipelines.reading import Table
from browseflow.schemas.errors import InputError
from browseflow.schemas.outcome_rules import OUTCOME_RULES
from browseflow.schemas.outcomes import Outcomes, OutcomeSpace
from browseflow.schemas.ragged import Ragged
from browseflow.schemas.record import MAX_FEED
from browseflow.schemas.rules import outcome_violations

REQUIRED = {"session_id": values.text, "depth": values.integer, "click_ranks": values.integer_list}
OPTIONAL = {
    "click_positions": values.integer_list,
    "click_events": values.integer_list,
    "continues": values.flag,
}
ROWS_SHOWN = 3

_HINTS = {
    "rank_from_one": " Add 1 to ranks that count from 0.",
    "position_within_depth": " A click cannot lie beyond the depth.",
}


class Rows:
    """A batch of a user's table, which can say which of its rows are wrong."""

    def __init__(self, table: pa.Table, label: str, first_row: int) -> None:
        self.table, self._label, self._first_row = table.combine_chunks(), label, first_row

    def refuse(self, bad: np.ndarray, fault: str) -> None:
        if bad.any():
            first = np.flatnonzero(bad)[:ROWS_SHOWN]
            shown = (
                f"\n  row {self._first_row + row + 1:,}: {str(cells)[:200]}"
                for row, cells in zip(first, self.table.take(first).to_pylist(), strict=True)
            )
            raise InputError(f"{self._label}: {fault} The first such rows:{''.join(shown)}")

    def require_values(self, *columns: str) -> None:
        for name in columns:
            self.refuse(self.table[name].is_null().to_numpy(), f"{name} is empty.")

    def outcomes(self, feed_lengths: np.ndarray, events: tuple[str, ...]) -> Outcomes:
        """The rows' outcomes, if all are possible sessions. An empty list cell means no clicks."""
        table = self.table
        ranks = Ragged.from_arrow(table["click_ranks"])
        plausible = Ragged(ranks.values.clip(0, MAX_FEED + 1), ranks.offsets)
        outcomes = Outcomes(
            table["depth"].to_numpy(),
            table["continues"].to_numpy()
            if "continues" in table.column_names
            else np.zeros(len(table), bool),
            ranks,
            self._lists("click_positions", plausible.running_max()),
            self._lists("click_events", Ragged(np.ones_like(ranks.values), ranks.offsets)),
        )
        broken = outcome_violations(outcomes, feed_lengths, OutcomeSpace(events))
        for rule, bad in broken.items():
            statement = OUTCOME_RULES[rule].statement
            self.refuse(bad, f"rows break the rule that {statement}.{_HINTS.get(rule, '')}")
        return outcomes

    def _lists(self, name: str, default: Ragged) -> Ragged:
        if name not in self.table.column_names:
            return default
        column = self.table[name]
        if column.null_count:
            column = pc.coalesce(column, default.to_arrow(pa.int64()))
        return Ragged.from_arrow(column)


def read_rows(table: Table, more: Mapping[str, values.Kind] | None = None) -> Iterator[Rows]:
    optional = {name: kind for name, kind in OPTIONAL.items() if table.has(name)}
    first_row = 0
    for batch in table.batches(REQUIRED | optional | dict(more or {})):
        rows = Rows(batch, table.label, first_row)
        rows.require_values("session_id", "depth")
        yield rows
        first_row += len(batch)
    if not first_row:
        raise InputError(f"{table.label} has no rows.")
