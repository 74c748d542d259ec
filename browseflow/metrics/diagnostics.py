"""Pooled tallies that show where a simulator goes wrong. The report draws them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from browseflow.metrics.energy import Energy
from browseflow.metrics.estimate import Floats
from browseflow.metrics.samples import Samples
from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.record import MAX_FEED

_VALUES = MAX_FEED + 1
_CALIBRATION_BINS = 200


@dataclass
class Diagnostics:
    """Sums over records. In the tallies by value (0 to 200), row 0 is logged and 1 simulated."""

    counts: Floats  # records by click count
    depths: Floats  # records by depth
    ranks: Floats  # clicks by rank
    first_clicks: Floats  # records by the position of their first click
    event_counts: Floats  # [events] `counts` for each
    depth_errors: Floats  # |mean sampled depth - depth|, by logged depth
    calibration: Floats  # [3, bins] seen items, their chances and their clicks
    distances: Floats  # [2] from samples to the log, and between samples

    @classmethod
    def empty(cls, events: int) -> Self:
        shapes = [(2, _VALUES)] * 4 + [
            (events, 2, _VALUES),
            (_VALUES,),
            (3, _CALIBRATION_BINS),
            (2,),
        ]
        return cls(*map(np.zeros, shapes))

    def add(self, samples: Samples, energy: Energy, depth_errors: np.ndarray) -> None:
        for side, (outcomes, weights) in enumerate(_sides(samples)):
            clicking = outcomes.counts > 0
            first = outcomes.positions.values[outcomes.positions.offsets[:-1][clicking]]
            self.counts[side] += np.bincount(outcomes.counts, weights, _VALUES)
            self.depths[side] += np.bincount(outcomes.depth, weights, _VALUES)
            self.ranks[side] += np.bincount(
                outcomes.ranks.values, np.repeat(weights, outcomes.counts), _VALUES
            )
            self.first_clicks[side] += np.bincount(first, weights[clicking], _VALUES)
        self.depth_errors += np.bincount(samples.logged.depth, depth_errors, _VALUES)
        self.distances += energy.to_log.sum(), energy.between.sum()

    def add_event(self, event: int, samples: Samples) -> None:
        for side, (outcomes, weights) in enumerate(_sides(samples)):
            self.event_counts[event, side] += np.bincount(outcomes.counts, weights, _VALUES)

    def add_calibration(self, chances: np.ndarray, clicked: np.ndarray) -> None:
        # Clicks are rare, so the bins are narrow near zero.
        bins = (np.sqrt(chances) * (_CALIBRATION_BINS - 1)).astype(np.int64)
        for row, weights in enumerate((None, chances, clicked)):
            self.calibration[row] += np.bincount(bins, weights, _CALIBRATION_BINS)

    @property
    def views(self) -> np.ndarray:
        """[2, 200] the records that reached each rank, from rank 1."""
        return np.flip(np.flip(self.depths[:, 1:], axis=1).cumsum(axis=1), axis=1)

    @property
    def variety(self) -> float | None:
        """How far samples are from each other, as a share of how far they are from the log.

        It is 1 when the logged outcome could be one more sample, and 0 when samples never differ.
        """
        to_log, between = self.distances
        return float(between / to_log) if to_log else None

    @classmethod
    def average(cls, parts: Sequence[Self]) -> Self:
        names = [entry.name for entry in fields(cls)]
        return cls(*(np.mean([getattr(part, name) for part in parts], axis=0) for name in names))


def _sides(samples: Samples) -> list[tuple[Outcomes, np.ndarray]]:
    return [(samples.logged, np.ones(len(samples.k))), (samples.simulated, samples.weights)]
