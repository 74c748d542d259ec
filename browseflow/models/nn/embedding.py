"""The shared features as vectors: one for each user, history item and feed item."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from browseflow.models.features.batch import Batch
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.features.history import HISTORY_NUMBERS
from browseflow.models.features.vocabulary import Attribute
from browseflow.models.nn.layers import CountEmbedding, mlp
from browseflow.models.nn.layout import gather
from browseflow.models.settings import Settings


class CodeEmbedding(nn.Module):
    """The sum of a row's attribute vectors.

    Training drops a value the more often the less evidence there is for it. That keeps rare ids
    from being memorised, and teaches the model what to do with unknown ones.
    """

    trust: Tensor

    def __init__(self, evidence: np.ndarray, sizes: list[int], settings: Settings) -> None:
        """`sizes` counts each attribute's known values."""
        super().__init__()
        trust = torch.tensor(evidence / (evidence + settings.doubt), dtype=torch.float32)
        self.register_buffer("trust", trust, persistent=False)
        # Products of small vectors learn slowly, so attributes with few values start large. Ids
        # start near 0, where their random part does no harm.
        values = torch.tensor([1, *sizes]).repeat_interleave(torch.tensor([1, *sizes]))
        scale = 0.6 * (30 / values).clamp(max=1).sqrt() * trust**2
        self.vectors = nn.Parameter(torch.randn(len(trust), settings.width) * scale[:, None])

    def forward(self, codes: Tensor) -> Tensor:
        if not codes.numel():
            return self.vectors.new_zeros(len(codes), self.vectors.shape[1])
        weights = self.trust[codes]
        if self.training:
            weights = (torch.rand_like(weights) < weights).float()
        return functional.embedding_bag(codes, self.vectors, mode="sum", per_sample_weights=weights)


@dataclass(frozen=True)
class Embedded:
    user: Tensor  # [n, D] profile, page and history statistics
    history: Tensor  # [history items, D]
    items: Tensor  # [T, D] each feed item, crossed with its user; knows nothing of its neighbours
    slate: Tensor  # [n, D] the whole feed and its length; 0 where the tails are filler


class Embedding(nn.Module):
    def __init__(self, featurizer: Featurizer, settings: Settings) -> None:
        super().__init__()
        vocabulary, width = featurizer.vocabulary, settings.width
        # Evidence is counted in expected clicks, so that one setting suits rare and common events.
        item_evidence = featurizer.tallies[:, :, 0].sum(axis=0) * vocabulary.click_rate
        user_clicks = min(vocabulary.click_rate / vocabulary.stop_rate, 1)
        item_sizes, user_sizes = (
            [attribute.size - 1 for attribute in attributes]
            for attributes in (vocabulary.items, vocabulary.profile)
        )
        item_sizes.append(len(vocabulary.query_items))
        self.item_codes = CodeEmbedding(item_evidence, item_sizes, settings)
        self.user_codes = CodeEmbedding(
            featurizer.profile_counts * user_clicks, user_sizes, settings
        )
        self.user_numbers = mlp(_numbers(vocabulary.profile) + HISTORY_NUMBERS, width, width)
        self.history_numbers = nn.Linear(_numbers(vocabulary.items) + 1, width)
        self.item_numbers = nn.Linear(feed_numbers(featurizer), width)
        self.rank = CountEmbedding(width)
        self.length = CountEmbedding(width)
        self.taste = nn.Linear(width, width)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, batch: Batch) -> Embedded:
        profile, feed, history = batch.profile, batch.feed_layout, batch.history_layout
        user = self.dropout(self.user_codes(profile.codes)) + self.user_numbers(profile.numbers)
        age = history.spread(history.lengths) - history.columns
        numbers = torch.cat([batch.history.numbers, age[:, None].rsqrt()], dim=1)
        clicked = self.item_codes(batch.history.codes) + self.history_numbers(numbers)
        item = self.dropout(self.item_codes(batch.feed.codes)) + self.item_numbers(
            batch.feed.numbers
        )
        items = (
            item * feed.spread(1 + self.taste(user)) + feed.spread(user) + self.rank(feed.columns)
        )
        return Embedded(user, clicked, items, self._slate(batch, user))

    def _slate(self, batch: Batch, user: Tensor) -> Tensor:
        if batch.slate is None:
            return torch.zeros_like(user)
        codes = batch.slate.flatten()
        total = functional.embedding_bag(
            codes,
            self.item_codes.vectors.detach(),
            batch.slate_layout.starts * batch.slate.shape[1],
            mode="sum",
            per_sample_weights=gather(self.item_codes.trust, codes),
        )
        return total / batch.feed_lengths[:, None] + self.length(batch.feed_lengths)


def feed_numbers(featurizer: Featurizer) -> int:
    """An item's own numbers, a history match for each attribute, and two rates for each code."""
    attributes = featurizer.vocabulary.items
    codes = len(attributes) + bool(featurizer.vocabulary.query_items)
    return _numbers(attributes) + len(attributes) + 2 * codes


def _numbers(attributes: list[Attribute]) -> int:
    return sum(attribute.quantiles is not None for attribute in attributes)
