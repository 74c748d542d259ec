"""The features that every model shares."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from browseflow.models.features.batch import Batch, Fields
from browseflow.models.features.history import history_matches, history_numbers, past_numbers
from browseflow.models.features.records import FOLDS, Catalogue, Records
from browseflow.models.features.survey import (
    common_query_items,
    query_item_keys,
    survey,
    training_blocks,
)
from browseflow.models.features.vocabulary import Vocabulary, code_count
from browseflow.models.nn.layout import Layout
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.outcomes import OutcomeSpace
from browseflow.schemas.ragged import Ragged
from browseflow.schemas.record import MAX_FEED

PRIOR_EVENTS = 3.0  # a value's rates start from this many events at the overall rate
# Ranks 1, 2 to 3, 4 to 7 and so on.
_BAND_OF_COLUMN = (1 << np.log2(np.arange(1, MAX_FEED + 1)).astype(int)).astype(np.uint8)


@dataclass
class Featurizer:
    vocabulary: Vocabulary
    space: OutcomeSpace
    # Views, clicks and stops of each item code in each fold of the training users. A training
    # record reads the other folds, so that its own outcome is never among its features.
    tallies: np.ndarray  # [FOLDS, item codes, 3]
    profile_counts: np.ndarray  # [profile codes]
    rank_bands: np.ndarray  # [item codes] bit set of the bands of ranks where an id was seen

    @classmethod
    def fit(cls, dataset: Dataset) -> tuple[Self, Catalogue]:
        vocabulary = survey(dataset)
        catalogue = Catalogue.encode(vocabulary, dataset.items)
        if vocabulary.query_column is not None:
            vocabulary.query_items = common_query_items(dataset, vocabulary, catalogue)
        featurizer = cls(
            vocabulary,
            dataset.manifest.outcome_space,
            np.zeros((FOLDS, vocabulary.item_codes, 3)),
            np.zeros(vocabulary.profile_codes),
            np.zeros(vocabulary.item_codes, np.uint8),
        )
        for records, outcomes in training_blocks(dataset, vocabulary):
            seen = records.feed.head(outcomes.depth)
            codes = featurizer._feed_codes(catalogue, records, seen)
            cells = records.fold[seen.rows, None] * vocabulary.item_codes + codes
            clicked = seen.offsets[outcomes.ranks.rows] + outcomes.ranks.values - 1
            stopped = seen.offsets[1:][~outcomes.continues] - 1
            for kind, part in enumerate((cells, cells[clicked], cells[stopped])):
                tally = np.bincount(part.ravel(), minlength=FOLDS * vocabulary.item_codes)
                featurizer.tallies[:, :, kind] += tally.reshape(FOLDS, -1)
            np.bitwise_or.at(featurizer.rank_bands, codes[:, 0], _BAND_OF_COLUMN[seen.columns])
            profile_codes = records.profile_codes.ravel()
            featurizer.profile_counts += np.bincount(profile_codes, None, vocabulary.profile_codes)
        featurizer.tallies[:, 0] = featurizer.profile_counts[0] = 0
        return featurizer, catalogue

    def batch(
        self, catalogue: Catalogue, records: Records, device: str, depth: np.ndarray | None = None
    ) -> Batch:
        """With `depth`, the feeds are cut to their seen items."""
        tensor = partial(torch.as_tensor, device=device)

        def fields(codes: np.ndarray, *numbers: np.ndarray) -> Fields:
            return Fields(tensor(codes).long(), tensor(np.hstack(numbers, dtype=np.float32)))

        feed, history = records.feed, records.history_items
        shown = feed if depth is None else feed.head(depth)
        codes = self._feed_codes(catalogue, records, shown)
        history_codes = catalogue.codes[history.values]
        cells = records.fold[shown.rows, None] * self.vocabulary.item_codes + codes
        rates = self._rates.take(cells, axis=0).reshape(len(codes), -1)
        matches = history_matches(codes, shown, history_codes, history)
        summary = history_numbers(records, self.vocabulary)
        return Batch(
            profile=fields(records.profile_codes, records.profile_numbers, summary),
            history=fields(history_codes, catalogue.numbers[history.values]),
            history_layout=Layout(tensor(history.lengths)),
            past=tensor(past_numbers(records, self.vocabulary)),
            past_layout=Layout(tensor(records.history_depths.lengths)),
            feed=fields(codes, catalogue.numbers[shown.values], matches, rates),
            feed_layout=Layout(tensor(shown.lengths)),
            feed_lengths=tensor(feed.lengths),
            slate=tensor(catalogue.codes[feed.values]).long() if self.space.tail_is_real else None,
            slate_layout=Layout(tensor(feed.lengths)),
        )

    def unfamiliar(self, catalogue: Catalogue, feeds: Ragged) -> dict[str, np.ndarray]:
        codes = catalogue.codes[feeds.values]
        known = codes[:, 0] > 0
        elsewhere = self.rank_bands[codes[:, 0]] & _BAND_OF_COLUMN[feeds.columns] == 0
        return {
            "unknown_item": ~known,
            "unknown_attribute": (codes[:, 1:] == 0).any(axis=1),
            "new_rank_for_item": known & elsewhere,
            "below_longest_feed": feeds.columns >= self.vocabulary.longest_feed,
        }

    def _feed_codes(self, catalogue: Catalogue, records: Records, shown: Ragged) -> np.ndarray:
        codes = catalogue.codes[shown.values]
        if not len(pairs := self._query_items):
            return codes
        keys = query_item_keys(self.vocabulary, catalogue, records, shown)
        place = np.searchsorted(pairs, keys).clip(max=len(pairs) - 1)
        pair_codes = (code_count(self.vocabulary.items) + place) * (pairs[place] == keys)
        return np.column_stack([codes, pair_codes])

    @cached_property
    def _query_items(self) -> np.ndarray:
        return np.array(self.vocabulary.query_items, np.int64)

    @cached_property
    def _rates(self) -> np.ndarray:
        """[(FOLDS + 1) * item codes, 2] log of each code's click and stop rate over the overall."""
        total = self.tallies.sum(axis=0, keepdims=True)
        others = np.concatenate([total - self.tallies, total]).reshape(-1, 3)
        expected = others[:, :1] * [self.vocabulary.click_rate, self.vocabulary.stop_rate]
        return np.log((others[:, 1:] + PRIOR_EVENTS) / (expected + PRIOR_EVENTS)).astype(np.float32)

    def save(self, folder: Path) -> None:
        (folder / "vocabulary.json").write_text(self.vocabulary.model_dump_json(), encoding="utf-8")
        arrays = {name: getattr(self, name) for name in ("tallies", "profile_counts", "rank_bands")}
        save_file(arrays, folder / "counts.safetensors")

    @classmethod
    def load(cls, folder: Path, space: OutcomeSpace) -> Self:
        vocabulary = Vocabulary.model_validate_json((folder / "vocabulary.json").read_bytes())
        return cls(vocabulary, space, **load_file(folder / "counts.safetensors"))
