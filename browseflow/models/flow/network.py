"""BrowseFlow (Pang et al., arXiv 2610.41374): clicks are inserted as s runs from 0 to 1."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from browseflow.models.click_lists import ClickLists
from browseflow.models.features.batch import Batch
from browseflow.models.flow.insertion import Candidates
from browseflow.models.flow.sampler import insert_clicks
from browseflow.models.flow.sparse import SparseNetwork
from browseflow.models.network import Beliefs
from browseflow.models.neural import NeuralSimulator
from browseflow.models.nn.drawing import uniform
from browseflow.models.nn.layout import gather

CORRUPTIONS = 2  # for each encoding
ITEMS_AT_ONCE = 1 << 15


class BrowseFlowNetwork(SparseNetwork):
    def rate(self, logits: Tensor, s: Tensor) -> Tensor:
        """p / (1 - p s), with p = sigmoid(logits): the exact rate of an independent click.

        The network then has to learn only how clicks depend on each other.
        """
        return ((-logits).exp() + (1 - s)).reciprocal()

    def corrupt(
        self, lists: ClickLists, s: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """[m, C] which clicks are kept, and how often each counts as a target."""
        kept = lists.present & (uniform(rng, s, *lists.ranks.shape) < s[:, None])
        return kept, (lists.present & ~kept).long()

    def item_logits(self, candidates: Candidates, logged: ClickLists) -> Tensor:
        """The rates at s = 0 on the empty list, which a uniform s would almost never train."""
        if self.append_only:
            return super().item_logits(candidates, logged)
        empty = ClickLists.empty(logged.record, logged.depth, logged.continues)
        return self.read(candidates, empty).weights[:, 0]

    def click_loss(
        self, candidates: Candidates, logged: ClickLists, rng: np.random.Generator
    ) -> Tensor:
        """(1 - s) λ - R log λ - Σ log π(z*), over the R missing clicks z*.

        An item's rate is λ π(item), so its log holds both log λ and the first factor of π.
        """
        count = len(logged)
        copies = torch.arange(CORRUPTIONS * count, device=logged.depth.device)
        s = (copies // count + uniform(rng, copies, len(copies))) / CORRUPTIONS
        logged = logged.take(copies % count)
        kept, targets = self.corrupt(logged, s, rng)
        reading = self.read(candidates, self.shorten(logged, kept))

        visible = reading.visible
        rates = self.rate(reading.logits(s), visible.spread(s))
        loss = ((1 - s) * visible.sum(rates * reading.valid)).sum()
        if targets.any():
            rows, places = targets.nonzero().repeat_interleave(targets[targets > 0], dim=0).T
            click, gap = logged.clicks[rows, places], kept.cumsum(dim=1)[rows, places]
            chosen = self.placement.select(reading, rows, click[:, 0], s[rows])
            loss = loss - gather(rates, visible.starts[rows] + chosen.rank - 1).log().sum()
            loss = loss - self.placement.log_probability(candidates, chosen, gap, click)
        return loss / CORRUPTIONS

    def sample_clicks(
        self, candidates: Candidates, lists: ClickLists, rng: np.random.Generator
    ) -> ClickLists:
        return insert_clicks(self, candidates, lists, rng)

    def beliefs(self, batch: Batch) -> Beliefs | None:
        """At s = 0 on the empty list, an item's rate is its click probability given the depth.

        That is averaged over the model's own depths at or below the item.
        """
        encoding, layout = self.encoders(batch), batch.feed_layout
        candidates, reach = self.reader.candidates(encoding), self.reach(encoding)
        records = torch.arange(len(batch), device=reach.device)
        depth = torch.cat([layout.columns + 1, layout.lengths])
        endings = ClickLists.empty(
            torch.cat([layout.rows, records]),
            depth,
            torch.arange(len(depth), device=reach.device) >= len(layout.rows),
        )
        chances = torch.cat([layout.unpad(-reach.diff(dim=1)), reach[records, layout.lengths]])
        if self.space.depth_varies:
            chances = chances.clamp(min=1e-30)

        event_count = len(self.space.events)
        totals = reach.new_zeros(len(layout.rows), 2 + event_count)
        for rows in chances.nonzero()[:, 0].split(2 * ITEMS_AT_ONCE // (layout.width + 1)):
            reading = self.read(candidates, endings.take(rows))
            visible = reading.visible
            click = reading.weights[:, :1].sigmoid()
            events = (
                click * self.placement.event_chances(reading.hidden) if event_count > 1 else click
            )
            weighted = functional.pad(torch.cat([click, events], dim=1), (1, 0), value=1)
            items = visible.spread(layout.starts[reading.lists.record]) + visible.columns
            totals.index_add_(0, items, weighted * visible.spread(chances[rows])[:, None])
        given_seen = layout.pad(totals[:, 1:] / totals[:, :1])
        return Beliefs(reach, given_seen[:, :, 0], given_seen[:, :, 1:])


class BrowseFlow(NeuralSimulator):
    network_class = BrowseFlowNetwork
    generates_events = True
