"""What users did with their feeds, and which outcomes a given log can hold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from browseflow.schemas.ragged import Ragged
from browseflow.schemas.record import OUTCOME_SCHEMA


@dataclass(frozen=True)
class Outcomes:
    """Logged or simulated outcomes. The three click lists share their offsets."""

    depth: np.ndarray  # [n]
    continues: np.ndarray  # [n] bool
    ranks: Ragged  # 1-based, in click order
    positions: Ragged
    events: Ragged  # bit sets

    @classmethod
    def from_table(cls, table: pa.Table | pa.RecordBatch) -> Self:
        depth, continues, *clicks = (table[name] for name in OUTCOME_SCHEMA.names)
        return cls(
            depth.to_numpy(zero_copy_only=False),
            continues.to_numpy(zero_copy_only=False),
            *map(Ragged.from_arrow, clicks),
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Outcomes"]) -> Self:
        return cls.from_table(pa.concat_tables([part.to_table() for part in parts]))

    def __len__(self) -> int:
        return len(self.depth)

    @property
    def counts(self) -> np.ndarray:
        """The number of clicks in each outcome."""
        return self.ranks.lengths

    def take(self, rows: np.ndarray) -> Self:
        clicks = (part.take(rows) for part in (self.ranks, self.positions, self.events))
        return type(self)(self.depth[rows], self.continues[rows], *clicks)

    def keep_clicks(self, mask: np.ndarray) -> Self:
        clicks = (part.keep(mask) for part in (self.ranks, self.positions, self.events))
        return type(self)(self.depth, self.continues, *clicks)

    def to_table(self) -> pa.Table:
        columns = [
            pa.array(self.depth).cast(pa.int16()),
            pa.array(self.continues, pa.bool_()),
            self.ranks.to_arrow(pa.int16()),
            self.positions.to_arrow(pa.int16()),
            self.events.to_arrow(pa.uint8()),
        ]
        return pa.Table.from_arrays(columns, schema=OUTCOME_SCHEMA)


@dataclass(frozen=True)
class OutcomeSpace:
    """Which outcomes are possible in a dataset. Simulators ask this, never the manifest."""

    events: tuple[str, ...] = ("click",)
    depth_varies: bool = True  # otherwise the depth is the feed's length
    positions_vary: bool = True  # otherwise a position is the running maximum of the ranks
    order_varies: bool = True  # otherwise clicks come in feed order
    tail_is_real: bool = True  # otherwise stopping must not depend on items further down

    def observe(self, outcomes: Outcomes) -> Outcomes:
        """Fully known outcomes, with the order and positions that this log would have kept."""
        if not self.order_varies:
            order = np.lexsort((outcomes.ranks.values, outcomes.ranks.rows))
            lists = (outcomes.ranks, outcomes.positions, outcomes.events)
            in_order = (Ragged(part.values[order], part.offsets) for part in lists)
            outcomes = Outcomes(outcomes.depth, outcomes.continues, *in_order)
        if not self.positions_vary:
            outcomes = replace(outcomes, positions=outcomes.ranks.running_max())
        return outcomes
