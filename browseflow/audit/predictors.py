"""Fitting the audit's stop predictors, each on other users than it then predicts."""

from dataclasses import dataclass

import numpy as np

from browseflow.audit.features import (
    audience_fit,
    item_features,
    rank_levels,
    strongest_crosses,
    window_mean,
    with_filler,
)
from browseflow.audit.model import binned, fit, logits, quantile_edges
from browseflow.audit.sample import AHEAD, FOLDS, Sample
from browseflow.schemas.ragged import Ragged
from browseflow.schemas.record import MAX_FEED

FEW_LEVELS = 256


@dataclass(frozen=True)
class Stops:
    """A value for each seen rank of the sample. Predictions are logits of leaving there."""

    records: np.ndarray
    left: np.ndarray
    swapped: np.ndarray  # whether `on_filler` read filler at this rank
    so_far: np.ndarray
    on_filler: np.ndarray
    with_length: np.ndarray
    with_items_below: np.ndarray


def predict_stops(sample: Sample, feed_size: int) -> Stops:
    """One fold learns to tell seen items from the rest, the next to predict stops from that."""
    feeds, crosses = sample.feeds, strongest_crosses(sample)
    rows, ranks = feeds.rows, feeds.columns + 1
    seen = ranks <= sample.depth[rows]
    left = (ranks == sample.depth[rows]) & ~sample.continues[rows]
    folds = sample.folds[rows]

    altered, swapped = with_filler(sample)
    real, filler = (item_features(sample, each, crosses) for each in (feeds, altered))
    fits = audience_fit(sample, [feeds, altered])
    for features, values in zip((real, filler), fits, strict=True):
        features.append(binned(values, quantile_edges(fits[0], 16)))
    # Ids and other features of many levels would overfit; they enter through the realness score.
    coarse = [index for index, levels in enumerate(real) if levels.max() < FEW_LEVELS]
    rank = np.where(ranks == feed_size, 0, rank_levels(ranks))
    context = [levels[rows] for levels in sample.profile + sample.past if levels.max() < FEW_LEVELS]
    has_below = ranks < sample.lengths[rows]
    # Each is listed twice, which halves its ridge.
    remaining = [[rank_levels(size - ranks)] * 2 for size in (feed_size, sample.lengths[rows])]

    predictions = np.zeros((4, len(rows)))
    for fold in range(FOLDS):
        # The rank is fitted and then left out, so that the score speaks of the item alone.
        weights = fit([*real, rank], seen, np.flatnonzero(folds == (fold + 1) % FOLDS))
        del weights[-2]
        realness = logits(real, weights)
        above = _windows(realness, feeds, [(0, 0), (-2, 0), (-MAX_FEED, 0)])
        above_filler = _windows(logits(filler, weights), feeds, [(0, 0), (-2, 0), (-MAX_FEED, 0)])
        edges = list(map(quantile_edges, above))
        so_far, on_filler = (
            [*context, *(items[i] for i in coarse), *map(binned, scores, edges), rank]
            for items, scores in ((real, above), (filler, above_filler))
        )
        ahead = _windows(realness, feeds, [(1, 1), (1, 3), (1, AHEAD)])
        below = [binned(x, quantile_edges(x, 16)) for x in (*ahead, ahead[1] - above[1])]

        train = np.flatnonzero(seen & (folds == (fold + 2) % FOLDS))
        weights = fit(so_far, left, train)
        base = logits(so_far, weights)
        # Both get a second fit, so that only knowing the length can set them apart.
        first, second = (base + logits(x, fit(x, left, train, base)) for x in remaining)
        third = second + has_below * logits(
            below, fit(below, left, train[has_below[train]], second)
        )
        found = np.stack([first, first - base + logits(on_filler, weights), second, third])
        predictions[:, folds == fold] = found[:, folds == fold]
    return Stops(rows[seen], left[seen], swapped[seen], *predictions[:, seen])


def _windows(values: np.ndarray, feeds: Ragged, spans: list[tuple[int, int]]) -> list[np.ndarray]:
    return [window_mean(values, feeds, first, last) for first, last in spans]
