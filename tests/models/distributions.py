"""Small distributions over outcomes, written out in full."""

from collections import Counter

import numpy as np

from browseflow.models.simulator import Contexts
from tests.made_datasets import catalogue, sessions, write_dataset


def frequencies(outcomes):
    """(depth, continues, ((rank, position), ...)) -> share"""
    keys = Counter(
        (
            row["depth"],
            row["continues"],
            tuple(zip(row["click_ranks"], row["click_positions"], strict=True)),
        )
        for row in outcomes.to_table().to_pylist()
    )
    return {key: count / len(outcomes) for key, count in keys.items()}


def total_variation(first, second):
    return sum(abs(first.get(key, 0) - second.get(key, 0)) for key in first | second) / 2


def record(feed, depth, continues, clicks):
    return {
        "feed": list(feed),
        "depth": depth,
        "continues": continues,
        "click_ranks": [rank for rank, _ in clicks],
        "click_positions": [position for _, position in clicks],
        "click_events": [1] * len(clicks),
    }


def dataset_of(folder, records, items=5, **manifest):
    """The last fifth of the records is for validation."""
    cut = len(records) * 4 // 5
    splits = {"train": sessions(*records[:cut]), "validation": sessions(*records[cut:], prefix="v")}
    return write_dataset(folder, splits, catalogue(items), **manifest)


def drawn_from(distribution, count, feed):
    outcomes = list(distribution)
    picks = np.random.default_rng(0).choice(len(outcomes), count, p=list(distribution.values()))
    return [record(feed, *outcomes[pick]) for pick in picks]


def contexts_of(dataset, *feeds):
    return Contexts.of(sessions(*({"feed": list(feed)} for feed in feeds)), dataset.items)
