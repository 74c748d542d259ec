"""What the audit's predictors read at each rank. No feature here looks below its own rank."""

import numpy as np

from browseflow.audit.model import binned
from browseflow.audit.sample import AHEAD, FOLDS, Sample
from browseflow.schemas.ragged import Ragged

CROSSES = 4
CROSS_LEVELS = 1 << 16
TRAIT_LEVELS = 16
PRIOR_VIEWS = 10
TABLE_SIZE = 1_048_573  # a prime

Cross = tuple[np.ndarray, np.ndarray]  # an item attribute, and a profile attribute


def rank_levels(ranks: np.ndarray) -> np.ndarray:
    """One level for each small count, and wider ones after that."""
    return binned(ranks, np.array([0, 1, 2, 3, 4, 5, 7, 9, 13, 19, 29, 49, 99]))


def strongest_crosses(sample: Sample) -> list[Cross]:
    """The pairs of attributes by which feeds are most personalised, by chi-square."""
    first_items = sample.feeds.values[sample.feeds.offsets[:-1]]

    def strength(cross: Cross) -> float:
        cells = cross[0][first_items] % 64 * 64 + cross[1] % 64
        counts = np.bincount(cells, minlength=64 * 64).reshape(64, 64)
        counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
        return (((counts - expected) ** 2 / expected).sum() - freedom) / np.sqrt(freedom + 1)

    pairs = [(item, user) for item in sample.attributes for user in sample.profile]
    return sorted(pairs, key=strength, reverse=True)[:CROSSES]


def item_features(sample: Sample, feeds: Ragged, crosses: list[Cross]) -> list[np.ndarray]:
    """Each item's attributes, and how it suits the profile, the history and the items above."""
    rows, columns, items = feeds.rows, feeds.columns, feeds.values
    history_rows = sample.history.rows
    features = [
        (item[items] * (user.max() + 1) + user[rows]) % CROSS_LEVELS for item, user in crosses
    ]
    for attribute in sample.attributes:
        levels = attribute[items]
        keys = rows * (attribute.max() + 1) + levels
        liked = np.zeros(TABLE_SIZE, bool)
        liked_keys = history_rows * (attribute.max() + 1) + attribute[sample.history.values]
        liked[liked_keys % TABLE_SIZE] = True
        repeats = np.zeros(len(keys), np.uint8)
        for back in range(1, AHEAD + 1):
            repeats[back:] += keys[back:] == keys[:-back]
        likeness = 2 * repeats + (np.diff(keys, prepend=-1) == 0)
        features += [
            levels,
            2 * (likeness * np.intp(4) + columns.clip(0, 7) // 2) + liked[keys % TABLE_SIZE],
        ]
    # An order that follows the catalogue's, or an item shown again, can mark where filler begins.
    step = np.diff(items, prepend=0) * (columns > 0)
    shown_before = np.ones(len(items), np.intp)
    shown_before[np.unique(rows * len(sample.attributes[0]) + items, return_index=True)[1]] = 0
    return [*features, 2 * rank_levels(np.abs(step)) + (step > 0), shown_before]


def audience_fit(sample: Sample, feeds: list[Ragged]) -> list[np.ndarray]:
    """How like the record's profile and time are to those at which other users saw each item.

    This is naive Bayes, counted over the folds that the record is not in.
    """
    rows, size = sample.feeds.rows, 2 * len(sample.feeds.values) + 1
    seen = sample.feeds.columns < sample.depth[rows]
    folds = sample.folds[rows]

    def elsewhere(keys: list[np.ndarray]) -> list[np.ndarray]:
        """For each feed's keys, how often the other folds saw them in the first feed."""
        places = [key % size * FOLDS + folds for key in keys]
        counts = np.bincount(places[0][seen], minlength=size * FOLDS).reshape(size, FOLDS)
        others = ((counts @ np.ones(FOLDS, np.intp))[:, None] - counts).ravel()
        return [others[place] for place in places]

    totals = elsewhere([feed.values for feed in feeds])
    scores = [np.zeros(len(rows), np.float32) for _ in feeds]
    for trait in (sample.period, *sample.profile):
        levels = (trait % TRAIT_LEVELS)[rows]
        share = (np.bincount(levels) / len(rows))[levels]
        together = elsewhere([feed.values * TRAIT_LEVELS + levels for feed in feeds])
        for score, count, total in zip(scores, together, totals, strict=True):
            score += np.log((count / share + PRIOR_VIEWS) / (total + PRIOR_VIEWS), dtype=np.float32)
    return scores


def window_mean(values: np.ndarray, feeds: Ragged, first: int, last: int) -> np.ndarray:
    """The mean of `values` from `first` to `last` ranks below each item; NaN with none there."""
    rows, places = feeds.rows, np.arange(len(values))
    start, stop = (
        (places + shift).clip(feeds.offsets[rows], feeds.offsets[rows + 1])
        for shift in (first, last + 1)
    )
    totals = np.append(0, np.cumsum(values))
    with np.errstate(invalid="ignore"):
        return (totals[stop] - totals[start]) / (stop - start)


def with_filler(sample: Sample) -> tuple[Ragged, np.ndarray]:
    """Feeds that turn to their own filler early, and where that replaced a seen item.

    The turn comes after 0 to 7 items, whatever the depth: if it followed the depth, it would
    single out the items that made users leave.
    """
    feeds = sample.feeds
    rows, columns = feeds.rows, feeds.columns
    depth, into_filler = sample.depth[rows], columns - rows % AHEAD
    swapped = (into_filler >= 0) & (columns < depth) & (depth + into_filler < feeds.lengths[rows])
    sources = np.where(swapped, feeds.offsets[rows] + depth + into_filler, np.arange(len(rows)))
    return Ragged(feeds.values[sources], feeds.offsets), swapped
