"""Streaming passes over the training split. Only seen ranks count, never filler."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from browseflow.models.features.records import Catalogue, Records, profile_table
from browseflow.models.features.vocabulary import MAX_VALUES, MIN_COUNT, Attribute, Vocabulary
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.ragged import Ragged
from browseflow.schemas.record import MAX_FEED

BLOCK_RECORDS = 1 << 15


def training_blocks(dataset: Dataset, vocabulary: Vocabulary) -> Iterator[tuple[Records, Outcomes]]:
    fold_by = "user_id" if dataset.manifest.users >= 100 else "session_id"
    for sessions in dataset.batches("train", BLOCK_RECORDS):
        yield Records.encode(vocabulary, sessions, fold_by), Outcomes.from_table(sessions)


def survey(dataset: Dataset) -> Vocabulary:
    items = dataset.items
    views = np.zeros(items.num_rows, np.int64)
    event_sets = np.zeros(256, np.int64)
    profile_counts: dict[str, list[pa.StructArray]] = {}
    longest, shortest_continued, stops = 0, MAX_FEED + 1, 0
    for sessions in dataset.batches("train", BLOCK_RECORDS):
        feed, outcomes = Ragged.from_arrow(sessions["feed"]), Outcomes.from_table(sessions)
        views += np.bincount(feed.head(outcomes.depth).values, minlength=len(views))
        event_sets += np.bincount(outcomes.events.values, minlength=256)
        longest = max(longest, feed.lengths.max())
        shortest_continued = feed.lengths[outcomes.continues].min(initial=shortest_continued)
        stops += (~outcomes.continues).sum()
        profile = profile_table(sessions)
        for name in profile.column_names:
            profile_counts.setdefault(name, []).append(profile[name].value_counts())

    seen = np.flatnonzero(views)
    item_names = ["item_id", *items.drop_columns(["item_index", "item_id"]).column_names]
    tallies = {name: pa.concat_arrays(parts) for name, parts in profile_counts.items()}
    return Vocabulary(
        items=[Attribute.fit(name, items[name].take(seen), views[seen]) for name in item_names],
        profile=[
            Attribute.fit(name, tally.field("values"), tally.field("counts").to_numpy())
            for name, tally in tallies.items()
        ],
        event_sets=np.flatnonzero(event_sets).tolist() or [1],
        longest_feed=longest,
        shortest_continued_feed=shortest_continued,
        records=dataset.manifest.records["train"],
        click_rate=(event_sets.sum() + 0.5) / (views.sum() + 1),
        stop_rate=(stops + 0.5) / (views.sum() + 1),
    )


def query_item_keys(
    vocabulary: Vocabulary, catalogue: Catalogue, records: Records, shown: Ragged
) -> np.ndarray:
    """One integer for each shown item and its record's query; 0 if either is unknown."""
    query = records.profile_codes[shown.rows, vocabulary.query_column].astype(np.int64)
    item = catalogue.codes[shown.values, 0]
    return (query * (MAX_VALUES + 1) + item) * (query > 0) * (item > 0)


def common_query_items(dataset: Dataset, vocabulary: Vocabulary, catalogue: Catalogue) -> list[int]:
    tallies = []
    for records, outcomes in training_blocks(dataset, vocabulary):
        keys = query_item_keys(vocabulary, catalogue, records, records.feed.head(outcomes.depth))
        tallies.append(np.unique(keys[keys > 0], return_counts=True))
    keys, which = np.unique(np.concatenate([keys for keys, _ in tallies]), return_inverse=True)
    counts = np.bincount(which, np.concatenate([counts for _, counts in tallies]))
    commonest = np.argsort(-counts, kind="stable")[:MAX_VALUES]
    return np.sort(keys[commonest[counts[commonest] >= MIN_COUNT]]).tolist()
