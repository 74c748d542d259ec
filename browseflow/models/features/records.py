"""Records as NumPy arrays of codes: the step between Arrow tables and batches of tensors."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pyarrow as pa

from browseflow.models.features.vocabulary import Vocabulary, encode_table
from browseflow.schemas.checksums import hash_values
from browseflow.schemas.ragged import Ragged

FOLDS = 5


@dataclass(frozen=True)
class Catalogue:
    """The items of one table, by `item_index`."""

    codes: np.ndarray  # [items, attributes]
    numbers: np.ndarray  # [items, numbers]

    @classmethod
    def encode(cls, vocabulary: Vocabulary, items: pa.Table) -> Self:
        return cls(*encode_table(vocabulary.items, items))


@dataclass(frozen=True)
class Records:
    """The contexts of n records. Items are rows of a `Catalogue`."""

    profile_codes: np.ndarray  # [n, attributes]
    profile_numbers: np.ndarray  # [n, numbers]
    page: np.ndarray  # [n]
    fold: np.ndarray  # [n] the part of the training split that rates must leave out; FOLDS: none
    history_items: Ragged
    history_depths: Ragged
    history_clicks: Ragged
    feed: Ragged

    @classmethod
    def encode(cls, vocabulary: Vocabulary, sessions: pa.Table, fold_by: str | None = None) -> Self:
        """`fold_by` names the column that deals training records into folds."""
        fold = np.full(sessions.num_rows, FOLDS)
        if fold_by:
            fold = (hash_values(sessions[fold_by].combine_chunks()) % FOLDS).astype(np.int64)
        lists = ("history_items", "history_depths", "history_clicks", "feed")
        return cls(
            *encode_table(vocabulary.profile, profile_table(sessions)),
            sessions["page"].to_numpy(),
            fold,
            *(Ragged.from_arrow(sessions[name]) for name in lists),
        )

    def __len__(self) -> int:
        return len(self.page)

    def take(self, rows: np.ndarray) -> Self:
        parts = (getattr(self, field.name) for field in fields(self))
        taken: list = [
            part.take(rows) if isinstance(part, Ragged) else part[rows] for part in parts
        ]
        return type(self)(*taken)


def profile_table(sessions: pa.Table) -> pa.Table:
    if "profile" not in sessions.column_names:
        return sessions.select([])
    return pa.Table.from_struct_array(sessions["profile"])
