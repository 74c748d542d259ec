"""An exact AUC over a stream of scores, with an interval that needs no sort for each replicate."""

from tempfile import SpooledTemporaryFile

import numpy as np

from browseflow.metrics.bootstrap import Bootstrap
from browseflow.metrics.estimate import Estimate

_SCORED = np.dtype([("score", np.float32), ("group", np.uint16)])
_CHUNK_BYTES = _SCORED.itemsize << 20


class Auc:
    """The chance that a clicked item outscores one that was not clicked; a tie counts half.

    An item's placement is the share of the other class that it is ordered rightly against. Both
    classes' mean placements equal the AUC, and to first order a replicate moves the AUC by the sum
    of how it moves these two means (DeLong's decomposition).
    """

    def __init__(self, bootstrap: Bootstrap) -> None:
        self._bootstrap = bootstrap
        self._positives = [np.empty(0, _SCORED)]
        # Most seen items are negatives; on a large split they wait on disk for the second pass.
        self._negatives = SpooledTemporaryFile(max_size=4 * _CHUNK_BYTES)  # noqa: SIM115

    def add(self, groups: np.ndarray, scores: np.ndarray, clicked: np.ndarray) -> None:
        scored = np.empty(len(scores), _SCORED)
        scored["score"], scored["group"] = scores, groups
        self._positives.append(scored[clicked])
        self._negatives.write(scored[~clicked].tobytes())

    def finish(self) -> Estimate:
        positives = np.concatenate(self._positives)
        levels, level_of, at_level = np.unique(
            positives["score"], return_inverse=True, return_counts=True
        )
        # Place 2i lies between levels i - 1 and i, and place 2i + 1 is level i itself.
        positives_at = np.zeros(2 * len(levels) + 1)
        positives_at[1::2] = at_level
        positives_above = len(positives) - positives_at.cumsum() + positives_at / 2

        size, negatives_at = self._bootstrap.size, np.zeros_like(positives_at)
        negative_counts, negative_wins = np.zeros((2, size))
        padded_levels = np.append(levels, np.float32(np.inf))
        with self._negatives as stored:
            stored.seek(0)
            while chunk := stored.read(_CHUNK_BYTES):
                negatives = np.frombuffer(chunk, _SCORED)
                negatives = negatives.take(
                    negatives["score"].argsort()
                )  # so searches stay in cache
                level = np.searchsorted(levels, negatives["score"])
                places = 2 * level + (padded_levels[level] == negatives["score"])
                negatives_at += np.bincount(places, minlength=len(negatives_at))
                negative_counts += np.bincount(negatives["group"], minlength=size)
                negative_wins += np.bincount(negatives["group"], positives_above[places], size)

        negatives_below = (negatives_at.cumsum() - negatives_at / 2)[1::2]
        positive_counts = np.bincount(positives["group"], minlength=size)
        positive_wins = np.bincount(positives["group"], negatives_below[level_of], size)
        by_positives = self._bootstrap.ratio(positive_wins, positive_counts * negatives_at.sum())
        by_negatives = self._bootstrap.ratio(negative_wins, negative_counts * len(positives))
        if by_positives.replicates is None or by_negatives.replicates is None:
            return Estimate(by_positives.value)
        value = float(by_positives.value or 0)
        return Estimate.of(
            value, np.clip(by_positives.replicates + by_negatives.replicates - value, 0, 1)
        )
