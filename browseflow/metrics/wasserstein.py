"""W1 between the logged and the simulated distribution of a count, pooled over records."""

import numpy as np

from browseflow.metrics.bootstrap import Bootstrap
from browseflow.metrics.estimate import Estimate
from browseflow.schemas.record import MAX_FEED


class Histograms:
    """How often each value from 0 to 200 was logged and simulated, in each group of users."""

    def __init__(self, bootstrap: Bootstrap) -> None:
        self._bootstrap = bootstrap
        self.logged, self.simulated = np.zeros((2, bootstrap.size, MAX_FEED + 1))

    def add(
        self, groups: np.ndarray, logged: np.ndarray, simulated: np.ndarray, k: np.ndarray
    ) -> None:
        """`groups`, `logged` and `k` are [n]; `simulated` has k values for each record."""
        starts = groups * (MAX_FEED + 1)
        np.add.at(self.logged.ravel(), starts + logged, 1.0)
        np.add.at(self.simulated.ravel(), np.repeat(starts, k) + simulated, np.repeat(1 / k, k))

    def w1(self) -> Estimate:
        """The sum of the absolute differences between the two CDFs."""
        difference = self._cumulative(self.simulated - self.logged)
        observed = difference.sum(axis=0) / self._bootstrap.records.sum()
        if not self._bootstrap.intervals:
            return Estimate.of(np.abs(observed).sum(), None)
        replicates = self._resample(difference)
        return Estimate.of(
            np.abs(observed).sum(),
            np.abs(replicates).sum(axis=1),
            np.abs(replicates - observed).sum(axis=1),
        )

    def floor(self) -> Estimate:
        """Sampling noise: the mean W1 between the log and its own replicates, and their range."""
        if self._bootstrap.users < 2:
            return Estimate()
        logged = self._cumulative(self.logged)
        observed = logged.sum(axis=0) / self._bootstrap.records.sum()
        distances = np.abs(self._resample(logged) - observed).sum(axis=1)
        return Estimate.of(distances.mean(), distances if self._bootstrap.intervals else None)

    @staticmethod
    def _cumulative(histograms: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(histograms.any(axis=0)).max(initial=0)
        return histograms[:, :used].cumsum(axis=1)

    def _resample(self, sums: np.ndarray) -> np.ndarray:
        weights = self._bootstrap.weights
        return (weights @ sums) / (weights @ self._bootstrap.records)[:, None]
