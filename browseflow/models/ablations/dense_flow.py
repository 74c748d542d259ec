"""`dense-flow`: a masked discrete flow over the slots. Each is revealed in one of 32 intervals."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from browseflow.models.ablations.dense import END, MASK, SCROLL, DenseNetwork, to_actions
from browseflow.models.click_lists import ClickLists
from browseflow.models.features.batch import Batch
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.flow.encoders import Encoding
from browseflow.models.flow.sampler import INTERVALS
from browseflow.models.neural import NeuralSimulator
from browseflow.models.nn.drawing import choose, uniform
from browseflow.models.nn.layers import CountEmbedding, Transformer, head, mlp
from browseflow.models.nn.layout import Layout, gather
from browseflow.models.settings import Settings
from browseflow.schemas.record import SLOT_COUNT


class MaskedSlotNetwork(DenseNetwork):
    """Only the 2 L + 1 slots that a session can reach are modelled, and the depth slot."""

    defaults = Settings(layers=2)
    reads_unseen_items = True

    def __init__(self, featurizer: Featurizer, settings: Settings) -> None:
        super().__init__(featurizer, settings)
        width = settings.width
        self.slot = CountEmbedding(width, SLOT_COUNT)
        self.surroundings = mlp(7, width, width)
        self.transformer = Transformer(width, settings.layers, causal=False)
        self.depth_query, self.depth_key = (
            head(width, width, width),
            CountEmbedding(width, SLOT_COUNT),
        )
        self.depth_item = nn.Linear(width, width)

    def loss(self, batch: Batch, logged: ClickLists, rng: np.random.Generator) -> Tensor:
        actions = to_actions(logged, 2 * batch.feed_layout.width + 1)
        slots = torch.column_stack([actions, logged.depth + logged.continues])
        masked = uniform(rng, slots, *slots.shape) >= uniform(rng, slots, len(slots), 1)
        logits = self._logits(
            self.encoders(batch), logged.record, slots.masked_fill(masked, MASK), masked
        )
        return functional.cross_entropy(logits, slots[masked], reduction="sum")

    def sample(self, batch: Batch, k: int, rng: np.random.Generator) -> ClickLists:
        encoding = self.encoders(batch)
        record = torch.arange(len(batch), device=batch.feed_lengths.device).repeat_interleave(k)
        slots = record.new_full((len(record), 2 * batch.feed_layout.width + 2), MASK)
        revealed_in = (uniform(rng, slots, *slots.shape) * INTERVALS).long()
        draws = uniform(rng, slots, *slots.shape)
        for rows in torch.arange(len(record), device=record.device).split(256):
            for interval in range(INTERVALS):
                now, own = revealed_in[rows] == interval, slots[rows]
                if now.any():
                    chances = self._logits(encoding, record[rows], own, now).softmax(dim=1)
                    slots[rows] = own.masked_scatter(now, choose(chances, draws[rows][now]))
        return self.decode(record, slots[:, :-1], slots[:, -1], batch.feed_lengths[record])

    def _logits(self, encoding: Encoding, record: Tensor, slots: Tensor, wanted: Tensor) -> Tensor:
        """[wanted slots, 2 + L] over the actions, or for the last slot over the depths."""
        count, width = slots.shape
        actions, reached = functional.pad(slots[:, :-1], (0, 1), value=MASK), slots[:, -1:]
        places = torch.arange(width, device=slots.device).expand(count, width)
        position = places + 1 - (actions > SCROLL).cumsum(dim=1)
        known = reached > 0
        last_action = (places * (actions > END)).amax(dim=1, keepdim=True)
        first_end = places.masked_fill(actions != END, width).amin(dim=1, keepdim=True)
        numbers = [
            known.expand_as(places),
            (reached - position).asinh() * known,
            (position > reached) * known,
            (last_action - places).asinh(),
            (first_end - places).asinh(),
            places > first_end,
            (actions == MASK).float().mean(dim=1, keepdim=True).expand_as(places),
        ]
        inputs = self.embed(encoding, record[:, None].expand_as(places), actions, position)
        inputs = inputs + self.slot.table()[:width] + self.surroundings(torch.stack(numbers, dim=2))
        hidden = self.transformer(inputs.flatten(0, 1), Layout(torch.full_like(record, width)))
        hidden = hidden.view(count, width, -1)

        # Each row's wanted slots come first, so that only as many columns as needed are scored.
        order = (~wanted).to(torch.uint8).argsort(dim=1, stable=True)[:, : int(wanted.sum(1).max())]
        picked = hidden.take_along_dim(order[:, :, None], dim=1)
        logits = self.action_logits(encoding, record, picked, position.gather(1, order))
        depths = self._depth_logits(encoding, record, hidden[:, -1], last_action, first_end)
        logits = torch.where((order == width - 1)[:, :, None], depths[:, None], logits)
        return logits[wanted.gather(1, order)]

    def _depth_logits(
        self,
        encoding: Encoding,
        record: Tensor,
        hidden: Tensor,
        last_action: Tensor,
        first_end: Tensor,
    ) -> Tensor:
        """[m, 2 + L] Value d is the depth d, and the feed's length + 1 is going on."""
        items = functional.pad(encoding.layout.pad(self.depth_item(encoding.items)), (0, 0, 1, 1))
        depths = torch.arange(items.shape[1], device=record.device)
        ends = [(last_action - depths).asinh(), (first_end - depths).asinh(), depths > first_end]
        keys = gather(items, record) + self.depth_key.table()[: len(depths)]
        keys = keys + self.surroundings(functional.pad(torch.stack(ends, dim=2), (3, 1)))
        logits = (keys @ self.depth_query(hidden)[:, :, None])[:, :, 0]
        impossible = (depths == 0) | (depths > encoding.feed_lengths[record, None] + 1)
        return logits.masked_fill(impossible, -torch.inf)


class DenseFlow(NeuralSimulator):
    network_class = MaskedSlotNetwork
