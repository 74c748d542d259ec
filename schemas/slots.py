"""The dense form of an outcome: 400 actions, padded with 0, and then the depth.

Each position from 1 to the depth is one scroll (1), followed by the clicks made there, each
written as `1 + rank + 200 * (events - 1)`.
"""

import numpy as np
import pyarrow as pa

from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.ragged import Ragged
from browseflow.schemas.record import MAX_FEED, SLOT_COUNT, SLOTS_SCHEMA

SCROLL = 1

# Row i starts with i scrolls, so that one gather lays out a whole batch.
_SCROLLS = np.tri(SLOT_COUNT, k=-1, dtype=np.int32)


def encode(outcomes: Outcomes) -> np.ndarray:
    """[n, 401] int32, for outcomes that keep the record's rules."""
    ranks = outcomes.ranks
    slots = _SCROLLS[outcomes.depth + outcomes.counts]
    # Before a click come the scrolls up to its position, and the earlier clicks.
    places = outcomes.positions.values + ranks.columns
    events = outcomes.events.values.astype(np.int32)
    slots[ranks.rows, places] = SCROLL + ranks.values.astype(np.int32) + MAX_FEED * (events - 1)
    slots[:, -1] = outcomes.depth
    return slots


def decode(slots: np.ndarray) -> Outcomes:
    """The inverse of `encode`. Slots do not hold `continues`, which comes back false."""
    rows, places = np.nonzero(slots[:, :-1] > SCROLL)
    codes = Ragged.from_lengths(slots[rows, places], np.bincount(rows, minlength=len(slots)))
    events, ranks = np.divmod(codes.values - SCROLL - 1, MAX_FEED)
    return Outcomes(
        depth=slots[:, -1].astype(np.int16),
        continues=np.zeros(len(slots), bool),
        ranks=Ragged((ranks + 1).astype(np.int16), codes.offsets),
        positions=Ragged((places - codes.columns).astype(np.int16), codes.offsets),
        events=Ragged((events + 1).astype(np.uint8), codes.offsets),
    )


def slots_table(sessions: pa.Table) -> pa.Table:
    """The `slots` rows of these sessions. A row takes 1.6 kB, so pass a few thousand at a time."""
    slots = encode(Outcomes.from_table(sessions))
    column = pa.FixedSizeListArray.from_arrays(slots.reshape(-1), SLOT_COUNT)
    return pa.Table.from_arrays([sessions["session_id"], column], schema=SLOTS_SCHEMA)
