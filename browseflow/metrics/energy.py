"""The energy score, from clicks alone: no outcome is written out as slots.

    ES = mean d(sample, logged) - mean d(sample, another sample) / 2

where d is the mismatch m of two outcomes (`linear`) or its square root (`root`).
"""

from dataclasses import dataclass

import numba
import numpy as np

from browseflow.metrics.samples import Samples
from browseflow.schemas.manifest import Distance
from browseflow.schemas.record import MAX_FEED, SLOT_COUNT

_LANES = 32  # loops of a multiple of this length run as whole vectors


@dataclass(frozen=True)
class Energy:
    root: np.ndarray  # [n] each record's score with d = sqrt(m)
    linear: np.ndarray  # [n] with d = m
    to_log: np.ndarray  # [n] mean sqrt(m) from a sample to the logged outcome
    between: np.ndarray  # [n] mean sqrt(m) between two samples
    matches: np.ndarray  # [samples] m = 0 against the logged outcome


def energy_scores(samples: Samples, distance: Distance) -> Energy:
    """m is the share that differ: of the 401 slots, or of the feed's ranks (`positions`)."""
    logged, simulated = samples.logged, samples.simulated

    def both(first: np.ndarray, second: np.ndarray, dtype: type) -> np.ndarray:
        return np.concatenate([first, second], dtype=dtype, casting="unsafe")

    sums, matches = _mismatch_sums(
        distance == "slots",
        samples.k.astype(np.int64),
        both(logged.depth, simulated.depth, np.int16),
        both(logged.counts, simulated.counts, np.int16),
        both(logged.ranks.values, simulated.ranks.values, np.uint8),
        both(logged.positions.values, simulated.positions.values, np.uint8),
        both(logged.events.values, simulated.events.values, np.uint8),
    )
    k = samples.k.astype(np.float64)
    cells = SLOT_COUNT if distance == "slots" else samples.feed_lengths.astype(np.float64)
    pairs = k * (k - 1) / 2
    to_log, between = sums[0] / k / np.sqrt(cells), sums[1] / pairs / np.sqrt(cells)
    linear = (sums[2] / k - sums[3] / pairs / 2) / cells
    return Energy(to_log - between / 2, linear, to_log, between, matches)


@numba.njit(cache=True, nogil=True)
def _mismatch_sums(
    by_slots: bool,
    k: np.ndarray,
    depths: np.ndarray,
    counts: np.ndarray,
    ranks: np.ndarray,
    positions: np.ndarray,
    events: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Sum the differing cells (slots or ranks) over every pair of each record's outcomes.

    The arrays hold the n logged outcomes, then the samples. The sums, [4, n], are of the roots to
    the log and between samples, then of the plain numbers likewise.

    Two outcomes differ in every cell where either has a click, less what they share. `grid` holds
    the clicks of the record's earlier outcomes by cell, so that each click meets all of them in a
    few vector instructions. The unsigned indices spare numba's check for negative ones.
    """
    records, most = len(k), k.max() + 1
    sums = np.zeros((4, records))
    matches = np.zeros(len(depths) - records, np.bool_)
    roots = np.sqrt(np.arange(SLOT_COUNT + 1))

    grid = np.zeros((SLOT_COUNT, most + _LANES), np.uint16)
    shared = np.zeros(most + _LANES, np.uint16)
    cells = np.empty((most, MAX_FEED), np.uint16)  # of each outcome's clicks; slots ascend
    depth = np.empty(most, np.int32)
    count = np.empty(most, np.int32)
    differing = np.empty(most, np.int32)

    sample, sample_click, logged_click = records, counts[:records].sum(), 0
    for record in range(records):
        for a in range(k[record] + 1):  # outcome 0 is the logged one
            if a == 0:
                row, first = record, logged_click
                logged_click += counts[row]
            else:
                row, first = sample, sample_click
                sample, sample_click = sample + 1, sample_click + counts[row]
            depth[a], count[a] = depths[row], counts[row]

            earlier = np.uint64((a + _LANES - 1) // _LANES * _LANES)
            shared[:earlier] = 0
            for nth in range(count[a]):
                click = np.uint64(first + nth)
                cell = np.uint64(positions[click] + nth if by_slots else ranks[click])
                value = np.uint16(ranks[click] * 256 + events[click])
                for other in range(earlier):
                    held = grid[cell, other]
                    shared[other] += np.uint16(held != 0) + np.uint16(held == value)
                grid[cell, a], cells[a, nth] = value, cell
            for b in range(a):
                differing[b] = counts[row] + count[b] - shared[b]

            if by_slots:
                # Past the end of the shorter outcome every slot differs, click or scroll.
                for b in range(a):
                    ends = depth[a] + count[a], depth[b] + count[b]
                    longer = a if ends[0] > ends[1] else b
                    inside = count[longer]
                    while inside and cells[longer, inside - 1] >= min(ends):
                        inside -= 1
                    scrolls_past = max(ends) - min(ends) - (count[longer] - inside)
                    differing[b] += scrolls_past + (depth[a] != depth[b])

            if a:
                root_sum, plain_sum = 0.0, 0
                for other in range(np.uint64(1), np.uint64(a)):
                    root_sum += roots[np.uint32(differing[other])]
                    plain_sum += differing[other]
                sums[0, record] += roots[differing[0]]
                sums[1, record] += root_sum
                sums[2, record] += differing[0]
                sums[3, record] += plain_sum
                matches[row - records] = differing[0] == 0

        for a in range(k[record] + 1):
            for nth in range(count[a]):
                grid[cells[a, nth], a] = 0
    return sums, matches
