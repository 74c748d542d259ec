"""The audit's predictor: a logistic model with one weight for each level of each feature."""

from collections.abc import Sequence

import numpy as np

PASSES = 3
RIDGE = 6.0


def chance(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logit))


def fit(
    features: Sequence[np.ndarray],
    labels: np.ndarray,
    rows: np.ndarray,
    start: np.ndarray | None = None,
) -> list[np.ndarray]:
    """Weights fitted on `rows` by backfitting: an array for each feature, and last the bias.

    A feature is an [n] array of levels from 0. The weights add to the logits `start`, if given.
    """
    labels = labels[rows]
    bias = np.log((labels.sum() + 1) / ((~labels).sum() + 1)) if start is None else 0.0
    logit = np.full(len(rows), bias) if start is None else start[rows]
    weights = [np.zeros(levels.max(initial=0) + 1) for levels in features]
    columns = [levels[rows] for levels in features]
    for _ in range(PASSES):
        for levels, weight in zip(reversed(columns), reversed(weights), strict=True):
            predicted = chance(logit)
            slope = np.bincount(levels, labels - predicted, len(weight)) - RIDGE * weight
            curve = np.bincount(levels, predicted * (1 - predicted), len(weight)) + RIDGE
            step = (slope / curve).clip(-3, 3)
            weight += step
            logit += step[levels]
    return [*weights, np.array([bias])]


def logits(features: Sequence[np.ndarray], weights: Sequence[np.ndarray]) -> np.ndarray:
    """Levels that `fit` never met add nothing."""
    total = np.full(len(features[0]), weights[-1][0])
    for levels, weight in zip(features, weights[:-1], strict=True):
        total += np.append(weight, 0)[np.minimum(levels, len(weight))]
    return total


def binned(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The level of each number; NaN gets the last."""
    return np.searchsorted(np.append(edges, np.inf), values)


def quantile_edges(values: np.ndarray, bins: int = 10) -> np.ndarray:
    known = values[np.isfinite(values)]
    known = known[:: len(known) // 4096 + 1]
    return np.unique(np.quantile(known, np.arange(1, bins) / bins)) if len(known) else known
