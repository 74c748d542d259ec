"""The two sides of a comparison as feeds, and how far each strays from the training data."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from browseflow.feeds import Ranking, feed_rows, is_filler, read_feeds
from browseflow.models.simulator import Contexts, Simulator
from browseflow.schemas.checksums import hash_values, splitmix64
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError
from browseflow.schemas.ragged import Ragged

LOGGED = "logged"


def resolve_pair(
    dataset: Dataset, sessions: pa.Table, a: Any, b: Any
) -> tuple[list[Ranking], list[str]]:
    """Both rankings, for the same records of `sessions`, and what a reader should know of them."""
    given = [
        None if isinstance(each, str) and each == LOGGED else resolve(dataset, sessions, each)
        for each in (a, b)
    ]
    own = [ranking for ranking in given if ranking]
    records = own[0].records if own else np.arange(len(sessions))
    if own and len(unpaired := np.setxor1d(records, own[-1].records)):
        raise InputError(
            f"{len(unpaired):,} sessions are in only one of the rankings, such as "
            f"{sessions['session_id'][unpaired[0]].as_py()!r}. Both need the same sessions."
        )
    logged, notes = Ragged.from_arrow(sessions["feed"]).take(records), []
    if len(own) == 1 and not dataset.manifest.outcome_space.tail_is_real:
        # Filler was never served, so it must not make the logged feed the longer one.
        logged = logged.head(
            np.maximum(own[0].feeds.lengths, sessions["depth"].to_numpy()[records])
        )
    rankings = [ranking or Ranking(records, logged, dataset.items) for ranking in given]
    if uneven := (rankings[0].feeds.lengths != rankings[1].feeds.lengths).mean():
        notes.append(f"The two feeds differ in length for {uneven:.1%} of the records.")
    if len(records) < len(sessions):
        notes.append(
            f"The rankings cover {len(records):,} of the split's {len(sessions):,} records."
        )
    return rankings, notes


def resolve(dataset: Dataset, sessions: pa.Table, source: Any) -> Ranking:
    """From a feeds file, a frame or a ranking function."""
    if callable(source):
        feeds = Ragged.from_arrow(sessions["feed"])
        candidates = feed_rows(dataset, sessions)
        if "profile" in sessions.column_names:
            candidates = candidates.append_column("profile", sessions["profile"].take(feeds.rows))
        source = source(candidates)
        if not hasattr(source, "columns"):
            order = np.lexsort((-_scores(source, len(candidates)), feeds.rows))
            return Ranking(
                np.arange(len(feeds)), replace(feeds, values=feeds.values[order]), dataset.items
            )
    return read_feeds(source, sessions["session_id"], dataset.items)


def contexts_under(ranking: Ranking, sessions: pa.Table) -> Contexts:
    """`sessions` holds the ranking's records."""
    column = sessions.column_names.index("feed")
    return Contexts.of(
        sessions.set_column(column, "feed", ranking.feeds.to_arrow(pa.int32())), ranking.items
    )


def outside_training(
    simulator: Simulator, dataset: Dataset, sessions: pa.Table, contexts: Contexts
) -> dict[str, float]:
    """The share of a ranking's rows that is unfamiliar in each way, and in `any`."""
    logged = _placements(Ragged.from_arrow(sessions["feed"]), dataset.items)
    ranked = _placements(contexts.feeds, contexts.items)
    masks = simulator.unfamiliar(contexts)
    masks["not_served_to_record"] = ~np.isin(ranked, logged[~is_filler(dataset, sessions)])
    masks["any"] = np.any(list(masks.values()), axis=0)
    return {way: float(mask.mean()) for way, mask in masks.items()}


def _placements(feeds: Ragged, items: pa.Table) -> np.ndarray:
    """A hash of each feed item with its record."""
    used, which = np.unique(feeds.values, return_inverse=True)
    hashes = hash_values(
        items.drop_columns("item_index").take(used).to_struct_array().combine_chunks()
    )
    return splitmix64(hashes)[which] + feeds.rows.astype(np.uint64)


def _scores(returned: Any, count: int) -> np.ndarray:
    try:
        scores = np.asarray(returned, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"A ranking function must return numbers or a table: {error}") from error
    if scores.shape != (count,):
        raise InputError(f"A ranking function must score all {count:,} rows, not {scores.shape}.")
    if np.isnan(scores).any():
        raise InputError(f"The ranking function gave row {np.isnan(scores).argmax()} no score.")
    return scores
