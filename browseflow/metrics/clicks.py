"""The figures for one kind of click: how many a record gets, and which items get them."""

import numpy as np

from browseflow.metrics.auc import Auc
from browseflow.metrics.bootstrap import Bootstrap
from browseflow.metrics.estimate import Estimate
from browseflow.metrics.samples import Samples
from browseflow.metrics.wasserstein import Histograms

CLICK_KEYS = ("count_w1", "count_w1_floor", "auc_sampled", "auc", "perplexity")

# One outcome that a model called impossible would otherwise make its whole loss infinite.
SMALLEST_PROBABILITY = 1e-9


def log_loss(probabilities: np.ndarray) -> np.ndarray:
    return -np.log(np.clip(probabilities.astype(np.float64), SMALLEST_PROBABILITY, 1))


class ClickScorer:
    def __init__(self, bootstrap: Bootstrap) -> None:
        self._bootstrap = bootstrap
        self._counts = Histograms(bootstrap)
        self._sampled_auc, self._auc = Auc(bootstrap), Auc(bootstrap)
        self._losses, self._items = np.zeros((2, bootstrap.size))

    def add(self, groups: np.ndarray, samples: Samples, chances: np.ndarray | None) -> None:
        """`groups` is [n]; `chances`, from a model, has a probability for each seen rank."""
        self._counts.add(groups, samples.logged.counts, samples.simulated.counts, samples.k)
        depth, clicked = samples.logged.depth, samples.clicked
        item_groups = np.repeat(groups, depth)
        shares = samples.sampled_clicks / np.repeat(samples.k, depth)
        self._sampled_auc.add(item_groups, shares, clicked)
        if chances is not None:
            self._auc.add(item_groups, chances, clicked)
            losses = log_loss(np.where(clicked, chances, 1 - chances))
            self._losses += np.bincount(item_groups, losses, self._bootstrap.size)
            self._items += np.bincount(groups, depth, self._bootstrap.size)

    def finish(self) -> dict[str, Estimate]:
        loss = self._bootstrap.ratio(self._losses, self._items)
        perplexity = Estimate.of(
            np.nan if loss.value is None else np.exp(loss.value),
            None if loss.replicates is None else np.exp(loss.replicates),
        )
        counts = self._counts
        figures = counts.w1(), counts.floor(), self._sampled_auc.finish(), self._auc.finish()
        return dict(zip(CLICK_KEYS, (*figures, perplexity), strict=True))
