"""What a network reads: n records, with their lists packed end to end."""

from dataclasses import dataclass

from torch import Tensor

from browseflow.models.nn.layout import Layout


@dataclass(frozen=True)
class Fields:
    codes: Tensor  # [rows, attributes] 0 is unknown
    numbers: Tensor  # [rows, numbers]


@dataclass(frozen=True)
class Batch:
    profile: Fields  # [n] with the page number and statistics of the history
    history: Fields  # the items that each user clicked before, oldest first
    history_layout: Layout
    past: Tensor  # [records, numbers] depth and clicks of each user's earlier records
    past_layout: Layout
    feed: Fields  # in training the seen items, otherwise all
    feed_layout: Layout
    feed_lengths: Tensor  # [n] of the whole feeds
    # The codes of whole feeds, seen or not. None where the tails are filler.
    slate: Tensor | None
    slate_layout: Layout

    def __len__(self) -> int:
        return len(self.feed_lengths)
