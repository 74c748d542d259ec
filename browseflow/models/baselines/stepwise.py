"""Simulators that go down the feed: at each item, click or skip, then stay or leave."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from browseflow.models.click_lists import ClickLists
from browseflow.models.features.batch import Batch
from browseflow.models.network import Beliefs, Network, logit
from browseflow.models.nn.drawing import uniform
from browseflow.models.nn.layers import scan
from browseflow.models.nn.layout import gather

PATHS = 16  # of clicks, over which a record's probabilities are averaged


@dataclass(frozen=True)
class Start:
    state: Tensor  # [n, S] before the first item
    items: Tensor  # [T, D] all that does not depend on this page's clicks
    penalty: Tensor | float = 0.0  # the model's own addition to the training loss


class StepwiseNetwork(Network):
    """A subclass defines a state, how it responds to an item, and how the response changes it."""

    @property
    def base_logits(self) -> list[float]:
        """Where `respond` should start from."""
        return [logit(self.vocabulary.click_rate), *[logit(self.vocabulary.stop_rate)] * 2]

    @abstractmethod
    def start(self, batch: Batch) -> Start: ...

    @abstractmethod
    def respond(self, state: Tensor, items: Tensor) -> Tensor:
        """[m, 3] logits: of a click, of leaving after a skip, and of leaving after a click."""

    @abstractmethod
    def update(self, state: Tensor, items: Tensor, clicked: Tensor) -> Tensor: ...

    def loss(self, batch: Batch, logged: ClickLists, rng: np.random.Generator) -> Tensor:
        start, states, clicked = self._replay(batch, logged)
        layout = batch.feed_layout
        ranks = layout.columns + 1
        stopped = ranks == layout.spread(logged.depth * ~logged.continues)
        logits = self._logits(states, start.items, ranks, layout.spread(batch.feed_lengths))
        taken = torch.cat([logits[:, 0], torch.where(clicked, logits[:, 2], logits[:, 1])])
        targets = torch.cat([clicked, stopped]).float()
        loss = functional.binary_cross_entropy_with_logits(taken, targets, reduction="sum")
        if self.training:
            loss = loss + start.penalty + self.side_loss(states, start.items, clicked, stopped)
        return loss

    def side_loss(
        self, states: Tensor, items: Tensor, clicked: Tensor, stopped: Tensor
    ) -> Tensor | float:
        """A further training term, given the state before each seen item and the response to it."""
        return 0.0

    def conditional_clicks(self, batch: Batch, logged: ClickLists) -> Tensor:
        """[T] P(click | the logged clicks above)."""
        start, states, _ = self._replay(batch, logged)
        return self.respond(states, start.items)[:, 0].sigmoid()

    def sample(self, batch: Batch, k: int, rng: np.random.Generator) -> ClickLists:
        start, layout = self.start(batch), batch.feed_layout
        record = torch.arange(len(batch), device=start.state.device).repeat_interleave(k)
        depth, continues = torch.zeros_like(record), torch.zeros_like(record, dtype=torch.bool)
        grid = record.new_zeros(len(record), layout.width)
        rows, state = torch.arange(len(record), device=record.device), start.state[record]
        for column in range(layout.width):
            draws = uniform(rng, state, len(record), 2)[rows]
            items = gather(start.items, layout.starts[record[rows]] + column)
            lengths = layout.lengths[record[rows]]
            chances = self._logits(
                state, items, torch.full_like(lengths, column + 1), lengths
            ).sigmoid()
            clicked = draws[:, 0] < chances[:, 0]
            stays = draws[:, 1] >= torch.where(clicked, chances[:, 2], chances[:, 1])
            grid[rows, column], depth[rows], continues[rows] = (
                clicked * (column + 1),
                column + 1,
                stays,
            )
            going = stays & (lengths > column + 1)
            if not going.any():
                break
            rows, state = rows[going], self.update(state[going], items[going], clicked[going])
        ranks = ClickLists(record, depth, continues, grid[:, :, None]).keep(grid > 0).ranks
        events = (ranks > 0) * self.vocabulary.event_sets[0]
        return ClickLists(record, depth, continues, torch.stack([ranks, ranks, events], dim=2))

    def beliefs(self, batch: Batch) -> Beliefs:
        """Carry weighted paths down the feed, each weighted by its chance of getting there."""
        start, layout = self.start(batch), batch.feed_layout
        state, weights = self.first_paths(start.state)
        reach, clicks, rng = [weights.new_ones(len(batch))], [], np.random.default_rng(0)
        for column, items in enumerate(layout.pad(start.items).unbind(dim=1)):
            count, paths = weights.shape
            items, lengths = (
                items.repeat_interleave(paths, 0),
                layout.lengths.repeat_interleave(paths),
            )
            logits = self._logits(
                state.flatten(0, 1), items, torch.full_like(lengths, column + 1), lengths
            )
            click, stays = logits[:, 0].sigmoid(), (-logits[:, 1:]).sigmoid()
            clicks.append((weights * click.view(count, paths)).sum(dim=1))
            onward = weights[:, :, None] * (torch.stack([1 - click, click], 1) * stays).view(
                count, paths, 2
            )
            reach.append(reach[-1] * onward.sum(dim=(1, 2)))
            onward = onward.clamp(min=1e-30)
            state, weights = self.next_paths(state, items.view(count, paths, -1), onward, rng)
            weights = weights / weights.sum(dim=1, keepdim=True)
        return Beliefs(torch.stack(reach, dim=1), torch.stack(clicks, dim=1))

    def first_paths(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """States [n, paths, S] and weights [n, paths]."""
        return state[:, None].expand(-1, PATHS, -1), state.new_full((len(state), PATHS), 1 / PATHS)

    def next_paths(
        self, state: Tensor, items: Tensor, onward: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """`onward` [n, paths, 2] weighs staying after a skip and after a click. Draw one."""
        weights = onward.sum(dim=2)
        evenly = torch.as_tensor(
            (rng.permutation(PATHS) + rng.random()) / PATHS, device=state.device
        )
        clicked = evenly * weights < onward[:, :, 1]
        state = self.update(state.flatten(0, 1), items.flatten(0, 1), clicked.ravel())
        return state.view(*weights.shape, -1), weights

    def _replay(self, batch: Batch, logged: ClickLists) -> tuple[Start, Tensor, Tensor]:
        start, layout = self.start(batch), batch.feed_layout
        clicked = layout.unpad(logged.clicked(layout.width))
        return start, scan(self.update, start.state, layout, start.items, clicked), clicked

    def _logits(self, state: Tensor, items: Tensor, ranks: Tensor, lengths: Tensor) -> Tensor:
        logits = self.respond(state, items)
        leaving = self.settle_stops(logits[:, 1:], ranks[:, None], lengths[:, None])
        return torch.cat([logits[:, :1], leaving], dim=1)
