"""Training and validation batches, streamed from Parquet."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice

import numpy as np
import pyarrow as pa

from browseflow.models.click_lists import ClickLists
from browseflow.models.features.batch import Batch
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.features.records import Catalogue, Records
from browseflow.models.features.survey import training_blocks
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.outcomes import Outcomes

VALIDATION_RECORDS = 8192
VALIDATION_BATCH = 256

Example = tuple[Batch, ClickLists]


@dataclass(frozen=True)
class Examples:
    dataset: Dataset
    featurizer: Featurizer
    catalogue: Catalogue
    device: str
    whole_feeds: bool
    largest_batch: int

    @property
    def records(self) -> int:
        return self.featurizer.vocabulary.records

    @property
    def batch_size(self) -> int:
        """Small logs get small batches, so that an epoch still has enough steps."""
        return int(np.clip(self.records // 60, 16, self.largest_batch))

    @property
    def has_validation(self) -> bool:
        return bool(self.dataset.manifest.records.get("validation"))

    def training(self, seed: int, skip: int = 0) -> Iterator[Example]:
        """Endless batches, shuffled within blocks of users. `skip` resumes after that many."""
        return (self._example(*part) for part in islice(self._shuffled(seed), skip, None))

    @cached_property
    def validation(self) -> list[Example]:
        """Evenly spaced validation records; training records where the dataset has none."""
        split = "validation" if self.has_validation else "train"
        stride = -(-self.dataset.manifest.records[split] // VALIDATION_RECORDS)
        sessions = pa.concat_tables(part[::stride] for part in self.dataset.batches(split))
        records = Records.encode(self.featurizer.vocabulary, sessions)
        outcomes, rows = Outcomes.from_table(sessions), np.arange(len(records))
        parts = np.array_split(rows, -(-len(rows) // VALIDATION_BATCH))
        return [self._example(records, outcomes, part) for part in parts]

    def _shuffled(self, seed: int) -> Iterator[tuple[Records, Outcomes, np.ndarray]]:
        for epoch in count():
            rng = np.random.default_rng([seed, epoch])
            for records, outcomes in training_blocks(self.dataset, self.featurizer.vocabulary):
                batches = -(-len(records) // self.batch_size)
                for rows in np.array_split(rng.permutation(len(records)), batches):
                    yield records, outcomes, rows

    def _example(self, records: Records, outcomes: Outcomes, rows: np.ndarray) -> Example:
        logged = outcomes.take(rows)
        depth = None if self.whole_feeds else logged.depth
        batch = self.featurizer.batch(self.catalogue, records.take(rows), self.device, depth)
        return batch, ClickLists.of(logged, self.device)
