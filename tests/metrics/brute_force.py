"""The metrics as their definitions read, on dense vectors and with plain loops."""

from itertools import combinations

import numpy as np


def rows_of(samples):
    """(logged row, its sampled rows, feed length) for each record."""
    simulated = iter(samples.simulated.to_table().to_pylist())
    logged = samples.logged.to_table().to_pylist()
    return [
        (row, [next(simulated) for _ in range(k)], length)
        for row, k, length in zip(logged, samples.k, samples.feed_lengths, strict=True)
    ]


def slots(row, feed_length):
    clicks = list(zip(row["click_ranks"], row["click_positions"], row["click_events"], strict=True))
    actions = []
    for position in range(1, row["depth"] + 1):
        actions.append(1)
        actions += [1 + rank + 200 * (events - 1) for rank, at, events in clicks if at == position]
    return np.array(actions + [0] * (400 - len(actions)) + [row["depth"]])


def positions(row, feed_length):
    events = dict(zip(row["click_ranks"], row["click_events"], strict=True))
    return np.array([events.get(rank, 0) for rank in range(1, feed_length + 1)])


def energy(logged, sampled, feed_length, dense, power):
    y, xs, k = dense(logged, feed_length), [dense(x, feed_length) for x in sampled], len(sampled)
    to_log = sum(np.mean(x != y) ** power for x in xs)
    between = sum(np.mean(a != b) ** power for a, b in combinations(xs, 2))
    return to_log / k - between / (k * (k - 1))


def auc(scores, clicked):
    scores, clicked = np.asarray(scores), np.asarray(clicked, bool)
    margins = scores[clicked][:, None] - scores[~clicked]
    return np.mean((margins > 0) + (margins == 0) / 2)
