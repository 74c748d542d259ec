"""The bootstrap over users: all the records of a user are resampled together."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from browseflow.metrics.estimate import Estimate

REPLICATES = 1000
MAX_GROUPS = 4096


class Bootstrap:
    """Resamplings of the users of some records; the same users always get the same ones.

    Up to 4,096 users, each is a group. More are dealt at random into 4,096 groups that are
    resampled whole, which estimates the same variance in fixed time and memory.
    """

    def __init__(
        self, user_ids: pa.Array | pa.ChunkedArray | np.ndarray | Sequence, intervals: bool = True
    ) -> None:
        ids = user_ids if isinstance(user_ids, pa.ChunkedArray | pa.Array) else pa.array(user_ids)
        users = pc.rank(ids, tiebreaker="dense").to_numpy().astype(np.int64) - 1
        self.users = int(users.max()) + 1
        self.size = min(self.users, MAX_GROUPS)
        self.groups = np.random.default_rng(0).permutation(self.users)[users] % self.size
        self.intervals = intervals and self.users > 1

    @cached_property
    def weights(self) -> np.ndarray:
        """[replicates, groups] how often each group was drawn."""
        draws = np.random.default_rng(1).integers(self.size, size=(REPLICATES, self.size))
        return np.array([np.bincount(row, minlength=self.size) for row in draws], np.float64)

    @cached_property
    def records(self) -> np.ndarray:
        """[groups] how many records each has."""
        return np.bincount(self.groups, minlength=self.size).astype(np.float64)

    def mean(self, values: np.ndarray) -> Estimate:
        """The mean of one value for each record. Pass differences for a paired interval."""
        return self.ratio(np.bincount(self.groups, values, self.size), self.records)

    def ratio(self, numerators: np.ndarray, denominators: np.ndarray) -> Estimate:
        """The ratio of two totals, each given as its sum in each group."""
        with np.errstate(invalid="ignore"):
            value = numerators.sum() / denominators.sum()
            if not self.intervals:
                return Estimate.of(value, None)
            return Estimate.of(value, (self.weights @ numerators) / (self.weights @ denominators))
