"""The sparse representation: draw a depth, then a list of clicks within it."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from browseflow.models.click_lists import ClickLists
from browseflow.models.features.batch import Batch
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.flow.encoders import Encoders, Encoding
from browseflow.models.flow.insertion import Candidates, ListReader, Reading
from browseflow.models.flow.placement import Placement
from browseflow.models.network import Network, logit
from browseflow.models.nn.drawing import uniform
from browseflow.models.nn.layers import CountEmbedding, head
from browseflow.models.settings import Settings

# The click terms are many and noisy, and would crowd the depth out of the encoders that both share.
DEPTH_WEIGHT = 2.0
ITEM_WEIGHT = 0.5


class SparseNetwork(Network):
    """Subclasses say how the click list is learned and generated."""

    append_only: ClassVar[bool] = False

    def __init__(self, featurizer: Featurizer, settings: Settings) -> None:
        super().__init__(featurizer, settings)
        width = settings.width
        self.encoders = Encoders(featurizer, settings)
        self.slate = torch.nn.Linear(width, width, bias=False)
        self.remaining = CountEmbedding(width)
        self.stop = head(width, width, 1, logit(self.vocabulary.stop_rate))
        self.reader = ListReader(width, self.vocabulary.click_rate)
        self.placement = Placement(self.space, self.vocabulary.event_sets, self.append_only)

    @abstractmethod
    def click_loss(
        self, candidates: Candidates, logged: ClickLists, rng: np.random.Generator
    ) -> Tensor: ...

    @abstractmethod
    def sample_clicks(
        self, candidates: Candidates, lists: ClickLists, rng: np.random.Generator
    ) -> ClickLists:
        """Fill empty lists."""

    def loss(self, batch: Batch, logged: ClickLists, rng: np.random.Generator) -> Tensor:
        encoding, layout = self.encoders(batch), batch.feed_layout
        candidates = self.reader.candidates(encoding)
        stopped = layout.columns + 1 == layout.spread(logged.depth * ~logged.continues)
        clicked = layout.unpad(logged.clicked(layout.width))
        cross_entropy = partial(functional.binary_cross_entropy_with_logits, reduction="sum")
        depth_loss = cross_entropy(self.stop_logits(encoding), stopped.float())
        item_loss = cross_entropy(self.item_logits(candidates, logged), clicked.float())
        return (
            DEPTH_WEIGHT * depth_loss
            + ITEM_WEIGHT * item_loss
            + self.click_loss(candidates, logged, rng)
        )

    def item_logits(self, candidates: Candidates, logged: ClickLists) -> Tensor:
        """[T] for our auxiliary loss, by which every seen item teaches the encoders directly."""
        return candidates.logit

    def sample(self, batch: Batch, k: int, rng: np.random.Generator) -> ClickLists:
        encoding = self.encoders(batch)
        lists = self.sample_depths(encoding, k, rng)
        return self.sample_clicks(self.reader.candidates(encoding), lists, rng)

    def sample_depths(self, encoding: Encoding, k: int, rng: np.random.Generator) -> ClickLists:
        reach, lengths = self.reach(encoding), encoding.feed_lengths[:, None]
        reached = (reach[:, None] > uniform(rng, reach, len(reach), k, 1)).sum(dim=2)
        record = torch.arange(len(reach), device=reach.device).repeat_interleave(k)
        return ClickLists.empty(
            record, reached.minimum(lengths).ravel(), (reached > lengths).ravel()
        )

    def stop_logits(self, encoding: Encoding) -> Tensor:
        """[T] the hazard of leaving at each rank."""
        layout = encoding.layout
        ranks, lengths = layout.columns + 1, layout.spread(encoding.feed_lengths)
        inputs = encoding.items
        if self.space.tail_is_real:
            inputs = (
                inputs + layout.spread(self.slate(encoding.slate)) + self.remaining(lengths - ranks)
            )
        return self.settle_stops(self.stop(inputs)[:, 0], ranks, lengths)

    def reach(self, encoding: Encoding) -> Tensor:
        """[n, L + 1] P(depth >= rank), then P(continues)."""
        stays = encoding.layout.pad(torch.sigmoid(-self.stop_logits(encoding)))
        return functional.pad(stays.cumprod(dim=1), (1, 0), value=1)

    def read(self, candidates: Candidates, lists: ClickLists) -> Reading:
        reading = self.reader(candidates, lists)
        if self.append_only and not self.space.order_varies:
            last = functional.pad(lists.ranks, (1, 0)).amax(dim=1)
            return replace(reading, valid=reading.visible.columns >= reading.visible.spread(last))
        return reading

    def shorten(self, lists: ClickLists, kept: Tensor) -> ClickLists:
        """The lists as they stood, during generation, when they held only the `kept` clicks."""
        lists = lists.keep(kept)
        return lists if self.space.positions_vary else lists.with_derived_positions()
