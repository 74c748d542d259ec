"""Logged outcomes beside a simulator's samples for the same records."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from browseflow.schemas.errors import InputError
from browseflow.schemas.outcomes import Outcomes

MIN_SAMPLES = 2  # the energy score compares samples with each other
MAX_SAMPLES = 1024  # and so its time grows with their square


def check_sample_count(k: int) -> None:
    if not MIN_SAMPLES <= k <= MAX_SAMPLES:
        raise InputError(f"Scoring takes {MIN_SAMPLES} to {MAX_SAMPLES} samples a record, not {k}.")


@dataclass(frozen=True)
class Samples:
    """n records. Every outcome must be a valid session for its feed."""

    logged: Outcomes  # [n]
    simulated: Outcomes  # [sum of k], record by record
    k: np.ndarray  # [n] samples of each record
    feed_lengths: np.ndarray  # [n]

    def __post_init__(self) -> None:
        check_sample_count(int(self.k.min()))
        check_sample_count(int(self.k.max()))
        records = {len(self.logged), len(self.k), len(self.feed_lengths)}
        if len(records) > 1 or len(self.simulated) != self.k.sum():
            raise InputError(
                f"{len(self.logged)} records need {self.k.sum()} samples, "
                f"and there are {len(self.simulated)}."
            )

    @cached_property
    def record(self) -> np.ndarray:
        """[samples] the record that each belongs to."""
        return np.repeat(np.arange(len(self.k)), self.k)

    @cached_property
    def weights(self) -> np.ndarray:
        """[samples] 1 / k, so that every record weighs the same."""
        return (1 / self.k)[self.record]

    @cached_property
    def seen(self) -> np.ndarray:
        """[n, greatest logged depth] whether the logged user saw the rank."""
        return np.arange(self.logged.depth.max()) < self.logged.depth[:, None]

    def record_means(self, values: np.ndarray) -> np.ndarray:
        """[samples] -> [n]."""
        return np.bincount(self.record, values, len(self.k)) / self.k

    @cached_property
    def clicked(self) -> np.ndarray:
        """For each seen rank, record by record: whether the logged user clicked it."""
        return self._at_seen_ranks(self.logged.ranks.rows, self.logged.ranks.values) > 0

    @cached_property
    def sampled_clicks(self) -> np.ndarray:
        """For each seen rank: how many of its record's samples click it."""
        ranks = self.simulated.ranks
        return self._at_seen_ranks(self.record[ranks.rows], ranks.values)

    @cached_property
    def sampled_views(self) -> np.ndarray:
        """For each seen rank: how many of its record's samples reach it."""
        width = self.seen.shape[1]
        stops = self._by_rank(self.record, np.minimum(self.simulated.depth, width))
        return stops[:, ::-1].cumsum(axis=1)[:, ::-1][self.seen]

    def of_event(self, event: int) -> "Samples":
        """The same, with only the clicks that hold this event."""
        logged, simulated = (
            outcomes.keep_clicks((outcomes.events.values >> event) & 1 == 1)
            for outcomes in (self.logged, self.simulated)
        )
        return Samples(logged, simulated, self.k, self.feed_lengths)

    def _at_seen_ranks(self, records: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        inside = ranks <= self.seen.shape[1]
        return self._by_rank(records[inside], ranks[inside])[self.seen]

    def _by_rank(self, records: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        cells = records * self.seen.shape[1] + ranks - 1
        return np.bincount(cells, minlength=self.seen.size).reshape(self.seen.shape)
