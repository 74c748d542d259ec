"""`dense-ar`: a GRU over the actions so far chooses the next: scroll, click an item, or leave."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from browseflow.models.ablations.dense import END, SCROLL, DenseNetwork, to_actions
from browseflow.models.click_lists import ClickLists
from browseflow.models.features.batch import Batch
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.flow.encoders import Encoding
from browseflow.models.neural import NeuralSimulator
from browseflow.models.nn.drawing import choose, uniform
from browseflow.models.nn.layout import Layout
from browseflow.models.settings import Settings


class NextActionNetwork(DenseNetwork):
    def __init__(self, featurizer: Featurizer, settings: Settings) -> None:
        super().__init__(featurizer, settings)
        self.gru = nn.GRU(settings.width, settings.width, batch_first=True)

    def loss(self, batch: Batch, logged: ClickLists, rng: np.random.Generator) -> Tensor:
        encoding, steps = self.encoders(batch), Layout(logged.depth + logged.counts)
        loss = encoding.items.new_zeros(())
        for rows in steps.groups:
            _, real = steps.grid(rows)
            actions = to_actions(logged.take(rows), real.shape[1] + 1)
            taken, following = actions[:, :-1] * real, actions[:, 1:]
            position = (taken == SCROLL).cumsum(dim=1)
            clicked = functional.one_hot(taken, 2 + encoding.layout.width)[:, :, 2:].cumsum(1) > 0
            logits, _ = self._next(encoding, rows, taken, position, clicked, None)
            loss = loss + functional.cross_entropy(logits[real], following[real], reduction="sum")
        return loss

    def sample(self, batch: Batch, k: int, rng: np.random.Generator) -> ClickLists:
        encoding, width = self.encoders(batch), batch.feed_layout.width
        record = torch.arange(len(batch), device=batch.feed_lengths.device).repeat_interleave(k)
        rows, lengths = torch.arange(len(record), device=record.device), batch.feed_lengths[record]
        actions = record.new_zeros(len(record), 2 * width + 1)
        actions[:, 0], reached, state = SCROLL, torch.ones_like(record), None
        used = record.new_zeros(len(record), 2 + width, dtype=torch.bool)
        for step in range(2 * width):
            taken, position = actions[rows, step, None], reached[rows, None]
            logits, state = self._next(
                encoding, record[rows], taken, position, used[rows, None, 2:], state
            )
            action = choose(logits[:, 0].softmax(dim=1), uniform(rng, rows, len(record))[rows])
            actions[rows, step + 1], used[rows, action] = action, True
            reached[rows] += action == SCROLL
            going = (action != END) & (reached[rows] <= lengths[rows])
            rows, state = rows[going], state[:, going]
            if not len(rows):
                break
        return self.decode(record, actions, reached, lengths)

    def _next(
        self,
        encoding: Encoding,
        record: Tensor,
        taken: Tensor,
        position: Tensor,
        clicked: Tensor,
        state: Tensor | None,
    ) -> tuple[Tensor, Tensor]:
        """Logits [m, S, 2 + L] of the valid actions after each of `taken` [m, S], and the state."""
        inputs = self.embed(encoding, record[:, None].expand_as(taken), taken, position)
        hidden, state = self.gru(inputs, state)
        logits = self.action_logits(encoding, record, hidden + inputs, position)
        here, ranks = (
            position[:, :, None],
            torch.arange(1, clicked.shape[2] + 1, device=taken.device),
        )
        looks_back = self.space.positions_vary | self.space.order_varies & (taken > SCROLL)
        allowed = ~clicked & ((ranks == here) | (ranks < here) & looks_back[:, :, None])
        # Leaving against scrolling is a stop logit, which the kind of log may settle.
        lengths = encoding.feed_lengths[record, None]
        settled = self.settle_stops(torch.zeros_like(logits[:, :, 0]), position, lengths)
        allowed = torch.cat([torch.stack([settled >= 0, settled <= 0], dim=2), allowed], dim=2)
        return logits.masked_fill(~allowed, -torch.inf), state


class DenseAutoregressive(NeuralSimulator):
    network_class = NextActionNetwork
