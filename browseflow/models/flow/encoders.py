"""Encode once: one Transformer reads the history, a causal one the feed."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from browseflow.models.features.batch import Batch
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.features.history import PAST_NUMBERS
from browseflow.models.nn.embedding import Embedded, Embedding
from browseflow.models.nn.layers import Attention, Recurrence, Transformer
from browseflow.models.nn.layout import Layout, gather, join
from browseflow.models.settings import Settings


@dataclass(frozen=True)
class Encoding:
    items: Tensor  # [T, D] depends on no item further down, so any depth's view is a prefix
    layout: Layout
    slate: Tensor  # [n, D] the whole feed; 0 where the tails are filler
    feed_lengths: Tensor  # [n]


class Encoders(nn.Module):
    def __init__(self, featurizer: Featurizer, settings: Settings) -> None:
        super().__init__()
        width = settings.width
        self.embedding = Embedding(featurizer, settings)
        self.past = nn.Linear(PAST_NUMBERS, width)
        self.history = Transformer(width, 1, causal=False)
        self.history_norm = nn.LayerNorm(width)
        self.summary = nn.Linear(width, width)
        self.recall = Attention(width)
        self.recent = Recurrence(width)
        self.feed = Transformer(width, settings.layers, causal=True)

    def forward(self, batch: Batch) -> Encoding:
        embedded, layout = self.embedding(batch), batch.feed_layout
        history, among = history_tokens(batch, embedded, self.past)
        history = self.history_norm(self.history(history, among))
        summary = self.summary(gather(history, among.starts))
        items = embedded.items + layout.spread(summary) + self.recent(embedded.items, layout)
        items = items + self.recall(items, layout, history, among)
        return Encoding(self.feed(items, layout), layout, embedded.slate, batch.feed_lengths)


def history_tokens(batch: Batch, embedded: Embedded, past: nn.Module) -> tuple[Tensor, Layout]:
    """For each record: the user, then their earlier records, then the items that they clicked."""
    return join(
        (embedded.user, Layout(torch.ones_like(batch.feed_lengths))),
        (past(batch.past), batch.past_layout),
        (embedded.history, batch.history_layout),
    )
