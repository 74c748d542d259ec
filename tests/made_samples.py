"""Random valid outcomes, and datasets of them, for testing what scores them."""

import numpy as np
import pyarrow as pa

from browseflow.metrics.samples import Samples
from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.record import OUTCOME_SCHEMA
from tests.made_datasets import catalogue, sessions, write_dataset


def random_row(rng, feed_length, click_rate=0.3, events=1):
    """Any outcome that the format allows: clicks in any order, some made further down."""
    depth = int(rng.integers(1, feed_length + 1))
    ranks = rng.permutation(np.flatnonzero(rng.random(depth) < click_rate) + 1)
    later = rng.integers(3, size=len(ranks)) * (rng.random(len(ranks)) < 0.3)
    return {
        "depth": depth,
        "continues": bool(depth == feed_length and rng.random() < 0.5),
        "click_ranks": ranks.tolist(),
        "click_positions": np.maximum.accumulate(ranks + later).clip(max=depth).tolist(),
        "click_events": rng.integers(1, 2**events, len(ranks)).tolist(),
    }


def outcomes_of(rows):
    return Outcomes.from_table(pa.Table.from_pylist(rows, OUTCOME_SCHEMA))


def random_outcomes(rng, feed_lengths, **settings):
    return outcomes_of([random_row(rng, length, **settings) for length in feed_lengths])


def random_samples(rng, records, longest=8, **settings):
    """Feeds differ in length, and records in their number of samples."""
    lengths, k = rng.integers(1, longest + 1, records), rng.integers(2, 7, records)
    logged = random_outcomes(rng, lengths, **settings)
    return Samples(logged, random_outcomes(rng, lengths.repeat(k), **settings), k, lengths)


def random_dataset(folder, records=60, events=("click",), seed=0, **fields):
    """Feeds of 5, and three records for each user."""
    rng = np.random.default_rng(seed)

    def split(name):
        rows = [
            random_row(rng, 5, events=len(events)) | {"user_id": f"{name}{i // 3}"}
            for i in range(records)
        ]
        return sessions(*rows, prefix=name)

    splits = {name: split(name) for name in ("train", "validation", "test")}
    return write_dataset(folder, splits, catalogue(), events=list(events), **fields)


def sample_rows(dataset, k=4, seed=1, split="test"):
    """The rows of a samples file."""
    rng, events = np.random.default_rng(seed), len(dataset.manifest.events)
    return [
        {"session_id": session} | random_row(rng, 5, events=events)
        for session in dataset.sessions(split)["session_id"].to_pylist()
        for _ in range(k)
    ]
